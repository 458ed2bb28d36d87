// Compiles the file BELAY_FORMULAS into loops for one lane.
//
// The lane has defined T, LANE_WIDTH, LANE_NAME(name), lane_load, lane_repeat and lane_store, and
// REAL, INTEGER and COMPLEX as either LANE_KEEP or LANE_DROP.
#include <stddef.h>

#include "kernels/map/formula.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

// A formula that lacks this lane has an empty body, which the descriptor never offers.
#define LANE_KEEP(...) \
  { __VA_ARGS__ }
#define LANE_DROP(...)
#define ORDERED(...) REAL(__VA_ARGS__) INTEGER(__VA_ARGS__)
#define INEXACT(...) REAL(__VA_ARGS__) COMPLEX(__VA_ARGS__)
#define NUMBER(...) LANE_KEEP(__VA_ARGS__)
#define F(name) formula_##name

#define OPERAND(k, count) lane_load(from[k], (count))
#define OPERANDS_1(count) OPERAND(0, count)
#define OPERANDS_2(count) OPERANDS_1(count), OPERAND(1, count)
#define OPERANDS_3(count) OPERANDS_2(count), OPERAND(2, count)
#define OPERANDS_4(count) OPERANDS_3(count), OPERAND(3, count)
#define OPERANDS_5(count) OPERANDS_4(count), OPERAND(4, count)
#define OPERANDS_6(count) OPERANDS_5(count), OPERAND(5, count)
#define OPERANDS_7(count) OPERANDS_6(count), OPERAND(6, count)
#define OPERANDS_8(count) OPERANDS_7(count), OPERAND(7, count)

typedef T (*lane_step)(const char *const *from, int64_t count);

// The body and the tail share `step`, so an element's result does not depend on its position.
static inline __attribute__((always_inline)) void lane_loop(lane_step step, int arity,
                                                            int64_t count, void *out,
                                                            const void *const *inputs,
                                                            uint32_t uniform) {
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
    lane_store(to, LANE_WIDTH, step(from, LANE_WIDTH));
#pragma GCC unroll 8
    for (int k = 0; k < arity; ++k) from[k] += advance[k];
  }
  if (LANE_WIDTH > 1 && count > 0) lane_store(to, count, step(from, count));
}

#define LANE_FORMULA(name, arity, parameters, bodies)                                    \
  static inline __attribute__((always_inline)) T formula_##name parameters {             \
    bodies __builtin_trap();                                                             \
  }                                                                                      \
  static inline __attribute__((always_inline))                                           \
  T step_##name(const char *const *from, int64_t count) {                                \
    return formula_##name(OPERANDS_##arity(count));                                      \
  }                                                                                      \
  void LANE_NAME(belay_loop_##name)(int64_t count, void *out, const void *const *inputs, \
                                    uint32_t uniform) {                                  \
    lane_loop(step_##name, arity, count, out, inputs, uniform);                          \
  }

#ifdef BELAY_FORMULAS
#undef BELAY_FORMULA
#define BELAY_FORMULA LANE_FORMULA
#include BELAY_FORMULAS
#endif
