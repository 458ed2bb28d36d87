// Defines a belay_formula for each row of the file BELAY_FORMULAS.
#include "kernels/map/formula.h"

#define REAL(...) [BELAY_LANE_F32] = #__VA_ARGS__, [BELAY_LANE_F64] = #__VA_ARGS__,
#define INTEGER(...) [BELAY_LANE_I64] = #__VA_ARGS__,
#define COMPLEX(...) [BELAY_LANE_C128] = #__VA_ARGS__,
#define ORDERED(...) REAL(__VA_ARGS__) INTEGER(__VA_ARGS__)
#define INEXACT(...) REAL(__VA_ARGS__) COMPLEX(__VA_ARGS__)
#define NUMBER(...) ORDERED(__VA_ARGS__) COMPLEX(__VA_ARGS__)

// The loops that each kind of row has: of one number, or of a vector for each instruction set.
// clang-format off
#define PLAIN_LANES(name, one, vectors) \
  vectors(name, F32, f32) one(name, F64, f64) one(name, I64, i64) one(name, C128, c128)
#define ORDER_LANES(name, one, vectors) \
  vectors(name, F32, f32) one(name, F64, f64) vectors(name, I64, i64) one(name, C128, c128) \
  vectors(name, I32, i32)
#define TRUTH_LANES(name, one, vectors) \
  ORDER_LANES(name, one, vectors) vectors(name, BOOL, bool)
#define WRAPPING_LANES(name, one, vectors) \
  vectors(name, F32, f32) vectors(name, F64, f64) vectors(name, I64, i64) one(name, C128, c128) \
  vectors(name, I32, i32)
// clang-format on

#define DECLARE_ONE(name, LANE, lane) belay_formula_loop belay_loop_##name##_##lane##_scalar;
#define DECLARE_VECTORS(name, LANE, lane) \
  belay_formula_loop BELAY_ISA_EACH(belay_loop_##name##_##lane);
#define LIST_ONE(name, LANE, lane) [BELAY_LANE_##LANE] = {belay_loop_##name##_##lane##_scalar},
#define LIST_VECTORS(name, LANE, lane) \
  [BELAY_LANE_##LANE] = {BELAY_ISA_EACH(belay_loop_##name##_##lane)},

// The linker gathers the pointers in the section, for belay_formula_find.
#define DESCRIBE(lanes, wraps, name, arity, parameters, ...)                                   \
  lanes(name, DECLARE_ONE, DECLARE_VECTORS) const belay_formula belay_formula_##name = {       \
      #name, arity, wraps, #parameters, {__VA_ARGS__}, {lanes(name, LIST_ONE, LIST_VECTORS)}}; \
  static const belay_formula *const listed_##name                                              \
      __attribute__((used, section("belay_formulas"))) = &belay_formula_##name;

#undef BELAY_FORMULA
#undef BELAY_WRAPPING_FORMULA
#undef BELAY_ORDER_FORMULA
#undef BELAY_TRUTH_FORMULA
#define BELAY_FORMULA(...) DESCRIBE(PLAIN_LANES, false, __VA_ARGS__)
#define BELAY_WRAPPING_FORMULA(...) DESCRIBE(WRAPPING_LANES, true, __VA_ARGS__)
#define BELAY_TRUTH_FORMULA(...) DESCRIBE(TRUTH_LANES, false, __VA_ARGS__)
#define BELAY_ORDER_FORMULA(...) DESCRIBE(ORDER_LANES, false, __VA_ARGS__)

#include BELAY_FORMULAS
