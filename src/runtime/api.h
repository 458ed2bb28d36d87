// How an entry point of the runtime fails: its message starts with its name, and is logged.
#ifndef BELAY_RUNTIME_API_H_
#define BELAY_RUNTIME_API_H_

#include "acl/acl.h"
#include "base/arith.h"
#include "base/chip.h"
#include "belay/status.h"

aclError belay_api_failed(const char *function, int status) __attribute__((cold));

// What an entry point returns for the status of an internal call.
static inline aclError belay_api_result(const char *function, belay_status status) {
  return BELAY_LIKELY(status == BELAY_OK) ? ACL_SUCCESS : belay_api_failed(function, status);
}
#define BELAY_API_RESULT(expression) belay_api_result(__func__, (expression))

// The same for a call that queues work on `stream`. On torch-npu's thread it gives success, and the
// stream's next wait reports the failure: see runtime/torch_npu.h.
aclError belay_api_failed_on(aclrtStream stream, const char *function, int status)
    __attribute__((cold));
static inline aclError belay_api_result_on(aclrtStream stream, const char *function,
                                           belay_status status) {
  return BELAY_LIKELY(status == BELAY_OK) ? ACL_SUCCESS
                                          : belay_api_failed_on(stream, function, status);
}
#define BELAY_API_RESULT_ON(stream, expression) belay_api_result_on(stream, __func__, (expression))

#define BELAY_API_FAIL(status, ...) belay_api_failed(__func__, belay_fail(status, __VA_ARGS__))

// Returns from the entry point if `expression` fails.
#define BELAY_API_TRY(expression)                         \
  do {                                                    \
    const belay_status belay_api_status = (expression);   \
    if (BELAY_UNLIKELY(belay_api_status != BELAY_OK)) {   \
      (void)belay_api_failed(__func__, belay_api_status); \
      return belay_api_status;                            \
    }                                                     \
  } while (0)

// A status that names `pointer` if it is null.
#define BELAY_NOT_NULL(pointer) \
  ((pointer) ? BELAY_OK         \
             : belay_fail(BELAY_RT_INVALID_ARGUMENT, "%s is null, but must not be", #pointer))

// A status that names `value` if it is not from `minimum` to `maximum`.
#define BELAY_IN_RANGE(value, minimum, maximum) \
  belay_check_range(#value, (int64_t)(value), (minimum), (maximum))

static inline belay_status belay_check_range(const char *name, int64_t value, int64_t minimum,
                                             int64_t maximum) {
  if (value >= minimum && value <= maximum) return BELAY_OK;
  return belay_fail(BELAY_RT_INVALID_ARGUMENT, "%s is %lld, but must be from %lld to %lld", name,
                    (long long)value, (long long)minimum, (long long)maximum);
}

// The rule that the entry point `call` breaks on chips that lack `feature`.
static inline belay_chip_rule belay_api_needing(belay_chip_fact feature, const char *call) {
  belay_chip_rule rule = belay_chip_rule_needing(feature, 1, BELAY_RT_UNSUPPORTED);
  rule.call = call;
  return rule;
}

void belay_sleep_ns(int64_t duration_ns);

// The deadline for a timeout in milliseconds, of which -1 means none.
belay_status belay_api_deadline(int32_t timeout, int64_t *out_deadline_ns);

#endif  // BELAY_RUNTIME_API_H_
