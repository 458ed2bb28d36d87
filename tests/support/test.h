// What every test program includes: cmocka, seeded random numbers and status assertions.
#ifndef BELAY_TESTS_SUPPORT_TEST_H_
#define BELAY_TESTS_SUPPORT_TEST_H_

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "belay/api.h"

BELAY_BEGIN_C

#include <cmocka.h>

// The sequence follows BELAY_TEST_SEED (default 1), which is printed at the first draw.
uint64_t test_random(void);
int64_t test_random_integer(int64_t low, int64_t high);  // both ends included
double test_random_real(double low, double high);

// The next of a sequence that the caller keeps. Any value of `*state` is a good seed.
uint64_t test_random_next(uint64_t *state);

// Whether to run the next of many cases. On a GPU, where each compiles kernels, that is a seeded
// share of BELAY_TEST_FRACTION.
bool test_is_in_share(void);

#define assert_ok(call) test_assert_status((int)(call), 0, "", #call, __FILE__, __LINE__)

// Asserts that `call` gives `code` and leaves a message that contains `fragment`.
#define assert_fails(call, code, fragment) \
  test_assert_status((int)(call), (int)(code), (fragment), #call, __FILE__, __LINE__)

void test_assert_status(int status, int expected, const char *fragment, const char *call,
                        const char *file, int line);

BELAY_END_C

#endif  // BELAY_TESTS_SUPPORT_TEST_H_
