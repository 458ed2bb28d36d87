// Defines a belay_formula for each row of the file BELAY_FORMULAS.
#include "kernels/map/formula.h"

#define REAL(...) [BELAY_LANE_F32] = #__VA_ARGS__, [BELAY_LANE_F64] = #__VA_ARGS__,
#define INTEGER(...) [BELAY_LANE_I64] = #__VA_ARGS__,
#define COMPLEX(...) [BELAY_LANE_C128] = #__VA_ARGS__,
#define ORDERED(...) REAL(__VA_ARGS__) INTEGER(__VA_ARGS__)
#define INEXACT(...) REAL(__VA_ARGS__) COMPLEX(__VA_ARGS__)
#define NUMBER(...) ORDERED(__VA_ARGS__) COMPLEX(__VA_ARGS__)

#undef BELAY_FORMULA
#define BELAY_FORMULA(name, arity, parameters, bodies)                                  \
  belay_formula_loop BELAY_ISA_EACH(belay_loop_##name), belay_loop_##name##_f64,        \
      belay_loop_##name##_i64, belay_loop_##name##_c128;                                \
  const belay_formula belay_formula_##name = {                                          \
      #name,                                                                            \
      arity,                                                                            \
      #parameters,                                                                      \
      {bodies},                                                                         \
      {BELAY_ISA_EACH(belay_loop_##name)},                                              \
      {0, belay_loop_##name##_f64, belay_loop_##name##_i64, belay_loop_##name##_c128}}; \
  static const belay_formula *const listed_##name                                       \
      __attribute__((used, section("belay_formulas"))) = &belay_formula_##name;

#include BELAY_FORMULAS
