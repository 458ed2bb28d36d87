// Limits on the cores of a device, of a stream and of a thread.
#include "runtime/api.h"
#include "runtime/handle.h"
#include "runtime/stream.h"

// A handle, so that the thread notices when the stream is destroyed.
static _Thread_local aclrtStream used_stream;

static belay_status check_type(aclrtDevResLimitType type) {
  return BELAY_IN_RANGE(type, ACL_RT_DEV_RES_CUBE_CORE, ACL_RT_DEV_RES_VECTOR_CORE);
}

static uint32_t cores_of_chip(aclrtDevResLimitType type) {
  return (uint32_t)belay_chip_value(type == ACL_RT_DEV_RES_CUBE_CORE ? BELAY_FACT_CUBE_CORES
                                                                     : BELAY_FACT_VECTOR_CORES);
}

static belay_status get(const belay_stream *stream, int32_t device_id, aclrtDevResLimitType type,
                        uint32_t *value) {
  BELAY_TRY(check_type(type));
  BELAY_TRY(BELAY_NOT_NULL(value));
  uint32_t count = stream ? stream->core_limits.counts[type] : 0;
  if (count == 0) count = belay_runtime.devices[device_id].core_limits.counts[type];
  *value = count == 0 ? cores_of_chip(type) : count - 1;
  return BELAY_OK;
}

static belay_status set(belay_core_limits *limits, aclrtDevResLimitType type, uint32_t value) {
  BELAY_TRY(check_type(type));
  BELAY_TRY(BELAY_IN_RANGE(value, 0, cores_of_chip(type)));
  limits->counts[type] = value + 1;
  return BELAY_OK;
}

static aclError reset(belay_core_limits *limits) {
  for (size_t i = 0; i < BELAY_COUNT_OF(limits->counts); ++i) limits->counts[i] = 0;
  return ACL_SUCCESS;
}

aclError aclrtGetDeviceResLimit(int32_t deviceId, aclrtDevResLimitType type, uint32_t *value) {
  BELAY_API_TRY(belay_runtime_check_device("deviceId", deviceId));
  return BELAY_API_RESULT(get(NULL, deviceId, type, value));
}

aclError aclrtSetDeviceResLimit(int32_t deviceId, aclrtDevResLimitType type, uint32_t value) {
  BELAY_API_TRY(belay_runtime_check_device("deviceId", deviceId));
  return BELAY_API_RESULT(set(&belay_runtime.devices[deviceId].core_limits, type, value));
}

aclError aclrtResetDeviceResLimit(int32_t deviceId) {
  BELAY_API_TRY(belay_runtime_check_device("deviceId", deviceId));
  return reset(&belay_runtime.devices[deviceId].core_limits);
}

aclError aclrtGetStreamResLimit(aclrtStream stream, aclrtDevResLimitType type, uint32_t *value) {
  belay_stream *found = NULL;
  BELAY_API_TRY(belay_stream_find(stream, &found));
  return BELAY_API_RESULT(get(found, found->device_id, type, value));
}

aclError aclrtSetStreamResLimit(aclrtStream stream, aclrtDevResLimitType type, uint32_t value) {
  belay_stream *found = NULL;
  BELAY_API_TRY(belay_stream_find(stream, &found));
  return BELAY_API_RESULT(set(&found->core_limits, type, value));
}

aclError aclrtResetStreamResLimit(aclrtStream stream) {
  belay_stream *found = NULL;
  BELAY_API_TRY(belay_stream_find(stream, &found));
  return reset(&found->core_limits);
}

aclError aclrtUseStreamResInCurrentThread(aclrtStream stream) {
  belay_stream *found = NULL;
  BELAY_API_TRY(belay_stream_find(stream, &found));
  used_stream = found->handle;
  return ACL_SUCCESS;
}

aclError aclrtUnuseStreamResInCurrentThread(aclrtStream stream) {
  belay_stream *found = NULL;
  BELAY_API_TRY(belay_stream_find(stream, &found));
  if (used_stream == found->handle) used_stream = NULL;
  return ACL_SUCCESS;
}

aclError aclrtGetResInCurrentThread(aclrtDevResLimitType type, uint32_t *value) {
  const belay_stream *used = belay_handle_peek(used_stream, BELAY_HANDLE_STREAM);
  belay_context *context = NULL;
  if (!used) BELAY_API_TRY(belay_context_current(&context));
  return BELAY_API_RESULT(get(used, used ? used->device_id : context->device_id, type, value));
}
