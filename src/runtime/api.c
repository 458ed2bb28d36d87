// Errors, logging, versions, and the other calls that need no device.
#include "runtime/api.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/message.h"
#include "belay/dtype.h"
#include "belay/half.h"
#include "device/observer.h"
#include "runtime/runtime.h"
#include "runtime/torch_npu.h"

static const aclCANNPackageVersion toolkit_version = {BELAY_CANN_VERSION, BELAY_CANN_VERSION_PARTS,
                                                      "", ""};
static const aclCANNPackageVersion driver_version = {"25.5.0", "25", "5", "0", "", ""};

// A failure that goes unchecked causes others, which say less. So the first since the thread last
// read its message is kept.
static _Thread_local struct {
  char first[BELAY_MESSAGE_CAPACITY];  // or empty
  uint64_t message_count;              // of the latest failure
  aclError last_error;
  bool is_read;
  char text[2 * BELAY_MESSAGE_CAPACITY + 64];
} chain;

// Clients ask these to find something out, or try again, and take no notice.
static bool is_routine(const char *function, int status) {
  static const char *const probes[] = {"aclrtGetDevice", "aclrtGetCurrentContext",
                                       "aclGetCompileopt"};
  for (size_t i = 0; i < BELAY_COUNT_OF(probes); ++i)
    if (strcmp(function, probes[i]) == 0) return true;
  return status == BELAY_RT_STREAM_TIMEOUT || status == BELAY_RT_EVENT_TIMEOUT;
}

static void announce(const char *function, int status) {
  belay_message_prefix(function);
  belay_log(ACL_ERROR, "%s (error %d)", belay_message(), status);
  BELAY_OBSERVE(BELAY_ACTIVITY_FAILURE, .name = function, .status = (belay_status)status);
}

static aclError add_to_chain(const char *function, int status) {
  if (chain.is_read) *chain.first = '\0';
  if (!*chain.first && !is_routine(function, status))
    (void)snprintf(chain.first, sizeof chain.first, "%s", belay_message());
  chain.message_count = belay_message_count();
  chain.is_read = false;
  chain.last_error = status;
  return status;
}

aclError belay_api_failed(const char *function, int status) {
  announce(function, status);
  belay_torch_note_failure(function, (belay_status)status);
  return add_to_chain(function, status);
}

aclError belay_api_failed_on(aclrtStream stream, const char *function, int status) {
  announce(function, status);
  return belay_torch_defer(stream, (belay_status)status) ? ACL_SUCCESS
                                                         : add_to_chain(function, status);
}

const char *aclGetRecentErrMsg(void) {
  belay_torch_note_wait(BELAY_OK);
  chain.is_read = true;
  if (chain.message_count != belay_message_count() || strstr(belay_message(), chain.first))
    return belay_message();
  (void)snprintf(chain.text, sizeof chain.text, "%s\nThe first failure before that was %s",
                 belay_message(), chain.first);
  return chain.text;
}

static aclError read_last_error(aclrtLastErrLevel level, bool clears, const char *call) {
  const belay_status status = BELAY_IN_RANGE(level, ACL_RT_THREAD_LEVEL, ACL_RT_THREAD_LEVEL);
  if (status != BELAY_OK) return belay_api_failed(call, status);
  const aclError error = chain.last_error;
  if (clears) chain.last_error = ACL_SUCCESS;
  return error;
}

aclError aclrtGetLastError(aclrtLastErrLevel level) {
  return read_last_error(level, true, __func__);
}

aclError aclrtPeekAtLastError(aclrtLastErrLevel level) {
  return read_last_error(level, false, __func__);
}

void belay_sleep_ns(int64_t duration_ns) {
  const struct timespec duration = belay_timespec(duration_ns);
  nanosleep(&duration, NULL);
}

belay_status belay_api_deadline(int32_t timeout, int64_t *out_deadline_ns) {
  BELAY_TRY(BELAY_IN_RANGE(timeout, -1, INT32_MAX));
  *out_deadline_ns = timeout < 0 ? BELAY_NO_DEADLINE : belay_now_ns() + timeout * INT64_C(1000000);
  return BELAY_OK;
}

