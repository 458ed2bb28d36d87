// The entry points that are about a device.
#include "device/observer.h"
#include "runtime/api.h"
#include "runtime/graph.h"
#include "runtime/torch_npu.h"

aclError aclrtGetDeviceCount(uint32_t *count) {
  BELAY_API_TRY(BELAY_NOT_NULL(count));
  BELAY_API_TRY(belay_runtime_start());
  *count = (uint32_t)belay_runtime.device_count;
  return ACL_SUCCESS;
}

aclError aclrtSetDevice(int32_t deviceId) { return BELAY_API_RESULT(belay_device_bind(deviceId)); }

aclError aclrtGetDevice(int32_t *deviceId) {
  BELAY_API_TRY(BELAY_NOT_NULL(deviceId));
  belay_context *context = NULL;
  if (belay_current_device_id() < 0) BELAY_OBSERVE(BELAY_ACTIVITY_ANSWER, .name = __func__);
  BELAY_API_TRY(belay_context_current(&context));
  *deviceId = context->device_id;
  return ACL_SUCCESS;
}

aclError aclrtResetDevice(int32_t deviceId) {
  return BELAY_API_RESULT(belay_device_release(deviceId, false, __func__));
}

aclError aclrtResetDeviceForce(int32_t deviceId) {
  return BELAY_API_RESULT(belay_device_release(deviceId, true, __func__));
}

belay_status belay_device_synchronize(int32_t timeout, const char *call) {
  int64_t deadline_ns = 0;
  belay_context *context = NULL;
  BELAY_TRY(belay_api_deadline(timeout, &deadline_ns));
  BELAY_TRY(belay_context_current(&context));
  BELAY_TRY(belay_capture_check_device(context->device_id, call));
  BELAY_OBSERVE(BELAY_ACTIVITY_WAIT_BEGIN, .object_kind = BELAY_OBJECT_DEVICE, .name = call);
  const belay_status status = belay_streams_wait(context->device_id, true, deadline_ns);
  BELAY_OBSERVE(BELAY_ACTIVITY_WAIT_END, .status = status);
  return status != BELAY_OK ? status : belay_torch_check_queue();
}

aclError aclrtSynchronizeDevice(void) {
  return BELAY_API_RESULT(belay_device_synchronize(-1, __func__));
}

aclError aclrtSynchronizeDeviceWithTimeout(int32_t timeout) {
  return BELAY_API_RESULT(belay_device_synchronize(timeout, "aclrtSynchronizeDevice"));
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
           : deviceInfo == ACL_DEVICE_INFO_AI_CORE_NUM ? belay_chip_value(BELAY_FACT_CUBE_CORES)
                                                       : belay_chip_value(BELAY_FACT_VECTOR_CORES);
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

aclError aclrtSetOpExecuteTimeOut(uint32_t timeout) {
  (void)timeout;
  return BELAY_API_RESULT(belay_runtime_start());
}

aclError aclrtSetOpWaitTimeout(uint32_t timeout) { return aclrtSetOpExecuteTimeOut(timeout); }
