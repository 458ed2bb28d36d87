// Devices and contexts.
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

// Needs the lock.
static belay_status create_context(int32_t device_id, aclrtContext *out_handle) {
  belay_context *context = calloc(1, sizeof *context);
  if (!context) return belay_fail(BELAY_OUT_OF_MEMORY, "cannot allocate a context");
  context->device_id = device_id;
  belay_status status = belay_handle_create(BELAY_HANDLE_CONTEXT, context, &context->handle);
  if (status == BELAY_OK) status = belay_stream_create(context, &context->default_stream);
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

static belay_status bind_device(int32_t device_id) {
  BELAY_TRY(belay_runtime_check_device("deviceId", device_id));
  belay_observers_start();  // they may change how the default stream runs
  aclrtContext *primary = &belay_runtime.devices[device_id].primary_context;
  belay_runtime_lock();
  const belay_status status = *primary ? BELAY_OK : create_context(device_id, primary);
  if (status == BELAY_OK) current = *primary;
  belay_runtime_unlock();
  return status;
}

belay_status belay_context_current(belay_context **out_context) {
  *out_context = belay_handle_peek(current, BELAY_HANDLE_CONTEXT);
  if (BELAY_LIKELY(*out_context)) return BELAY_OK;
  const int32_t device_id = belay_runtime.default_device_id;
  if (device_id >= 0) BELAY_TRY(bind_device(device_id));
  *out_context = belay_handle_peek(current, BELAY_HANDLE_CONTEXT);
  if (*out_context) return BELAY_OK;
  return belay_fail(
      BELAY_RT_NO_CONTEXT, "%s; call aclrtSetDevice on it first",
      current ? "this thread's context has been destroyed" : "this thread has no device");
}

int32_t belay_current_device_id(void) {
  const belay_context *context = belay_handle_peek(current, BELAY_HANDLE_CONTEXT);
  return context ? context->device_id : belay_runtime.default_device_id;
}

// Devices.

aclError aclrtGetDeviceCount(uint32_t *count) {
  BELAY_API_TRY(BELAY_NOT_NULL(count));
  BELAY_API_TRY(belay_runtime_start());
  *count = (uint32_t)belay_runtime.device_count;
  return ACL_SUCCESS;
}

aclError aclrtSetDevice(int32_t deviceId) { return BELAY_API_RESULT(bind_device(deviceId)); }

aclError aclrtGetDevice(int32_t *deviceId) {
  BELAY_API_TRY(BELAY_NOT_NULL(deviceId));
  belay_context *context = NULL;
  BELAY_API_TRY(belay_context_current(&context));
  *deviceId = context->device_id;
  return ACL_SUCCESS;
}

// llama.cpp resets a device that it never set, or whose buffers and streams it goes on using.
aclError aclrtResetDevice(int32_t deviceId) {
  BELAY_API_TRY(belay_runtime_check_device("deviceId", deviceId));
  return BELAY_API_RESULT(belay_streams_wait(deviceId, false, BELAY_NO_DEADLINE));
}

static belay_status synchronize_device(int32_t timeout) {
  int64_t deadline_ns = 0;
  belay_context *context = NULL;
  BELAY_TRY(belay_api_deadline(timeout, &deadline_ns));
  BELAY_TRY(belay_context_current(&context));
  BELAY_OBSERVE(BELAY_ACTIVITY_WAIT_BEGIN, .name = "aclrtSynchronizeDevice");
  const belay_status status = belay_streams_wait(context->device_id, true, deadline_ns);
  BELAY_OBSERVE(BELAY_ACTIVITY_WAIT_END, .status = status);
  return status;
}

aclError aclrtSynchronizeDevice(void) { return BELAY_API_RESULT(synchronize_device(-1)); }

aclError aclrtSynchronizeDeviceWithTimeout(int32_t timeout) {
  return BELAY_API_RESULT(synchronize_device(timeout));
}

aclError aclrtGetRunMode(aclrtRunMode *runMode) {
  BELAY_API_TRY(BELAY_NOT_NULL(runMode));
  *runMode = ACL_HOST;
  return ACL_SUCCESS;
}

aclError aclGetDeviceCapability(uint32_t deviceId, aclDeviceInfo deviceInfo, int64_t *value) {
  BELAY_API_TRY(BELAY_NOT_NULL(value));
  BELAY_API_TRY(belay_runtime_check_device("deviceId", deviceId));
  BELAY_API_TRY(BELAY_IN_RANGE(deviceInfo, ACL_DEVICE_INFO_AI_CORE_NUM, ACL_DEVICE_INFO_L2_SIZE));
  const int32_t ordinal = belay_runtime.devices[deviceId].ordinal;
  *value = deviceInfo == ACL_DEVICE_INFO_L2_SIZE ? belay_runtime.backend->cache_size_bytes(ordinal)
                                                 : belay_runtime.backend->core_count(ordinal);
  return ACL_SUCCESS;
}

aclError aclrtDeviceCanAccessPeer(int32_t *canAccessPeer, int32_t deviceId, int32_t peerDeviceId) {
  BELAY_API_TRY(BELAY_NOT_NULL(canAccessPeer));
  BELAY_API_TRY(belay_runtime_check_device("deviceId", deviceId));
  BELAY_API_TRY(belay_runtime_check_device("peerDeviceId", peerDeviceId));
  *canAccessPeer = 1;
  return ACL_SUCCESS;
}

static belay_status set_peer_access(int32_t peer_id, bool is_allowed) {
  BELAY_TRY(belay_runtime_check_device("peerDeviceId", peer_id));
  BELAY_OBSERVE(BELAY_ACTIVITY_PEER_ACCESS, .is_new = is_allowed,
                .memory = &(belay_memory){.ordinal = belay_runtime.devices[peer_id].ordinal});
  if (!is_allowed || !belay_runtime.backend->enable_peer) return BELAY_OK;
  belay_context *context = NULL;
  BELAY_TRY(belay_context_current(&context));
  return belay_runtime.backend->enable_peer(belay_runtime.devices[context->device_id].ordinal,
                                            belay_runtime.devices[peer_id].ordinal);
}

// llama.cpp repeats this before every copy, and may name the current device.
aclError aclrtDeviceEnablePeerAccess(int32_t peerDeviceId, uint32_t flags) {
  BELAY_API_TRY(BELAY_IN_RANGE(flags, 0, 0));
  return BELAY_API_RESULT(set_peer_access(peerDeviceId, true));
}

aclError aclrtDeviceDisablePeerAccess(int32_t peerDeviceId) {
  return BELAY_API_RESULT(set_peer_access(peerDeviceId, false));
}

aclError aclrtSetDeviceSatMode(aclrtFloatOverflowMode mode) {
  BELAY_API_TRY(BELAY_IN_RANGE(mode, ACL_RT_OVERFLOW_MODE_SATURATION, ACL_RT_OVERFLOW_MODE_INFNAN));
  if (mode == ACL_RT_OVERFLOW_MODE_INFNAN) return ACL_SUCCESS;
  return BELAY_API_FAIL(BELAY_RT_UNSUPPORTED,
                        "mode asks for saturation, but belay's floats always overflow to infinity");
}

aclError aclrtGetDeviceSatMode(aclrtFloatOverflowMode *mode) {
  BELAY_API_TRY(BELAY_NOT_NULL(mode));
  *mode = ACL_RT_OVERFLOW_MODE_INFNAN;
  return ACL_SUCCESS;
}

aclError aclrtSetOpExecuteTimeOut(uint32_t timeout) {
  (void)timeout;
  return BELAY_API_RESULT(belay_runtime_start());
}

aclError aclrtSetOpWaitTimeout(uint32_t timeout) { return aclrtSetOpExecuteTimeOut(timeout); }

// Contexts.

aclError aclrtCreateContext(aclrtContext *context, int32_t deviceId) {
  BELAY_API_TRY(BELAY_NOT_NULL(context));
  BELAY_API_TRY(belay_runtime_check_device("deviceId", deviceId));
  belay_observers_start();
  belay_runtime_lock();
  const belay_status status = create_context(deviceId, context);
  belay_runtime_unlock();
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
  BELAY_API_TRY(belay_context_current(&found));
  *context = found->handle;
  return ACL_SUCCESS;
}

aclError aclrtGetPrimaryCtxState(int32_t deviceId, uint32_t *flags, int32_t *active) {
  BELAY_API_TRY(BELAY_NOT_NULL(active));
  BELAY_API_TRY(belay_runtime_check_device("deviceId", deviceId));
  belay_runtime_lock();
  *active = belay_runtime.devices[deviceId].primary_context != NULL;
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
