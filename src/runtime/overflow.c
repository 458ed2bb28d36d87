#include "runtime/overflow.h"

#include <string.h>

#include "base/chip.h"
#include "device/queue.h"
#include "runtime/api.h"
#include "runtime/host_task.h"

// A thread with no device may plan for any, so it goes by the chip.
bool belay_overflow_saturates_here(void) {
  const int32_t device_id = belay_current_device_id();
  return device_id < 0 ? !belay_chip_value(BELAY_FACT_INF_NAN)
                       : belay_runtime.saturating_devices >> device_id & 1;
}

aclError aclrtSetDeviceSatMode(aclrtFloatOverflowMode mode) {
  BELAY_API_TRY(BELAY_IN_RANGE(mode, ACL_RT_OVERFLOW_MODE_SATURATION, ACL_RT_OVERFLOW_MODE_INFNAN));
  belay_context *context = NULL;
  BELAY_API_TRY(belay_context_current(&context));
  const uint32_t device = 1U << context->device_id;
  if (mode == ACL_RT_OVERFLOW_MODE_SATURATION) {
    belay_runtime.saturating_devices |= device;
    return ACL_SUCCESS;
  }
  BELAY_API_TRY(belay_chip_refuse(
      belay_api_needing(BELAY_FACT_INF_NAN, __func__),
      "mode is ACL_RT_OVERFLOW_MODE_INFNAN, but the chip's floats always saturate"));
  belay_runtime.saturating_devices &= ~device;
  return ACL_SUCCESS;
}

aclError aclrtGetDeviceSatMode(aclrtFloatOverflowMode *mode) {
  BELAY_API_TRY(BELAY_NOT_NULL(mode));
  BELAY_API_TRY(belay_runtime_start());
  *mode =
      belay_overflow_saturates() ? ACL_RT_OVERFLOW_MODE_SATURATION : ACL_RT_OVERFLOW_MODE_INFNAN;
  return ACL_SUCCESS;
}

static belay_status read_flag(const belay_call *call) {
  const bool *flag = belay_queue_overflow_flag();
  memset(call->outputs[0].data, 0, BELAY_OVERFLOW_STATUS_BYTES);
  if (flag && *flag) memcpy(call->outputs[0].data, call->inputs[0].data, sizeof(uint32_t));
  return BELAY_OK;
}

static belay_status clear_flag(const belay_call *call) {
  (void)call;
  bool *flag = belay_queue_overflow_flag();
  if (flag) *flag = false;
  return BELAY_OK;
}

BELAY_HOST_TASK(reading, "aclrtGetOverflowStatus", read_flag, uint32_t, BELAY_OVERFLOW_STATUS_BYTES)
BELAY_HOST_TASK(clearing, "aclrtResetOverflowStatus", clear_flag, uint32_t, 0)

belay_status belay_overflow_read(void *status, uint32_t word, aclrtStream stream) {
  return belay_host_task_submit(&reading, &word, status, stream);
}

belay_status belay_overflow_clear(aclrtStream stream) {
  return belay_host_task_submit(&clearing, &(uint32_t){0}, NULL, stream);
}

aclError aclrtGetOverflowStatus(void *outputAddr, size_t outputSize, aclrtStream stream) {
  BELAY_API_TRY(BELAY_NOT_NULL(outputAddr));
  BELAY_API_TRY(BELAY_IN_RANGE(outputSize, BELAY_OVERFLOW_STATUS_BYTES, INT32_MAX));
  BELAY_API_TRY((belay_status)aclrtMemsetAsync(outputAddr, outputSize, 0, outputSize, stream));
  return BELAY_API_RESULT(belay_overflow_read(outputAddr, 1, stream));
}

aclError aclrtResetOverflowStatus(aclrtStream stream) {
  return BELAY_API_RESULT(belay_overflow_clear(stream));
}
