// Checking the handles that callers pass in.
#ifndef BELAY_EXECUTOR_HANDLE_H_
#define BELAY_EXECUTOR_HANDLE_H_

#include "base/arith.h"
#include "belay/values.h"
#include "runtime/api.h"

static inline bool belay_handle_is(const void *handle, belay_magic magic) {
  return handle && ((const belay_object *)handle)->magic == (uint32_t)magic;
}

// Says why `handle` is not a live object of its kind: BELAY_NULL_ARGUMENT if it is null, and
// otherwise BELAY_INVALID_ARGUMENT.
belay_status belay_handle_refuse(const void *handle, belay_magic magic, const char *name)
    __attribute__((cold));

static inline belay_status belay_handle_check(const void *handle, belay_magic magic,
                                              const char *name) {
  if (BELAY_LIKELY(belay_handle_is(handle, magic))) return BELAY_OK;
  const belay_status status = belay_handle_refuse(handle, magic, name);
  return status == BELAY_OK ? BELAY_INTERNAL : status;
}

// The same for an array, which must hold `dtype`.
belay_status belay_array_check(const void *handle, aclDataType dtype, const char *name);

static inline belay_status belay_pointer_check(const void *pointer, const char *name) {
  return pointer ? BELAY_OK : belay_fail(BELAY_NULL_ARGUMENT, "%s is null", name);
}

// Ends a public call: on failure, puts the call's name in front of the message, and logs it.
static inline aclnnStatus belay_conclude(const char *function, belay_status status) {
  if (BELAY_UNLIKELY(status != BELAY_OK)) (void)belay_api_failed(function, status);
  return status;
}

#endif  // BELAY_EXECUTOR_HANDLE_H_
