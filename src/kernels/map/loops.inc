// Makes a belay_formula_loop of each row in the file BELAY_FORMULAS whose kind is among BELAY_ROWS,
// for the lane that has been included. descriptors.inc lists the results.
#include <stddef.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#define PLAIN_ROWS 1
#define WRAPPING_ROWS 2
#define TRUTH_ROWS 4
#define ORDER_ROWS 8
#define ALL_ROWS 15

#define OPERANDS_1 x[0]
#define OPERANDS_2 OPERANDS_1, x[1]
#define OPERANDS_3 OPERANDS_2, x[2]
#define OPERANDS_4 OPERANDS_3, x[3]
#define OPERANDS_5 OPERANDS_4, x[4]
#define OPERANDS_6 OPERANDS_5, x[5]
#define OPERANDS_7 OPERANDS_6, x[6]
#define OPERANDS_8 OPERANDS_7, x[7]

// A formula, with its operands in an array.
typedef T apply_fn(const T *x);

// Applies it to the `count` elements at each of `from`, and moves those on.
LANE_INLINE T apply_next(apply_fn *apply, int arity, const char **from, const size_t *advance,
                         int64_t count) {
  T x[BELAY_FORMULA_MAX_ARITY];
#pragma GCC unroll 8
  for (int k = 0; k < arity; ++k) {
    x[k] = lane_load(from[k], count);
    from[k] += advance[k];
  }
  return apply(x);
}

#ifdef LANE_HAS_HALVES
// `size_bytes` is that of the results, and is a multiple of a vector's.
LANE_INLINE void run_whole_halves(apply_fn *apply, int arity, aclDataType dtype, size_t size_bytes,
                                  char *out, const void *const *inputs, uint32_t uniform) {
  const char *from[BELAY_FORMULA_MAX_ARITY];
  T first[BELAY_FORMULA_MAX_ARITY], second[BELAY_FORMULA_MAX_ARITY];
#pragma GCC unroll 8
  for (int k = 0; k < arity; ++k) {
    from[k] = inputs[k];
    first[k] = second[k] = uniform >> k & 1 ? lane_repeat(inputs[k]) : K(0);
  }
  for (size_t at = 0; at < size_bytes; at += sizeof(T)) {
#pragma GCC unroll 8
    for (int k = 0; k < arity; ++k) {
      if (__builtin_expect(uniform >> k & 1, 0)) continue;
      first[k] = lane_load_halves(dtype, from[k] + at, 0);
      second[k] = lane_load_halves(dtype, from[k] + at, 1);
    }
    lane_store_halves(dtype, out + at, apply(first), apply(second));
  }
}

// The bytes from `begin` to `end` are less than a vector, and go through `loop` as a whole one.
__attribute__((noinline, unused)) static void run_last_halves(belay_formula_loop *loop, int arity,
                                                              size_t begin, size_t end, char *out,
                                                              const void *const *inputs,
                                                              uint32_t uniform) {
  T padded[BELAY_FORMULA_MAX_ARITY], result;
  const void *from[BELAY_FORMULA_MAX_ARITY];
  for (int k = 0; k < arity; ++k) {
    from[k] = uniform >> k & 1 ? inputs[k] : &padded[k];
    if (uniform >> k & 1) continue;
    padded[k] = K(0);
    memcpy(&padded[k], (const char *)inputs[k] + begin, end - begin);
  }
  loop(sizeof(T) / 2, &result, from, uniform);
  memcpy(out + begin, &result, end - begin);
}
#endif

// The body and the tail share `apply`, so an element's result does not depend on its position.
LANE_INLINE void run_loop(belay_formula_loop *self, apply_fn *apply, int arity, int64_t count,
                          void *out, const void *const *inputs, uint32_t uniform) {
#ifdef LANE_HAS_HALVES
  if (uniform & (BELAY_LOOP_FLOAT16 | BELAY_LOOP_BF16)) {
    const size_t size_bytes = 2 * (size_t)count, whole = size_bytes & -sizeof(T);
    if (uniform & BELAY_LOOP_BF16)
      run_whole_halves(apply, arity, ACL_BF16, whole, out, inputs, uniform);
    else
      run_whole_halves(apply, arity, ACL_FLOAT16, whole, out, inputs, uniform);
    if (whole < size_bytes) run_last_halves(self, arity, whole, size_bytes, out, inputs, uniform);
    return;
  }
#endif
  const char *from[BELAY_FORMULA_MAX_ARITY];
  size_t advance[BELAY_FORMULA_MAX_ARITY];
  T repeated[BELAY_FORMULA_MAX_ARITY];
#pragma GCC unroll 8
  for (int k = 0; k < arity; ++k) {
    from[k] = inputs[k];
    advance[k] = sizeof(T);
    if ((uniform >> k) & 1) {
      repeated[k] = lane_repeat(inputs[k]);
      from[k] = (const char *)&repeated[k];
      advance[k] = 0;
    }
  }
  char *to = out;
  // A long formula waits on its own results, so vectors of floats go two at a time.
  const int64_t together = LANE_WIDTH > 1 && _Generic((E)0, float : 1, default : 0) ? 2 : 1;
  for (; count >= together * LANE_WIDTH; count -= together * LANE_WIDTH) {
    T results[2];
#pragma GCC unroll 2
    for (int i = 0; i < together; ++i)
      results[i] = apply_next(apply, arity, from, advance, LANE_WIDTH);
#pragma GCC unroll 2
    for (int i = 0; i < together; ++i, to += sizeof(T)) lane_store(to, LANE_WIDTH, results[i]);
  }
  for (; LANE_WIDTH > 1 && count > 0; count -= LANE_WIDTH, to += sizeof(T)) {
    const int64_t part = together > 1 && count > LANE_WIDTH ? LANE_WIDTH : count;
    lane_store(to, part, apply_next(apply, arity, from, advance, part));
  }
}

#define DEFINE_LOOP(name, arity, parameters, bodies)                                          \
  LANE_FUNCTION(name, arity, parameters, bodies)                                              \
  LANE_INLINE T apply_##name(const T *x) { return F(name)(OPERANDS_##arity); }                \
  void LANE_NAME(belay_loop_##name)(int64_t count, void *out, const void *const *inputs,      \
                                    uint32_t uniform) {                                       \
    run_loop(LANE_NAME(belay_loop_##name), apply_##name, arity, count, out, inputs, uniform); \
  }

#undef BELAY_FORMULA
#undef BELAY_WRAPPING_FORMULA
#undef BELAY_ORDER_FORMULA
#undef BELAY_TRUTH_FORMULA

#if (BELAY_ROWS) & PLAIN_ROWS
#define BELAY_FORMULA DEFINE_LOOP
#define WITHOUT_LOOP LANE_FUNCTION  // since a plain row may call it
#else
#define BELAY_FORMULA LANE_DROP
#define WITHOUT_LOOP LANE_DROP
#endif

#if (BELAY_ROWS) & WRAPPING_ROWS
#define BELAY_WRAPPING_FORMULA DEFINE_LOOP
#else
#define BELAY_WRAPPING_FORMULA WITHOUT_LOOP
#endif

#if (BELAY_ROWS) & ORDER_ROWS
#define BELAY_ORDER_FORMULA DEFINE_LOOP
#else
#define BELAY_ORDER_FORMULA WITHOUT_LOOP
#endif

#if (BELAY_ROWS) & TRUTH_ROWS
#define BELAY_TRUTH_FORMULA DEFINE_LOOP
#else
#define BELAY_TRUTH_FORMULA WITHOUT_LOOP
#endif

#include BELAY_FORMULAS
