// How the fuzzer says that belay broke a promise.
#ifndef BELAY_TESTS_FUZZ_OPERATORS_FINDING_H_
#define BELAY_TESTS_FUZZ_OPERATORS_FINDING_H_

#include "belay/status.h"

// Prints the sentence and ends the process, as a sanitizer would.
_Noreturn void fuzz_finding(const char *format, ...) BELAY_PRINTF(1, 2);

#define FUZZ_MUST(call) \
  ((call) == 0 ? (void)0 : fuzz_finding("%s failed: %s", #call, belay_message()))

#endif  // BELAY_TESTS_FUZZ_OPERATORS_FINDING_H_
