// The driver of pointwise operators: PyTorch's broadcasting and promotion around one formula.
#ifndef BELAY_OPS_ELEMENTWISE_ELEMENTWISE_H_
#define BELAY_OPS_ELEMENTWISE_ELEMENTWISE_H_

#include "belay/compose.h"

// How the result's type follows from the operands' common type. Rules combine with |.
typedef enum belay_promotion {
  BELAY_SAME_TYPE = 0,
  BELAY_TO_FLOAT = 1 << 0,    // integers and bool become float32
  BELAY_TO_COMPLEX = 1 << 1,  // real types become complex
  BELAY_GIVES_REAL = 1 << 2,  // a complex result has no imaginary part
  BELAY_GIVES_BOOL = 1 << 3,  // the result is 0 or 1, which any type can hold

  // Beside halves, a scalar is rounded to their type. Otherwise it has the precision of float32.
  BELAY_ROUNDS_SCALARS = 1 << 4,

  BELAY_PREDICATE = BELAY_GIVES_BOOL | BELAY_ROUNDS_SCALARS,
} belay_promotion;

// Writes `formula` of `inputs` to `out`, which must have their broadcast shape and be able to hold
// the result. The first `operand_count` inputs decide the type. The others are parameters, such as
// a slope, which are converted to it. The result is rounded to that type on its way to a wider
// output, unless it comes from integers and halves together.
belay_status belay_plan_map_list(belay_executor *ex, const belay_formula *formula,
                                 uint32_t promotion, const belay_tensor *out, int64_t operand_count,
                                 belay_tensors inputs);

// The same for plans, with a formula's bare name.
#define belay_plan_map(ex, name, promotion, out, operand_count, ...)                    \
  belay_plan_map_list((ex), &belay_formula_##name, (promotion), (out), (operand_count), \
                      BELAY_TENSORS(__VA_ARGS__))

// The type of the parts of a complex type. Any other is its own.
aclDataType belay_part_dtype(aclDataType dtype);

// The value of a keyed scalar, as a rank-0 tensor that promotes like a scalar.
const belay_tensor *belay_scalar_constant(belay_executor *ex, const belay_scalar *scalar);

// The one element of `x`, as a rank-0 tensor.
const belay_tensor *belay_only_element(belay_executor *ex, const belay_tensor *x);

// `values` in a shape that broadcasts against `x`. It has one element, or else one for each index
// of dimension `axis`. Gives null for an absent one.
const belay_tensor *belay_per_channel(belay_executor *ex, const belay_tensor *values,
                                      const belay_tensor *x, int64_t axis);

// `a` where `condition` holds, else `b`. Only those two decide the type.
belay_status belay_plan_where(belay_executor *ex, const belay_tensor *condition,
                              const belay_tensor *a, const belay_tensor *b,
                              const belay_tensor *out);

belay_status belay_plan_masked_fill(belay_executor *ex, const belay_tensor *self,
                                    const belay_tensor *mask, const belay_tensor *value);

// A bool has only one bit, so it gets a logical formula.
belay_status belay_plan_bitwise(belay_executor *ex, const belay_formula *for_integers,
                                const belay_formula *for_bool, const belay_tensor *out,
                                belay_tensors operands);

// `comparison` is lt, le, gt or ge.
belay_status belay_plan_order(belay_executor *ex, const belay_formula *comparison,
                              const belay_tensor *a, const belay_tensor *b,
                              const belay_tensor *out);

typedef struct belay_closeness {
  const belay_tensor *relative, *absolute, *equal_nan;
} belay_closeness;

belay_status belay_plan_is_close(belay_executor *ex, const belay_tensor *a, const belay_tensor *b,
                                 belay_closeness closeness, const belay_tensor *out);

belay_status belay_plan_polar(belay_executor *ex, const belay_tensor *radius,
                              const belay_tensor *angle, const belay_tensor *out);

// `mode` is 0 for true division, 1 to round towards zero and 2 to round down.
belay_status belay_plan_divide(belay_executor *ex, const belay_tensor *a, const belay_tensor *b,
                               int64_t mode, const belay_tensor *out);

// Common exponents get formulas of their own.
belay_status belay_plan_power(belay_executor *ex, const belay_tensor *base,
                              const belay_scalar *exponent, const belay_tensor *out);

// Either bound may be absent.
belay_status belay_plan_clamp(belay_executor *ex, const belay_tensor *x, const belay_tensor *low,
                              const belay_tensor *high, const belay_tensor *out);

belay_status belay_plan_round_decimals(belay_executor *ex, const belay_tensor *x, int64_t decimals,
                                       const belay_tensor *out);

// `replacements` are those for NaN, infinity and minus infinity.
belay_status belay_plan_nan_to_num(belay_executor *ex, const belay_tensor *x,
                                   const belay_tensor *const replacements[3],
                                   const belay_tensor *out);

#endif  // BELAY_OPS_ELEMENTWISE_ELEMENTWISE_H_
