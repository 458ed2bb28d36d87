#include "collective/errors.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "collective/communicator.h"
#include "hccl/hccl.h"
#include "runtime/api.h"

static HcclResult result_of(belay_status status) {
  switch (status) {
    case BELAY_INVALID_ARGUMENT:
    case BELAY_RT_INVALID_ARGUMENT:
    case BELAY_RT_INVALID_DEVICE:
    case BELAY_RT_INVALID_HANDLE: return HCCL_E_PARA;
    case BELAY_OUT_OF_MEMORY: return HCCL_E_MEMORY;
    case BELAY_RT_UNSUPPORTED: return HCCL_E_NOT_SUPPORT;
    case BELAY_RUNTIME_FAILED: return HCCL_E_REMOTE;
    default: return (unsigned)status < HCCL_E_RESERVED ? (HcclResult)status : HCCL_E_RUNTIME;
  }
}

HcclResult belay_hccl_result(const char *function, belay_status status) {
  if (BELAY_LIKELY(status == BELAY_OK)) return HCCL_SUCCESS;
  const HcclResult result = result_of(status);
  (void)belay_api_failed(function, (int)result);
  return result;
}

HcclResult belay_hccl_result_on(HcclComm comm, aclrtStream stream, const char *function,
                                belay_status status) {
  if (BELAY_LIKELY(status == BELAY_OK)) return HCCL_SUCCESS;
  const HcclResult result = result_of(status);
  if (belay_api_failed_on(stream, function, (int)result) != ACL_SUCCESS) return result;
  const belay_verdict refusal = belay_verdict_of(status, BELAY_NO_RULE);
  belay_comm *found = NULL;
  belay_books_lock();
  if (belay_comm_find(comm, &found) == BELAY_OK) {
    belay_message_set("%s has had a call refused: %s",
                      belay_comm_rank_text(found, found->rank).text, refusal.text);
    belay_comm_fail(found, BELAY_RT_INTERNAL, BELAY_NO_RULE, NULL);
  }
  belay_books_unlock();
  return HCCL_SUCCESS;
}

const char *HcclGetErrorString(HcclResult code) {
  static const char *const texts[HCCL_E_RESERVED] = {
      [HCCL_SUCCESS] = "no error",
      [HCCL_E_PARA] = "an argument is wrong",
      [HCCL_E_PTR] = "a pointer is null",
      [HCCL_E_MEMORY] = "out of memory",
      [HCCL_E_INTERNAL] = "an internal error",
      [HCCL_E_NOT_SUPPORT] = "not supported",
      [HCCL_E_NOT_FOUND] = "a resource was not found",
      [HCCL_E_UNAVAIL] = "a resource is unavailable",
      [HCCL_E_SYSCALL] = "a system call failed",
      [HCCL_E_TIMEOUT] = "timed out",
      [HCCL_E_OPEN_FILE_FAILURE] = "a file cannot be opened",
      [HCCL_E_TCP_CONNECT] = "a TCP connection failed",
      [HCCL_E_ROCE_CONNECT] = "a RoCE connection failed",
      [HCCL_E_TCP_TRANSFER] = "a TCP transfer failed",
      [HCCL_E_ROCE_TRANSFER] = "a RoCE transfer failed",
      [HCCL_E_RUNTIME] = "a call of the runtime failed",
      [HCCL_E_DRV] = "a call of the driver failed",
      [HCCL_E_PROFILING] = "a call of the profiler failed",
      [HCCL_E_CCE] = "a call of the compute engine failed",
      [HCCL_E_NETWORK] = "the network failed",
      [HCCL_E_AGAIN] = "try again",
      [HCCL_E_REMOTE] = "the communicator or another rank has failed",
      [HCCL_E_SUSPENDING] = "the communicator is suspended",
      [HCCL_E_OPRETRY_FAIL] = "a retry failed",
  };
  return (unsigned)code < HCCL_E_RESERVED ? texts[code] : "an unknown error";
}

void belay_text_disarm(char *text, size_t capacity_bytes) {
  text[capacity_bytes - 1] = '\0';
  for (; *text; ++text)
    if ((unsigned char)*text < ' ' || *text == 0x7f) *text = '?';
}

void belay_text_append(char *text, size_t capacity_bytes, const char *format, ...) {
  const size_t used = strlen(text);
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(text + used, capacity_bytes - used, format, arguments);
  va_end(arguments);
}
