// Small integer helpers.
#ifndef BELAY_BASE_ARITH_H_
#define BELAY_BASE_ARITH_H_

#include <stdbool.h>
#include <stdint.h>

#define BELAY_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define BELAY_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

static inline int64_t belay_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t belay_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t belay_abs(int64_t a) { return a < 0 ? -a : a; }

// For a >= 0 and b > 0.
static inline int64_t belay_ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0); }
static inline int64_t belay_round_up(int64_t a, int64_t b) { return belay_ceil_div(a, b) * b; }

// The greatest common divisor, for a >= 0 and b >= 0.
static inline int64_t belay_gcd(int64_t a, int64_t b) {
  while (b != 0) {
    const int64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

// False on overflow. GPU kernels include this header, and their compiler lacks the built-ins.
#ifndef __CUDACC__
static inline bool belay_checked_add(int64_t a, int64_t b, int64_t *out_sum) {
  return !__builtin_add_overflow(a, b, out_sum);
}
static inline bool belay_checked_mul(int64_t a, int64_t b, int64_t *out_product) {
  return !__builtin_mul_overflow(a, b, out_product);
}
#endif

#endif  // BELAY_BASE_ARITH_H_
