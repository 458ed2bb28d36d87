// Makes a belay_formula_loop of each row in the file BELAY_FORMULAS whose kind is among BELAY_ROWS,
// for the lane that has been included. descriptors.inc lists the results.
#include <stddef.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#define PLAIN_ROWS 1
#define WRAPPING_ROWS 2
#define TRUTH_ROWS 4

#define OPERAND(k, count) lane_load(from[k], (count))
#define OPERANDS_1(count) OPERAND(0, count)
#define OPERANDS_2(count) OPERANDS_1(count), OPERAND(1, count)
#define OPERANDS_3(count) OPERANDS_2(count), OPERAND(2, count)
#define OPERANDS_4(count) OPERANDS_3(count), OPERAND(3, count)
#define OPERANDS_5(count) OPERANDS_4(count), OPERAND(4, count)
#define OPERANDS_6(count) OPERANDS_5(count), OPERAND(5, count)
#define OPERANDS_7(count) OPERANDS_6(count), OPERAND(6, count)
#define OPERANDS_8(count) OPERANDS_7(count), OPERAND(7, count)

// Applies a formula to the `count` elements at each of `from`.
typedef T apply_fn(const char *const *from, int64_t count);

// The body and the tail share `apply`, so an element's result does not depend on its position.
LANE_INLINE void run_loop(apply_fn *apply, int arity, int64_t count, void *out,
                          const void *const *inputs, uint32_t uniform) {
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
  for (; count >= LANE_WIDTH; count -= LANE_WIDTH, to += sizeof(T)) {
    lane_store(to, LANE_WIDTH, apply(from, LANE_WIDTH));
#pragma GCC unroll 8
    for (int k = 0; k < arity; ++k) from[k] += advance[k];
  }
  if (LANE_WIDTH > 1 && count > 0) lane_store(to, count, apply(from, count));
}

#define DEFINE_LOOP(name, arity, parameters, bodies)                                     \
  LANE_FUNCTION(name, arity, parameters, bodies)                                         \
  LANE_INLINE T apply_##name(const char *const *from, int64_t count) {                   \
    return F(name)(OPERANDS_##arity(count));                                             \
  }                                                                                      \
  void LANE_NAME(belay_loop_##name)(int64_t count, void *out, const void *const *inputs, \
                                    uint32_t uniform) {                                  \
    run_loop(apply_##name, arity, count, out, inputs, uniform);                          \
  }

#undef BELAY_FORMULA
#undef BELAY_WRAPPING_FORMULA
#undef BELAY_TRUTH_FORMULA

#if (BELAY_ROWS) & PLAIN_ROWS
#define BELAY_FORMULA DEFINE_LOOP
#else
#define BELAY_FORMULA LANE_DROP
#endif

#if (BELAY_ROWS) & WRAPPING_ROWS
#define BELAY_WRAPPING_FORMULA DEFINE_LOOP
#else
#define BELAY_WRAPPING_FORMULA LANE_DROP
#endif

#if (BELAY_ROWS) & TRUTH_ROWS
#define BELAY_TRUTH_FORMULA DEFINE_LOOP
#else
#define BELAY_TRUTH_FORMULA LANE_DROP
#endif

#include BELAY_FORMULAS
