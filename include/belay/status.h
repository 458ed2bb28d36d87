// An error is a code and a sentence.
//
// The function that finds a fault writes the sentence once, with belay_fail; its callers pass the
// code up. The sentence lives in a per-thread buffer, which aclGetRecentErrMsg returns.
#ifndef BELAY_STATUS_H_
#define BELAY_STATUS_H_

#include <stdint.h>

#include "api.h"

BELAY_BEGIN_C

// Each value is the code that the AscendCL or aclnn interface documents for that fault.
typedef enum belay_status {
  BELAY_OK = 0,

  // Operators and descriptors.
  BELAY_NULL_ARGUMENT = 161001,
  BELAY_INVALID_ARGUMENT = 161002,
  BELAY_RUNTIME_FAILED = 361001,
  BELAY_INTERNAL = 561000,
  BELAY_INFER_SHAPE_FAILED = 561001,
  BELAY_KERNEL_NOT_FOUND = 561003,
  BELAY_EXECUTOR_NOT_CREATED = 561101,
  BELAY_EXECUTOR_NOT_RELEASED = 561102,
  BELAY_NULL_EXECUTOR = 561103,
  BELAY_WRONG_ATTRIBUTE_COUNT = 561104,

  // The runtime.
  BELAY_RT_INVALID_ARGUMENT = 107000,
  BELAY_RT_INVALID_DEVICE = 107001,
  BELAY_RT_NO_CONTEXT = 107002,
  BELAY_RT_WRONG_CONTEXT = 107003,
  BELAY_RT_EVENT_UNRECORDED = 107006,
  BELAY_RT_INVALID_HANDLE = 107017,
  BELAY_RT_STREAM_CAPTURED = 107027,
  BELAY_RT_EVENT_CAPTURED = 107028,
  BELAY_RT_UNSUPPORTED = 200001,  // never 207000, which clients take for a mere warning
  BELAY_OUT_OF_MEMORY = 207001,
  BELAY_RT_INTERNAL = 507000,
  BELAY_RT_EVENT_INCOMPLETE = 507006,
  BELAY_RT_STREAM_TIMEOUT = 507046,
  BELAY_RT_EVENT_TIMEOUT = 507047,

  // A kernel met bad data, such as an index out of range. Reported at the next wait.
  BELAY_KERNEL_FAULT = 507035,
} belay_status;

#define BELAY_MESSAGE_CAPACITY 1024

// Replaces the calling thread's message. Longer text is cut to BELAY_MESSAGE_CAPACITY.
BELAY_API void belay_message_set(const char *format, ...) BELAY_PRINTF(1, 2) __attribute__((cold));

// Puts "`context`: " in front of the calling thread's message.
BELAY_API void belay_message_prefix(const char *context) __attribute__((cold));

// The calling thread's message, valid until its next failure. Empty if it has had none.
BELAY_API const char *belay_message(void);

// Sets the message and evaluates to `status`.
#define belay_fail(status, ...) (belay_message_set(__VA_ARGS__), (status))

// Returns from the enclosing function if `expression` fails.
#define BELAY_TRY(expression)                                                \
  do {                                                                       \
    const belay_status belay_try_status = (expression);                      \
    if (__builtin_expect(belay_try_status != 0, 0)) return belay_try_status; \
  } while (0)

BELAY_END_C

#endif  // BELAY_STATUS_H_
