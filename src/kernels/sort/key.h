// The order of real elements, as unsigned keys. GPU kernels include this too.
#ifndef BELAY_KERNELS_SORT_KEY_H_
#define BELAY_KERNELS_SORT_KEY_H_

#include <stdbool.h>
#include <stdint.h>

// Keys rise with the values of one type. The two zeros share a key, and so do all NaNs, whose key
// is the largest.
typedef uint64_t belay_key;

#define BELAY_KEY_OF_ZERO ((belay_key)1 << 63)

typedef struct belay_keyed {
  belay_key key;
  int64_t index;
} belay_keyed;

// What the bits of a type mean.
typedef struct belay_key_format {
  uint64_t sign;      // 0 if it has none
  uint64_t infinity;  // 0 unless it is a float
  bool is_truth;
} belay_key_format;

static inline belay_key belay_key_of(belay_key_format format, uint64_t bits) {
  if (format.is_truth) return BELAY_KEY_OF_ZERO + (bits != 0);
  const uint64_t magnitude = bits & (format.sign - 1);
  if (format.infinity == 0) return BELAY_KEY_OF_ZERO + magnitude - (bits & format.sign);
  if (magnitude > format.infinity) return BELAY_KEY_OF_ZERO + format.infinity + 1;
  const uint64_t negative = 0 - (uint64_t)((bits & format.sign) != 0);
  return BELAY_KEY_OF_ZERO + ((magnitude ^ negative) - negative);
}

static inline bool belay_key_exceeds_infinity(uint64_t infinity, belay_key key) {
  return infinity != 0 && key > BELAY_KEY_OF_ZERO + infinity;
}

// Where the median is among `count` sorted elements, of which the first `numbers` are not NaN.
static inline int64_t belay_median_rank(bool skips_nan, int64_t numbers, int64_t count) {
  if (!skips_nan && numbers < count) return numbers;
  return ((numbers > 0 ? numbers : count) - 1) / 2;
}

#endif  // BELAY_KERNELS_SORT_KEY_H_
