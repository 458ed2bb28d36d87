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
//   m_or_nan(a, x)     a, or a NaN where x is one
//   m_exp(x) ...       the functions in kernels/lanes/
//   F(sigmoid)(x)      an earlier BELAY_FORMULA of the same file
#ifndef BELAY_KERNELS_MAP_FORMULA_H_
#define BELAY_KERNELS_MAP_FORMULA_H_

#include <stdbool.h>
#include <stdint.h>

#include "base/isa.h"
#include "belay/dtype.h"

#define BELAY_FORMULA_MAX_ARITY 8

typedef enum belay_lane {
  BELAY_LANE_F32,
  BELAY_LANE_F64,
  BELAY_LANE_I64,
  BELAY_LANE_C128,
  // Shortcuts, which give what BELAY_LANE_I64 gives without widening the operands.
  BELAY_LANE_I32,
  BELAY_LANE_BOOL,
  BELAY_LANE_COUNT
} belay_lane;

// The lane that defines a result of type `dtype`. It is never a shortcut.
belay_lane belay_lane_of(aclDataType dtype);

// The type of a lane's elements.
aclDataType belay_lane_dtype(belay_lane lane);

// Computes `count` dense results. Input k is dense too, unless bit k of `uniform` is set: then it
// is one value. `out` may be one of the dense inputs.
//
// With one of these two in `uniform`, which only the float32 lane's loops for vector instruction
// sets take, the results and the dense inputs have that type. Single values stay float32.
enum { BELAY_LOOP_FLOAT16 = 1 << 16, BELAY_LOOP_BF16 = 1 << 17 };
typedef void belay_formula_loop(int64_t count, void *out, const void *const *inputs,
                                uint32_t uniform);

typedef struct belay_formula {
  const char *name;
  int arity;
  bool wraps;                            // it is a BELAY_WRAPPING_FORMULA
  const char *parameters;                // "(T x)"
  const char *bodies[BELAY_LANE_COUNT];  // null for a lane that it lacks, and for the shortcuts
  belay_formula_loop *loops[BELAY_LANE_COUNT][BELAY_ISA_COUNT];
} belay_formula;

// The fastest loop for this machine. Null for a shortcut that the formula lacks; on another lane
// it must have a body.
static inline belay_formula_loop *belay_formula_loop_for(const belay_formula *formula,
                                                         belay_lane lane) {
  belay_formula_loop *vector = formula->loops[lane][belay_isa_current()];
  return vector ? vector : formula->loops[lane][BELAY_ISA_SCALAR];
}

#define BELAY_FORMULA(name, arity, parameters, bodies) \
  extern const belay_formula belay_formula_##name;

// A row that uses only C's operators, m_fma and m_fused, so that the low bits of an integer result
// follow from the low bits of its operands. It also gets vectors of double, int64 and int32.
#define BELAY_WRAPPING_FORMULA BELAY_FORMULA

// A row that uses only the words of lanes/vector.inc, and that gives the low bits of its int64
// result on int32 too, if its operands fit. It also gets vectors of int64 and int32.
#define BELAY_ORDER_FORMULA BELAY_FORMULA

// One of those that uses only comparisons and m_number, and gives 0 or 1. It gets vectors of bool
// too.
#define BELAY_TRUTH_FORMULA BELAY_FORMULA

#endif  // BELAY_KERNELS_MAP_FORMULA_H_
