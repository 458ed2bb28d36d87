// Elementwise formulas, each written once for every type, instruction set and device.
//
// A file in kernels/formulas/ holds nothing but rows like this:
//
//   BELAY_FORMULA(silu, 1, (T x), REAL(return x / (1 + m_exp(-x));))
//
// Including the file declares `belay_formula_silu`, for belay_map. The build also compiles it once
// for each lane, which is what `T` stands for: a vector of floats per instruction set, double,
// int64_t and double complex. The text of each body is kept as well, for a GPU compiler.
//
// REAL(...), INTEGER(...) and COMPLEX(...) give the body for those lanes. ORDERED is REAL and
// INTEGER, INEXACT is REAL and COMPLEX, and NUMBER is all three. Because T may be a vector, a body
// has no branches on its operands, and keeps to this language:
//
//   T, M               a value, and the result of a comparison
//   K(0.5)             a constant; small integer literals may stand bare beside a T
//   + - * / < == ...   C's operators. Integers wrap. Combine comparisons with &, | and m_not
//   m_select(m, a, b)  a where m holds, else b. Both sides are evaluated
//   m_number(m)        1 where m holds, else 0
//   m_exp(x) ...       the functions in *_words.inc and lane_*.inc
//   F(sigmoid)(x)      an earlier formula of the same file
#ifndef BELAY_KERNELS_MAP_FORMULA_H_
#define BELAY_KERNELS_MAP_FORMULA_H_

#include <stdint.h>

#include "base/isa.h"

#define BELAY_FORMULA_MAX_ARITY 8

typedef enum belay_lane {
  BELAY_LANE_F32,
  BELAY_LANE_F64,
  BELAY_LANE_I64,
  BELAY_LANE_C128,
  BELAY_LANE_COUNT
} belay_lane;

// Computes `count` dense results. Input k is dense too, unless bit k of `uniform` is set: then it
// is one value. `out` may be one of the dense inputs.
typedef void belay_formula_loop(int64_t count, void *out, const void *const *inputs,
                                uint32_t uniform);

typedef struct belay_formula {
  const char *name;
  int arity;
  const char *parameters;                // "(T x)"
  const char *bodies[BELAY_LANE_COUNT];  // null for a lane that it lacks
  belay_formula_loop *f32[BELAY_ISA_COUNT];
  belay_formula_loop *loops[BELAY_LANE_COUNT];  // for the other lanes
} belay_formula;

#define BELAY_FORMULA(name, arity, parameters, bodies) \
  extern const belay_formula belay_formula_##name;

// Rows that the lanes of narrow.h compile too. In the first, the low bits of the result follow from
// the low bits of the operands. The second gives 0 or 1.
#define BELAY_WRAPPING_FORMULA BELAY_FORMULA
#define BELAY_TRUTH_FORMULA BELAY_FORMULA

#endif  // BELAY_KERNELS_MAP_FORMULA_H_
