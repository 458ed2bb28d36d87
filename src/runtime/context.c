// Contexts, and the counting of a device's sets and resets.
#include <stdlib.h>

#include "base/clock.h"
#include "device/observer.h"
#include "runtime/api.h"
#include "runtime/handle.h"
#include "runtime/runtime.h"
#include "runtime/stream.h"

static belay_context *contexts;
static atomic_int process_options[BELAY_OPTION_COUNT];

// A handle and not a pointer, so that a thread notices when another destroys its context.
static _Thread_local aclrtContext current;

static belay_status take_streams(int32_t device_id, const char *call, belay_quota *out_quota) {
  return belay_quota_take(BELAY_RESOURCE_STREAM, device_id,
                          (int32_t)belay_chip_value(BELAY_FACT_CONTEXT_STREAMS),
                          ACL_ERROR_RT_NO_STREAM_RESOURCE, call, out_quota);
}

// Takes over `quota` if it succeeds. Needs the lock.
static belay_status create_context(int32_t device_id, belay_quota *quota,
                                   aclrtContext *out_handle) {
  belay_context *context = calloc(1, sizeof *context);
  if (!context) return belay_fail(BELAY_OUT_OF_MEMORY, "cannot allocate a context");
  context->device_id = device_id;
  belay_status status = belay_handle_create(BELAY_HANDLE_CONTEXT, context, &context->handle);
  if (status == BELAY_OK) status = belay_stream_create(context, quota, &context->default_stream);
  if (status != BELAY_OK) {
    if (context->handle) belay_handle_destroy(context->handle);
    free(context);
    return status;
  }
  context->next = contexts;
  contexts = context;
  *out_handle = context->handle;
  return BELAY_OK;
}

// Destroys `wanted`, or any context for null. False if there is none. A fault of its streams
// goes into `*status`, unless that has one.
static bool destroy_context(const belay_context *wanted, belay_status *status) {
  belay_runtime_lock();
  belay_context **link = &contexts;
  while (*link && wanted && *link != wanted) link = &(*link)->next;
  belay_context *context = *link;
  if (context) {
    *link = context->next;
    belay_handle_destroy(context->handle);
    aclrtContext *primary = &belay_runtime.devices[context->device_id].primary_context;
    if (*primary == context->handle) *primary = NULL;
  }
  belay_runtime_unlock();
  if (!context) return false;
  belay_streams_destroy(context->handle, status);
  if (current == context->handle) current = NULL;
  free(context);
  return true;
}

belay_status belay_contexts_destroy(void) {
  belay_status status = BELAY_OK;
  while (destroy_context(NULL, &status)) continue;
  return status;
}

belay_status belay_device_bind(int32_t device_id) {
  BELAY_TRY(belay_runtime_check_device("deviceId", device_id));
  belay_observers_start();  // they may change how the default stream runs
  belay_device *device = &belay_runtime.devices[device_id];
  belay_quota quota = {0};
  belay_status status = BELAY_OK;
  belay_runtime_lock();
  if (!device->primary_context) {
    belay_runtime_unlock();
    BELAY_TRY(take_streams(device_id, "aclrtSetDevice", &quota));
    belay_runtime_lock();
  }
  if (!device->primary_context)
    status = create_context(device_id, &quota, &device->primary_context);
  belay_context *context = belay_handle_peek(device->primary_context, BELAY_HANDLE_CONTEXT);
  if (context) {
    current = context->handle;
    ++context->set_count;
    context->is_released = device->was_forced = false;
  }
  belay_runtime_unlock();
  belay_quota_return(&quota);
  return status;
}

// llama.cpp resets a device more often than it sets it, and goes on with its streams. So what
// hardware frees at the last reset stays usable here, and its use is a finding.
belay_status belay_context_refuse_released(const char *what, int32_t device_id) {
  return belay_chip_refuse(
      (belay_chip_rule){.weak = BELAY_ON_ALL, .source = "the manual", .call = "a call"},
      "%s ended when aclrtResetDevice had undone every aclrtSetDevice of device %d", what,
      device_id);
}

belay_status belay_device_release(int32_t device_id, bool force, const char *call) {
  BELAY_TRY(belay_runtime_check_device("deviceId", device_id));
  belay_device *device = &belay_runtime.devices[device_id];
  belay_runtime_lock();
  const bool was_forced = device->was_forced;
  belay_context *primary = belay_handle_peek(device->primary_context, BELAY_HANDLE_CONTEXT);
  const bool is_last = primary && primary->set_count > 0 && --primary->set_count == 0;
  if (is_last) {
    primary->is_released = true;
    for (belay_stream *stream = belay_streams_first(); stream; stream = stream->next)
      if (stream->context == primary->handle && !stream->is_default) stream->is_released = true;
  }
  device->was_forced = was_forced || force;
  belay_runtime_unlock();
  if (was_forced)
    BELAY_TRY(belay_chip_refuse((belay_chip_rule){.strong = BELAY_ON_910A_310P | BELAY_ON_A2_A3,
                                                  .code = BELAY_RT_NO_CONTEXT,
                                                  .source = "the manual",
                                                  .call = call},
                                "device %d has not been set since aclrtResetDeviceForce",
                                device_id));
  belay_status status = belay_streams_wait(device_id, is_last || force, BELAY_NO_DEADLINE);
  if (force && primary) destroy_context(primary, &status);
  return status;
}

