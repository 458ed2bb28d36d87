// Errors, logging, versions, and the other calls that need no device.
#include "runtime/api.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"
#include "belay/dtype.h"
#include "belay/half.h"
#include "device/observer.h"

static const aclCANNPackageVersion toolkit_version = {BELAY_CANN_VERSION, BELAY_CANN_VERSION_PARTS,
                                                      "", ""};
static const aclCANNPackageVersion driver_version = {"25.5.0", "25", "5", "0", "", ""};

aclError belay_api_failed(const char *function, int status) {
  belay_message_prefix(function);
  belay_log(ACL_ERROR, "%s (error %d)", belay_message(), status);
  BELAY_OBSERVE(BELAY_ACTIVITY_FAILURE, .name = function, .status = (belay_status)status);
  return status;
}

belay_status belay_api_deadline(int32_t timeout, int64_t *out_deadline_ns) {
  BELAY_TRY(BELAY_IN_RANGE(timeout, -1, INT32_MAX));
  *out_deadline_ns = timeout < 0 ? BELAY_NO_DEADLINE : belay_now_ns() + timeout * INT64_C(1000000);
  return BELAY_OK;
}

const char *aclGetRecentErrMsg(void) { return belay_message(); }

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

aclError aclGetCannAttributeList(const aclCannAttr **cannAttrList, size_t *num) {
  static const aclCannAttr supported[] = {ACL_CANN_ATTR_INF_NAN, ACL_CANN_ATTR_BF16};
  BELAY_API_TRY(BELAY_NOT_NULL(cannAttrList));
  BELAY_API_TRY(BELAY_NOT_NULL(num));
  *cannAttrList = supported;
  *num = BELAY_COUNT_OF(supported);
  return ACL_SUCCESS;
}

aclError aclGetCannAttribute(aclCannAttr cannAttr, int32_t *value) {
  BELAY_API_TRY(BELAY_NOT_NULL(value));
  BELAY_API_TRY(BELAY_IN_RANGE(cannAttr, ACL_CANN_ATTR_INF_NAN, ACL_CANN_ATTR_JIT_COMPILE));
  *value = cannAttr != ACL_CANN_ATTR_JIT_COMPILE;
  return ACL_SUCCESS;
}

float aclFloat16ToFloat(aclFloat16 value) { return belay_f16_to_f32(value); }

aclFloat16 aclFloatToFloat16(float value) { return belay_f32_to_f16(value); }

size_t aclDataTypeSize(aclDataType dataType) {
  return (size_t)belay_ceil_div(belay_dtype_bits(dataType), 8);
}
