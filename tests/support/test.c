#include "support/test.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "belay/status.h"

// Tests cover all that belay can compute. Those of a chip's limits turn them on.
__attribute__((constructor)) static void lift_chip_limits(void) {
  setenv("BELAY_CHIP_LIMITS", "off", 0);
}

// SplitMix64.
uint64_t test_random_next(uint64_t *state) {
  uint64_t z = *state += UINT64_C(0x9e3779b97f4a7c15);
  z = (z ^ (z >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
  z = (z ^ (z >> 27)) * UINT64_C(0x94d049bb133111eb);
  return z ^ (z >> 31);
}

uint64_t test_random(void) {
  static uint64_t state;
  static bool seeded;
  if (!seeded) {
    const char *text = getenv("BELAY_TEST_SEED");
    state = text ? strtoull(text, NULL, 10) : 1;
    seeded = true;
    print_message("BELAY_TEST_SEED=%" PRIu64 "\n", state);
  }
  return test_random_next(&state);
}

int64_t test_random_integer(int64_t low, int64_t high) {
  return low + (int64_t)(test_random() % (uint64_t)(high - low + 1));
}

double test_random_real(double low, double high) {
  return low + (high - low) * (double)(test_random() >> 11) * 0x1p-53;
}

bool test_is_in_share(void) {
  const char *device = getenv("BELAY_DEVICE"), *fraction = getenv("BELAY_TEST_FRACTION");
  const bool is_sampled = device && strcmp(device, "cuda") == 0 && fraction;
  return !is_sampled || test_random_real(0, 1) < strtod(fraction, NULL);
}

void test_assert_status(int status, int expected, const char *fragment, const char *call,
                        const char *file, int line) {
  if (status == expected && strstr(belay_message(), fragment)) return;
  print_error("%s gave %d, not %d \"%s\". Last message: %s\n", call, status, expected, fragment,
              belay_message());
  _fail(file, line);
}
