// Copies and memsets, blocking and queued.
#include "runtime/transfer.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/overlap.h"
#include "device/observer.h"
#include "runtime/api.h"
#include "runtime/graph.h"
#include "runtime/memory.h"
#include "runtime/torch_npu.h"

static pthread_rwlock_t transfers = PTHREAD_RWLOCK_INITIALIZER;

void belay_transfers_lock(void) { pthread_rwlock_wrlock(&transfers); }
void belay_transfers_unlock(void) { pthread_rwlock_unlock(&transfers); }
void belay_transfers_forget(void) { transfers = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER; }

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
  if (block && block->memory.is_borrowed && extent_bytes > room_bytes) block = NULL;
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
  bool only_checks;
} request;

#define NOW ((request){__func__, .is_queued = false})
#define ON(stream) ((request){__func__, true, (stream), .only_checks = false})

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
  belay_command numbered;
  if (belay_is_observed(BELAY_COMMAND_ACTIVITIES)) {
    BELAY_TRY(belay_observers_number(command, NULL, &numbered));
    command = &numbered;
  }
  pthread_rwlock_rdlock(&transfers);
  const belay_status status = belay_runtime.backend->transfer(command);
  pthread_rwlock_unlock(&transfers);
  return status;
}

static belay_status issue(const belay_command *command, bool is_empty, const char *pageable,
                          request how) {
  if (how.only_checks) return BELAY_OK;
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

// Batches.

typedef struct batch {
  void **dsts;
  const size_t *destMaxs;
  void **srcs;
  const size_t *sizes;
  size_t numBatches;
  const aclrtMemcpyBatchAttr *attrs;
  const size_t *attrsIndexes;
  size_t numAttrs;
} batch;

static belay_status check_batch(const batch *self) {
  if (!self->dsts || !self->destMaxs || !self->srcs || !self->sizes || !self->attrs ||
      !self->attrsIndexes)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                      "one of dsts, destMaxs, srcs, sizes, attrs and attrsIndexes is null, but "
                      "none must be");
  BELAY_TRY(belay_check_range("numBatches", (int64_t)self->numBatches, 1, INT32_MAX));
  const int64_t count = (int64_t)self->numBatches;
  BELAY_TRY(belay_check_range("numAttrs", (int64_t)self->numAttrs, 1, count));
  BELAY_TRY(belay_check_range("attrsIndexes[0]", (int64_t)self->attrsIndexes[0], 0, 0));
  for (size_t k = 1; k < self->numAttrs; ++k)
    BELAY_TRY(belay_check_range("a later member of attrsIndexes", (int64_t)self->attrsIndexes[k],
                                (int64_t)self->attrsIndexes[k - 1] + 1, count - 1));
  return BELAY_OK;
}

static belay_status copy_member(const batch *self, size_t i, const aclrtMemcpyBatchAttr *attr,
                                request how) {
  const bool is_upload = attr->dstLoc.type == ACL_MEM_LOCATION_TYPE_DEVICE;
  const aclrtMemLocation host = is_upload ? attr->srcLoc : attr->dstLoc;
  const aclrtMemLocation device = is_upload ? attr->dstLoc : attr->srcLoc;
  if (host.type != ACL_MEM_LOCATION_TYPE_HOST || device.type != ACL_MEM_LOCATION_TYPE_DEVICE)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                      "the types of dstLoc and srcLoc are %d and %d, but must be a device and the "
                      "host",
                      (int)attr->dstLoc.type, (int)attr->srcLoc.type);
  BELAY_TRY(belay_runtime_check_device("the id of the device", device.id));
  return copy_bytes(self->dsts[i], self->destMaxs[i], self->srcs[i], self->sizes[i],
                    is_upload ? ACL_MEMCPY_HOST_TO_DEVICE : ACL_MEMCPY_DEVICE_TO_HOST, how);
}

static belay_status copy_members(const batch *self, request how, size_t *out_index) {
  for (size_t i = 0, k = 0; i < self->numBatches; ++i) {
    k += k + 1 < self->numAttrs && self->attrsIndexes[k + 1] == i;
    *out_index = i;
    BELAY_TRY(copy_member(self, i, &self->attrs[k], how));
  }
  *out_index = SIZE_MAX;
  return BELAY_OK;
}

static belay_status copy_batch(batch self, size_t *failIndex, request how) {
  BELAY_TRY(BELAY_NOT_NULL(failIndex));
  *failIndex = SIZE_MAX;
  BELAY_TRY(check_batch(&self));
  request trial = how;
  trial.only_checks = true;
  BELAY_TRY(copy_members(&self, trial, failIndex));
  return copy_members(&self, how, failIndex);
}

aclError aclrtMemcpyBatch(void **dsts, size_t *destMaxs, void **srcs, size_t *sizes,
                          size_t numBatches, aclrtMemcpyBatchAttr *attrs, size_t *attrsIndexes,
                          size_t numAttrs, size_t *failIndex) {
  const batch all = {dsts, destMaxs, srcs, sizes, numBatches, attrs, attrsIndexes, numAttrs};
  return BELAY_API_RESULT(copy_batch(all, failIndex, NOW));
}

aclError aclrtMemcpyBatchAsync(void **dsts, size_t *destMaxs, void **srcs, size_t *sizes,
                               size_t numBatches, aclrtMemcpyBatchAttr *attrs, size_t *attrsIndexes,
                               size_t numAttrs, size_t *failIndex, aclrtStream stream) {
  const batch all = {dsts, destMaxs, srcs, sizes, numBatches, attrs, attrsIndexes, numAttrs};
  return BELAY_API_RESULT_ON(stream, copy_batch(all, failIndex, ON(stream)));
}

aclError aclrtCmoAsync(void *src, size_t size, aclrtCmoType cmoType, aclrtStream stream) {
  belay_stream *found = NULL;
  BELAY_API_TRY(belay_stream_find(stream, &found));
  BELAY_API_TRY(BELAY_NOT_NULL(src));
  BELAY_API_TRY(BELAY_IN_RANGE(cmoType, ACL_RT_CMO_TYPE_PREFETCH, ACL_RT_CMO_TYPE_PREFETCH));
  return BELAY_API_RESULT(belay_block_check_range("src", src, size));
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
