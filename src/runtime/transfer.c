// Copies and memsets, blocking and queued.
#include "runtime/transfer.h"

#include <stdlib.h>
#include <string.h>

#include "base/overlap.h"
#include "device/observer.h"
#include "runtime/api.h"
#include "runtime/graph.h"
#include "runtime/memory.h"
#include "runtime/torch_npu.h"

// Refuses `row_count` rows that would run out of their block and its slack, and so crash. Memory
// that the runtime did not allocate cannot be checked.
static belay_status check_extent(const char *name, belay_role role, const void *address,
                                 size_t pitch_bytes, size_t row_bytes, size_t row_count,
                                 bool *out_is_known) {
  if (!address) return belay_fail(BELAY_RT_INVALID_ARGUMENT, "%s is null, but must not be", name);
  size_t extent_bytes = 0;
  if (__builtin_mul_overflow(row_count - 1, pitch_bytes, &extent_bytes) ||
      __builtin_add_overflow(extent_bytes, row_bytes, &extent_bytes) ||
      extent_bytes > INT64_MAX / 2)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                      "%s would have %zu row(s) of %zu bytes, %zu apart, more than any machine has",
                      name, row_count, row_bytes, pitch_bytes);
  belay_runtime_lock();
  const belay_memory_block *block = belay_block_find(address);
  const size_t room_bytes =
      block ? block->memory.size_bytes -
                  (size_t)((const char *)address - (char *)block->memory.address)
            : 0;
  belay_runtime_unlock();
  *out_is_known = block != NULL;
  if (!block || extent_bytes <= room_bytes + BELAY_MEMORY_SLACK_BYTES) return BELAY_OK;
  BELAY_OBSERVE(BELAY_ACTIVITY_OVERRUN, .name = name, .role = role,
                .memory = &(belay_memory){.address = (void *)address, .size_bytes = extent_bytes});
  return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                    "%s is %p and needs %zu bytes, but its block ends after %zu", name, address,
                    extent_bytes, room_bytes);
}

// The entry point, and for a queued transfer its stream.
typedef struct request {
  const char *call;
  bool is_queued;
  aclrtStream stream;
} request;

#define NOW ((request){__func__, false, NULL})
#define ON(stream) ((request){__func__, true, (stream)})

// The program may do anything with pageable memory once the call has returned, so the work is done
// by then. `pageable` names the argument that is such memory, or is null.
static belay_status enqueue(const belay_command *command, const char *pageable, request how) {
  belay_stream *found = NULL;
  BELAY_TRY(belay_stream_find(how.stream, &found));
  if (!command) return BELAY_OK;
  if (!pageable) return belay_stream_enqueue(found, command);
  const belay_status status = belay_capture_check_blocking(how.call, pageable);
  if (found->capture)
    return belay_fail((belay_status)ACL_ERROR_RT_CAPTURE_MODE_NOT_SUPPORT,
                      "%s is pageable memory, but must be from aclrtMallocHost to be captured",
                      pageable);
  BELAY_TRY(status);
  BELAY_TRY(belay_capture_check_default(found, how.call));
  return belay_stream_finish(found, command, how.call);
}

belay_status belay_transfer_now(const belay_command *command) {
  if (!belay_is_observed(BELAY_COMMAND_ACTIVITIES)) return belay_runtime.backend->transfer(command);
  belay_command numbered;
  BELAY_TRY(belay_observers_number(command, NULL, &numbered));
  return belay_runtime.backend->transfer(&numbered);
}

static belay_status issue(const belay_command *command, bool is_empty, const char *pageable,
                          request how) {
  if (how.is_queued) return enqueue(is_empty ? NULL : command, pageable, how);
  BELAY_TRY(belay_runtime_start());
  if (is_empty) return BELAY_OK;
  BELAY_TRY(belay_capture_check_blocking(how.call, NULL));
  BELAY_TRY(belay_torch_repeat_wait());
  return belay_transfer_now(command);
}

static belay_status check_fits(const char *name, size_t size, const char *limit_name,
                               size_t limit) {
  if (size <= limit) return BELAY_OK;
  return belay_fail(BELAY_RT_INVALID_ARGUMENT, "%s is %zu, but must be at most %s, which is %zu",
                    name, size, limit_name, limit);
}