belay_status belay_context_current(belay_context **out_context) {
  belay_context *context = *out_context = belay_handle_peek(current, BELAY_HANDLE_CONTEXT);
  if (BELAY_LIKELY(context && !context->is_released)) return BELAY_OK;
  const int32_t default_id = belay_runtime.default_device_id;
  if (context && default_id != context->device_id)
    return belay_context_refuse_released("this thread's context", context->device_id);
  if (default_id >= 0) BELAY_TRY(belay_device_bind(default_id));
  *out_context = belay_handle_peek(current, BELAY_HANDLE_CONTEXT);
  if (*out_context) return BELAY_OK;
  return belay_fail(
      BELAY_RT_NO_CONTEXT, "%s; call aclrtSetDevice on it first",
      current ? "this thread's context has been destroyed" : "this thread has no device");
}

aclrtContext belay_context_peek(void) {
  return belay_handle_peek(current, BELAY_HANDLE_CONTEXT) ? current : NULL;
}

int32_t belay_current_device_id(void) {
  const belay_context *context = belay_handle_peek(current, BELAY_HANDLE_CONTEXT);
  return context ? context->device_id : belay_runtime.default_device_id;
}

// Entry points.

aclError aclrtCreateContext(aclrtContext *context, int32_t deviceId) {
  BELAY_API_TRY(BELAY_NOT_NULL(context));
  BELAY_API_TRY(belay_runtime_check_device("deviceId", deviceId));
  belay_observers_start();
  belay_quota quota;
  BELAY_API_TRY(take_streams(deviceId, __func__, &quota));
  belay_runtime_lock();
  const belay_status status = create_context(deviceId, &quota, context);
  belay_runtime_unlock();
  belay_quota_return(&quota);
  if (status == BELAY_OK) current = *context;
  return BELAY_API_RESULT(status);
}

aclError aclrtDestroyContext(aclrtContext context) {
  belay_context *found = NULL;
  BELAY_API_TRY(BELAY_HANDLE_FIND(context, BELAY_HANDLE_CONTEXT, &found));
  belay_runtime_lock();
  const bool is_primary = belay_runtime.devices[found->device_id].primary_context == context;
  belay_runtime_unlock();
  if (is_primary)
    return BELAY_API_FAIL(BELAY_RT_INVALID_ARGUMENT,
                          "context is the primary one of device %d, but must come from "
                          "aclrtCreateContext",
                          found->device_id);
  belay_status status = BELAY_OK;
  destroy_context(found, &status);
  return BELAY_API_RESULT(status);
}

aclError aclrtSetCurrentContext(aclrtContext context) {
  belay_context *found = NULL;
  BELAY_API_TRY(BELAY_HANDLE_FIND(context, BELAY_HANDLE_CONTEXT, &found));
  current = context;
  return ACL_SUCCESS;
}

aclError aclrtGetCurrentContext(aclrtContext *context) {
  BELAY_API_TRY(BELAY_NOT_NULL(context));
  belay_context *found = NULL;
  if (belay_current_device_id() < 0) BELAY_OBSERVE(BELAY_ACTIVITY_ANSWER, .name = __func__);
  BELAY_API_TRY(belay_context_current(&found));
  *context = found->handle;
  return ACL_SUCCESS;
}

aclError aclrtGetPrimaryCtxState(int32_t deviceId, uint32_t *flags, int32_t *active) {
  BELAY_API_TRY(BELAY_NOT_NULL(active));
  BELAY_API_TRY(belay_runtime_check_device("deviceId", deviceId));
  belay_runtime_lock();
  const belay_context *primary =
      belay_handle_peek(belay_runtime.devices[deviceId].primary_context, BELAY_HANDLE_CONTEXT);
  *active = primary && !primary->is_released;
  belay_runtime_unlock();
  if (flags) *flags = 0;
  return ACL_SUCCESS;
}

aclError aclrtCtxGetCurrentDefaultStream(aclrtStream *stream) {
  BELAY_API_TRY(BELAY_NOT_NULL(stream));
  belay_context *context = NULL;
  BELAY_API_TRY(belay_context_current(&context));
  *stream = context->default_stream;
  return ACL_SUCCESS;
}

// Options.

static belay_status set_option(atomic_int *options, aclSysParamOpt opt, int64_t value) {
  BELAY_TRY(BELAY_IN_RANGE(opt, 0, BELAY_OPTION_COUNT - 1));
  BELAY_TRY(BELAY_IN_RANGE(value, 0, 1));
  options[opt] = (int)value;
  return BELAY_OK;
}

static belay_status get_option(const atomic_int *options, aclSysParamOpt opt, int64_t *value) {
  BELAY_TRY(BELAY_IN_RANGE(opt, 0, BELAY_OPTION_COUNT - 1));
  BELAY_TRY(BELAY_NOT_NULL(value));
  *value = options[opt];
  return BELAY_OK;
}

aclError aclrtSetSysParamOpt(aclSysParamOpt opt, int64_t value) {
  return BELAY_API_RESULT(set_option(process_options, opt, value));
}

aclError aclrtGetSysParamOpt(aclSysParamOpt opt, int64_t *value) {
  return BELAY_API_RESULT(get_option(process_options, opt, value));
}

aclError aclrtCtxSetSysParamOpt(aclSysParamOpt opt, int64_t value) {
  belay_context *context = NULL;
  BELAY_API_TRY(belay_context_current(&context));
  return BELAY_API_RESULT(set_option(context->options, opt, value));
}

aclError aclrtCtxGetSysParamOpt(aclSysParamOpt opt, int64_t *value) {
  belay_context *context = NULL;
  BELAY_API_TRY(belay_context_current(&context));
  return BELAY_API_RESULT(get_option(context->options, opt, value));
}