void aclAppLog(aclLogLevel logLevel, const char *func, const char *file, uint32_t line,
               const char *fmt, ...) {
  if (!fmt || !belay_log_enabled(logLevel)) return;
  char text[BELAY_MESSAGE_CAPACITY] = "";
  va_list arguments;
  va_start(arguments, fmt);
  (void)vsnprintf(text, sizeof text, fmt, arguments);
  va_end(arguments);
  belay_log(logLevel, "%s:%u %s: %s", file ? file : "?", line, func ? func : "?", text);
}

aclError aclrtGetVersion(int32_t *majorVersion, int32_t *minorVersion, int32_t *patchVersion) {
  BELAY_API_TRY(BELAY_NOT_NULL(majorVersion));
  BELAY_API_TRY(BELAY_NOT_NULL(minorVersion));
  BELAY_API_TRY(BELAY_NOT_NULL(patchVersion));
  *majorVersion = ACL_MAJOR_VERSION;
  *minorVersion = ACL_MINOR_VERSION;
  *patchVersion = ACL_PATCH_VERSION;
  return ACL_SUCCESS;
}

aclError aclsysGetCANNVersion(aclCANNPackageName name, aclCANNPackageVersion *version) {
  BELAY_API_TRY(BELAY_NOT_NULL(version));
  BELAY_API_TRY(BELAY_IN_RANGE(name, ACL_PKG_NAME_CANN, ACL_PKG_NAME_DRIVER));
  *version = name == ACL_PKG_NAME_DRIVER ? driver_version : toolkit_version;
  return ACL_SUCCESS;
}

aclError aclsysGetVersionStr(char *pkgName, char *versionStr) {
  BELAY_API_TRY(BELAY_NOT_NULL(pkgName));
  BELAY_API_TRY(BELAY_NOT_NULL(versionStr));
  const char *text =
      (strcasecmp(pkgName, "driver") == 0 ? &driver_version : &toolkit_version)->version;
  memcpy(versionStr, text, strlen(text) + 1);
  return ACL_SUCCESS;
}

static const belay_chip_fact attribute_facts[] = {
    [ACL_CANN_ATTR_INF_NAN] = BELAY_FACT_INF_NAN,
    [ACL_CANN_ATTR_BF16] = BELAY_FACT_BFLOAT16,
    [ACL_CANN_ATTR_JIT_COMPILE] = BELAY_FACT_JIT_COMPILE};

aclError aclGetCannAttributeList(const aclCannAttr **cannAttrList, size_t *num) {
  // Each set of attributes has its own list, so that one that was given out never changes.
  static aclCannAttr lists[1 << BELAY_COUNT_OF(attribute_facts)][BELAY_COUNT_OF(attribute_facts)];
  BELAY_API_TRY(BELAY_NOT_NULL(cannAttrList));
  BELAY_API_TRY(BELAY_NOT_NULL(num));
  BELAY_API_TRY(belay_runtime_start());
  aclCannAttr found[BELAY_COUNT_OF(attribute_facts)] = {0};
  size_t set = 0;
  *num = 0;
  for (size_t i = 0; i < BELAY_COUNT_OF(attribute_facts); ++i) {
    if (!belay_chip_value(attribute_facts[i])) continue;
    found[(*num)++] = (aclCannAttr)i;
    set |= 1U << i;
  }
  belay_runtime_lock();
  if (memcmp(lists[set], found, sizeof found) != 0) memcpy(lists[set], found, sizeof found);
  belay_runtime_unlock();
  *cannAttrList = lists[set];
  return ACL_SUCCESS;
}

aclError aclGetCannAttribute(aclCannAttr cannAttr, int32_t *value) {
  BELAY_API_TRY(BELAY_NOT_NULL(value));
  BELAY_API_TRY(BELAY_IN_RANGE(cannAttr, ACL_CANN_ATTR_INF_NAN, ACL_CANN_ATTR_JIT_COMPILE));
  BELAY_API_TRY(belay_runtime_start());
  *value = (int32_t)belay_chip_value(attribute_facts[cannAttr]);
  return ACL_SUCCESS;
}

float aclFloat16ToFloat(aclFloat16 value) { return belay_f16_to_f32(value); }

aclFloat16 aclFloatToFloat16(float value) { return belay_f32_to_f16(value); }

size_t aclDataTypeSize(aclDataType dataType) {
  return (size_t)belay_ceil_div(belay_dtype_bits(dataType), 8);
}