static belay_status copy_rows(void *dst, size_t dpitch, const void *src, size_t spitch,
                              size_t width, size_t height, aclrtMemcpyKind kind, request how) {
  BELAY_TRY(BELAY_IN_RANGE(kind, ACL_MEMCPY_HOST_TO_HOST, ACL_MEMCPY_INTER_DEVICE_TO_DEVICE));
  BELAY_TRY(check_fits("width", width, "dpitch", dpitch));
  BELAY_TRY(check_fits("width", width, "spitch", spitch));
  if (how.is_queued && kind == ACL_MEMCPY_HOST_TO_HOST)
    BELAY_TRY(belay_chip_refuse(
        (belay_chip_rule){.strong = BELAY_ON_ALL,
                          .code = ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
                          .source = "the manual",
                          .call = how.call},
        "kind is ACL_MEMCPY_HOST_TO_HOST, but only aclrtMemcpy copies within the host"));
  const bool is_empty = width == 0 || height == 0;
  bool dst_is_known = true;
  bool src_is_known = true;
  if (!is_empty) {
    BELAY_TRY(check_extent("dst", BELAY_ROLE_OUTPUT, dst, dpitch, width, height, &dst_is_known));
    BELAY_TRY(check_extent("src", BELAY_ROLE_INPUT, src, spitch, width, height, &src_is_known));
  }
  const bool may_use_host = kind < ACL_MEMCPY_DEVICE_TO_DEVICE || kind == ACL_MEMCPY_DEFAULT ||
                            kind == ACL_MEMCPY_HOST_TO_BUF_TO_DEVICE;
  const char *unknown = !src_is_known ? "src" : !dst_is_known ? "dst" : NULL;
  const char *pageable = may_use_host ? unknown : NULL;
  const belay_copy_command copy = {dst, src, dpitch, spitch, width, height, .direction = kind};
  return issue(&(belay_command){.kind = BELAY_COMMAND_COPY, .copy = copy}, is_empty, pageable, how);
}

static belay_status copy_bytes(void *dst, size_t destMax, const void *src, size_t count,
                               aclrtMemcpyKind kind, request how) {
  BELAY_TRY(check_fits("count", count, "destMax", destMax));
  return copy_rows(dst, count, src, count, count, 1, kind, how);
}

static belay_status fill_bytes(void *devPtr, size_t maxCount, int32_t value, size_t count,
                               request how) {
  BELAY_TRY(check_fits("count", count, "maxCount", maxCount));
  bool is_known = false;
  if (count > 0)
    BELAY_TRY(check_extent("devPtr", BELAY_ROLE_OUTPUT, devPtr, count, count, 1, &is_known));
  const belay_fill_command fill = {devPtr, count, (uint8_t)value};
  return issue(&(belay_command){.kind = BELAY_COMMAND_FILL, .fill = fill}, count == 0,
               is_known ? NULL : "devPtr", how);
}

aclError aclrtMemcpy(void *dst, size_t destMax, const void *src, size_t count,
                     aclrtMemcpyKind kind) {
  return BELAY_API_RESULT(copy_bytes(dst, destMax, src, count, kind, NOW));
}

aclError aclrtMemcpyAsync(void *dst, size_t destMax, const void *src, size_t count,
                          aclrtMemcpyKind kind, aclrtStream stream) {
  return BELAY_API_RESULT_ON(stream, copy_bytes(dst, destMax, src, count, kind, ON(stream)));
}

aclError aclrtMemcpyAsyncWithCondition(void *dst, size_t destMax, const void *src, size_t count,
                                       aclrtMemcpyKind kind, aclrtStream stream) {
  return BELAY_API_RESULT_ON(stream, copy_bytes(dst, destMax, src, count, kind, ON(stream)));
}

aclError aclrtMemcpy2d(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
                       size_t height, aclrtMemcpyKind kind) {
  return BELAY_API_RESULT(copy_rows(dst, dpitch, src, spitch, width, height, kind, NOW));
}

aclError aclrtMemcpy2dAsync(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
                            size_t height, aclrtMemcpyKind kind, aclrtStream stream) {
  return BELAY_API_RESULT_ON(stream,
                             copy_rows(dst, dpitch, src, spitch, width, height, kind, ON(stream)));
}

aclError aclrtMemset(void *devPtr, size_t maxCount, int32_t value, size_t count) {
  return BELAY_API_RESULT(fill_bytes(devPtr, maxCount, value, count, NOW));
}

aclError aclrtMemsetAsync(void *devPtr, size_t maxCount, int32_t value, size_t count,
                          aclrtStream stream) {
  return BELAY_API_RESULT_ON(stream, fill_bytes(devPtr, maxCount, value, count, ON(stream)));
}

// For tools.

belay_status belay_view_fetch(belay_view *view, void **out_copy) {
  *out_copy = NULL;
  if (belay_runtime.backend->shares_host_memory || view->numel == 0) return BELAY_OK;
  const belay_extent extent = belay_view_extent(view);
  const size_t size_bytes = (size_t)(extent.end - extent.begin);
  char *copy = malloc(size_bytes);
  if (!copy) return belay_fail(BELAY_OUT_OF_MEMORY, "out of host memory for a copy of a tensor");
  const belay_status status = belay_runtime.backend->transfer(
      &(belay_command){.kind = BELAY_COMMAND_COPY,
                       .copy = belay_copy_of(copy, (char *)view->data + extent.begin, size_bytes)});
  if (status != BELAY_OK) {
    free(copy);
    return status;
  }
  view->data = copy - extent.begin;
  *out_copy = copy;
  return BELAY_OK;
}

belay_status belay_memory_fill(void *address, uint8_t value, size_t size_bytes) {
  if (!belay_runtime.backend->shares_host_memory)
    return belay_runtime.backend->transfer(
        &(belay_command){.kind = BELAY_COMMAND_FILL, .fill = {address, size_bytes, value}});
  memset(address, value, size_bytes);
  return BELAY_OK;
}
