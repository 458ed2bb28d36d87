// Short names for arithmetic in float32, for plans that spell out a long formula. Operands have any
// types and broadcast, and the rules are those of belay/compose.h.
#ifndef BELAY_OPS_SHORTHAND_H_
#define BELAY_OPS_SHORTHAND_H_

#include "kernels/formulas/arithmetic.h"
#include "ops/reduce/reduce.h"

// A formula by its bare name, as in belay_f32(ex, mul, a, b).
#define belay_f32(ex, formula, ...) \
  belay_map((ex), &belay_formula_##formula, ACL_FLOAT, __VA_ARGS__)

// The sum over `dims`, which are dropped.
static inline const belay_tensor *belay_f32_sum(belay_executor *ex, const belay_tensor *x,
                                                uint32_t dims) {
  return belay_reduce_sum(ex, x, dims, false, ACL_FLOAT);
}

#endif  // BELAY_OPS_SHORTHAND_H_
