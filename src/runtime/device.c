// The entry points that are about a device.
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/table.h"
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

aclError aclrtSetDevice(int32_t deviceId) {
  belay_torch_note_device();
  return BELAY_API_RESULT(belay_device_bind(deviceId));
}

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
  const unsigned abort_count = belay_runtime.devices[context->device_id].abort_count;
  const belay_status status = belay_streams_wait(context->device_id, true, deadline_ns);
  BELAY_OBSERVE(BELAY_ACTIVITY_WAIT_END, .status = status);
  BELAY_TRY(belay_device_check_abort(context->device_id, abort_count));
  return status != BELAY_OK ? status : belay_torch_end_wait();
}

aclError aclrtSynchronizeDevice(void) {
  return BELAY_API_RESULT(belay_device_synchronize(-1, __func__));
}

aclError aclrtSynchronizeDeviceWithTimeout(int32_t timeout) {
  return BELAY_API_RESULT(belay_device_synchronize(timeout, "aclrtSynchronizeDevice"));
}

belay_status belay_device_check_abort(int32_t device_id, unsigned abort_count) {
  if (BELAY_LIKELY(abort_count % 2 == 0 &&
                   belay_runtime.devices[device_id].abort_count == abort_count))
    return BELAY_OK;
  return belay_fail((belay_status)ACL_ERROR_RT_DEVICE_TASK_ABORT,
                    "device %d was aborted during the wait", device_id);
}

// Gives whether the device was not in that state yet. A stream that was destroyed by force stays
// stopped.
static bool set_aborted(int32_t device_id, bool is_aborted) {
  atomic_uint *count = &belay_runtime.devices[device_id].abort_count;
  belay_runtime_lock();
  const bool changes = *count % 2 != is_aborted;
  *count += changes;
  for (const belay_stream *stream = belay_streams_first(); stream; stream = stream->next)
    if (stream->device_id == device_id && (is_aborted || !stream->is_destroyed))
      belay_stream_apply_skip_rule(stream);
  belay_runtime_unlock();
  return changes;
}

aclError aclrtDeviceTaskAbort(int32_t deviceId, uint32_t timeout) {
  BELAY_API_TRY(belay_runtime_check_device("deviceId", deviceId));
  const bool is_first = set_aborted(deviceId, true);
  const belay_status status = belay_streams_wait(
      deviceId, false, timeout ? belay_now_ns() + timeout * INT64_C(1000000) : BELAY_NO_DEADLINE);
  if (is_first) (void)set_aborted(deviceId, false);
  return BELAY_API_RESULT(status);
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

aclError aclrtGetDeviceInfo(uint32_t deviceId, aclrtDevAttr attr, int64_t *value) {
  BELAY_API_TRY(BELAY_NOT_NULL(value));
  BELAY_API_TRY(belay_runtime_check_device("deviceId", deviceId));
  switch (attr) {
    case ACL_DEV_ATTR_AICORE_CORE_NUM:
    case ACL_DEV_ATTR_CUBE_CORE_NUM:
      return aclGetDeviceCapability(deviceId, ACL_DEVICE_INFO_AI_CORE_NUM, value);
    case ACL_DEV_ATTR_VECTOR_CORE_NUM:
      return aclGetDeviceCapability(deviceId, ACL_DEVICE_INFO_VECTOR_CORE_NUM, value);
    case ACL_DEV_ATTR_L2_CACHE_SIZE:
      return aclGetDeviceCapability(deviceId, ACL_DEVICE_INFO_L2_SIZE, value);
    case ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE:
      *value = belay_runtime.devices[deviceId].memory_size_bytes;
      return ACL_SUCCESS;
  }
  return BELAY_API_FAIL(BELAY_RT_UNSUPPORTED,
                        "attr is %d, but belay knows only the counts of cores and the sizes of "
                        "memory and cache",
                        (int)attr);
}

aclError aclrtDeviceGetUuid(int32_t deviceId, aclrtUuid *uuid) {
  BELAY_API_TRY(BELAY_NOT_NULL(uuid));
  BELAY_API_TRY(belay_runtime_check_device("deviceId", deviceId));
  char host[256] = "";
  (void)gethostname(host, sizeof host - 1);
  const uint64_t ordinal = (uint64_t)belay_runtime.devices[deviceId].ordinal;
  const uint64_t halves[] = {belay_hash_bytes(2 * ordinal, host, sizeof host),
                             belay_hash_bytes(2 * ordinal + 1, host, sizeof host)};
  memcpy(uuid->bytes, halves, sizeof uuid->bytes);
  return ACL_SUCCESS;
}

static bool has_work(int32_t device_id) {
  belay_runtime_lock();
  const belay_stream *stream = belay_streams_first();
  while (stream &&
         (stream->device_id != device_id || belay_runtime.backend->queue_is_idle(stream->queue)))
    stream = stream->next;
  belay_runtime_unlock();
  return stream != NULL;
}

aclError aclrtGetDeviceUtilizationRate(int32_t deviceId, aclrtUtilizationInfo *utilizationInfo) {
  enum { SAMPLES = 20, SAMPLE_NS = 1000000 };
  BELAY_API_TRY(BELAY_NOT_NULL(utilizationInfo));
  BELAY_API_TRY(belay_runtime_check_device("deviceId", deviceId));
  int32_t percent = 0;
  for (int i = 0; i < SAMPLES; ++i, belay_sleep_ns(SAMPLE_NS))
    percent += has_work(deviceId) * 100 / SAMPLES;
  *utilizationInfo = (aclrtUtilizationInfo){percent, percent, -1, -1, NULL};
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

aclError aclrtSetOpExecuteTimeOutV2(uint64_t timeout, uint64_t *actualTimeout) {
  BELAY_API_TRY(BELAY_NOT_NULL(actualTimeout));
  BELAY_API_TRY(belay_runtime_start());
  *actualTimeout = timeout;
  return ACL_SUCCESS;
}
