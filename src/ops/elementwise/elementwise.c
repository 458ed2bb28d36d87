#include "ops/elementwise/elementwise.h"

#include <math.h>

#include "belay/expect.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/bitwise.h"
#include "kernels/formulas/complex_parts.h"
#include "kernels/formulas/logic.h"
#include "kernels/formulas/rounding.h"
#include "kernels/formulas/transcendental.h"

static bool is_complex(aclDataType dtype) { return belay_dtype_in(dtype, BELAY_COMPLEXES); }
static bool is_half(aclDataType dtype) { return belay_dtype_in(dtype, BELAY_HALVES); }
static bool is_inexact(aclDataType dtype) {
  return belay_dtype_in(dtype, BELAY_FLOATS | BELAY_COMPLEXES);
}

aclDataType belay_part_dtype(aclDataType dtype) {
  return dtype == ACL_COMPLEX64 ? ACL_FLOAT : dtype == ACL_COMPLEX128 ? ACL_DOUBLE : dtype;
}

static bool has_integer_tensor(belay_tensors operands) {
  for (int64_t i = 0; i < operands.count; ++i)
    if (operands.items[i]->shape.rank > 0 && !is_inexact(operands.items[i]->dtype)) return true;
  return false;
}

// The type in which a formula is applied to `operands`, whose common type is `common`.
static aclDataType working_dtype(belay_tensors operands, aclDataType common, uint32_t promotion,
                                 aclDataType out_dtype) {
  if (promotion & BELAY_TO_COMPLEX) return belay_dtype_promote(common, ACL_COMPLEX64);
  if (promotion & BELAY_TO_FLOAT && !is_inexact(common)) return ACL_FLOAT;
  // llama.cpp dequantizes by multiplying int8 by float16 into float32, and needs every digit.
  const bool dequantizes = is_half(common) && (out_dtype == ACL_FLOAT || out_dtype == ACL_DOUBLE) &&
                           !(promotion & BELAY_ROUNDS_SCALARS) && has_integer_tensor(operands);
  return dequantizes ? ACL_FLOAT : common;
}

// A map converts straight to the wider type in which it computes, so an operand that `dtype` cannot
// hold exactly is rounded or wrapped first.
static const belay_tensor *as_operand(belay_executor *ex, const belay_tensor *x, aclDataType dtype,
                                      uint32_t promotion) {
  if (belay_dtype_compute(dtype) == dtype) return x;
  const bool is_exact = is_half(dtype) ? x->shape.rank == 0 && !(promotion & BELAY_ROUNDS_SCALARS)
                                       : belay_dtype_promote(x->dtype, dtype) == dtype;
  return is_exact ? x : belay_cast(ex, x, dtype);
}

static belay_status expect_real_for(const belay_tensor *x, aclDataType dtype) {
  return is_complex(dtype) ? BELAY_OK : belay_expect_dtype(x, BELAY_CONVERTIBLE & ~BELAY_COMPLEXES);
}

belay_status belay_plan_map_list(belay_executor *ex, const belay_formula *formula,
                                 uint32_t promotion, const belay_tensor *out, int64_t operand_count,
                                 belay_tensors inputs) {
  BELAY_TRY(belay_executor_status(ex));
  aclDataType dtype;
  const belay_tensors operands = {inputs.items, operand_count, NULL};
  BELAY_TRY(belay_result_dtype(operands, &dtype));
  dtype = working_dtype(operands, dtype, promotion, out->dtype);
  const aclDataType result_dtype = promotion & BELAY_GIVES_REAL ? belay_part_dtype(dtype) : dtype;
  if (!(promotion & BELAY_GIVES_BOOL)) BELAY_TRY(belay_expect_can_hold(out, result_dtype));

  const belay_tensor *converted[BELAY_FORMULA_MAX_ARITY];
  for (int64_t i = 0; i < inputs.count; ++i) {
    const belay_tensor *x = inputs.items[i];
    BELAY_TRY(expect_real_for(x, dtype));
    // Beside bool, a parameter counts only as true or false: 1 + -1 * 1 would cancel.
    converted[i] = i < operand_count || dtype == ACL_BOOL ? as_operand(ex, x, dtype, promotion) : x;
  }
  const belay_tensors arguments = {converted, inputs.count, NULL};
  return belay_assign(ex, out, belay_map_list(ex, formula, dtype, arguments));
}

const belay_tensor *belay_scalar_constant(belay_executor *ex, const belay_scalar *scalar) {
  belay_tensor *constant = belay_host_tensor(ex, scalar->dtype, BELAY_RANK_0, scalar->bits);
  if (constant) constant->flags |= BELAY_TENSOR_SCALAR;
  return constant;
}

const belay_tensor *belay_only_element(belay_executor *ex, const belay_tensor *x) {
  const belay_status status = belay_expect_numel(x, 1);
  if (status != BELAY_OK) return belay_executor_fail(ex, status);
  return x && x->shape.rank == 0 ? x : belay_reshape(ex, x, BELAY_RANK_0);
}

const belay_tensor *belay_per_channel(belay_executor *ex, const belay_tensor *values,
                                      const belay_tensor *x, int64_t axis) {
  if (!values) return NULL;
  if (belay_tensor_numel(values) == 1 || axis >= x->shape.rank || x->shape.rank == 0)
    return belay_only_element(ex, values);
  belay_status status = belay_wrap_dim("axis", x, &axis);
  if (status == BELAY_OK) status = belay_expect_numel(values, x->shape.dims[axis]);
  if (status != BELAY_OK) return belay_executor_fail(ex, status);
  belay_shape shape = {.rank = x->shape.rank - axis, .dims = {x->shape.dims[axis]}};
  for (int64_t d = 1; d < shape.rank; ++d) shape.dims[d] = 1;
  return belay_reshape(ex, values, &shape);
}

belay_status belay_plan_where(belay_executor *ex, const belay_tensor *condition,
                              const belay_tensor *a, const belay_tensor *b,
                              const belay_tensor *out) {
  aclDataType dtype;
  BELAY_TRY(belay_result_dtype(BELAY_TENSORS(a, b), &dtype));
  BELAY_TRY(belay_expect_can_hold(out, dtype));
  return belay_assign(ex, out, belay_map(ex, &belay_formula_where, dtype, condition, a, b));
}

belay_status belay_plan_masked_fill(belay_executor *ex, const belay_tensor *self,
                                    const belay_tensor *mask, const belay_tensor *value) {
  BELAY_TRY(expect_real_for(value, self->dtype));
  value = belay_cast(ex, belay_only_element(ex, value), self->dtype);
  return belay_assign(ex, self,
                      belay_map(ex, &belay_formula_where, self->dtype, mask, value, self));
}

belay_status belay_plan_bitwise(belay_executor *ex, const belay_formula *for_integers,
                                const belay_formula *for_bool, const belay_tensor *out,
                                belay_tensors operands) {
  aclDataType dtype;
  BELAY_TRY(belay_result_dtype(operands, &dtype));
  if (dtype == ACL_BOOL)
    return belay_plan_map_list(ex, for_bool, BELAY_GIVES_BOOL, out, operands.count, operands);
  return belay_plan_map_list(ex, for_integers, BELAY_SAME_TYPE, out, operands.count, operands);
}

// Maps uint64 onto int64, which is what formulas compare, in the same order.
static const belay_tensor *in_signed_order(belay_executor *ex, const belay_tensor *x) {
  return belay_map(ex, &belay_formula_bitwise_xor, ACL_INT64, belay_cast(ex, x, ACL_UINT64),
                   belay_integer(ex, INT64_MIN));
}

belay_status belay_plan_order(belay_executor *ex, const belay_formula *comparison,
                              const belay_tensor *a, const belay_tensor *b,
                              const belay_tensor *out) {
  aclDataType dtype;
  BELAY_TRY(belay_result_dtype(BELAY_TENSORS(a, b), &dtype));
  if (dtype == ACL_UINT64) {
    a = in_signed_order(ex, a);
    b = in_signed_order(ex, b);
  }
  return belay_plan_map_list(ex, comparison, BELAY_PREDICATE, out, 2, BELAY_TENSORS(a, b));
}

belay_status belay_plan_is_close(belay_executor *ex, const belay_tensor *a, const belay_tensor *b,
                                 belay_closeness closeness, const belay_tensor *out) {
  aclDataType dtype;
  BELAY_TRY(belay_result_dtype(BELAY_TENSORS(a, b), &dtype));
  const belay_tensors inputs =
      BELAY_TENSORS(a, b, closeness.relative, closeness.absolute, closeness.equal_nan);
  if (is_inexact(dtype))
    return belay_plan_map_list(ex, &belay_formula_is_close, BELAY_GIVES_BOOL, out, 2, inputs);
  // As in PyTorch, integers are measured in float32, unless both tolerances are zero.
  const belay_tensor *has_tolerance =
      belay_map(ex, &belay_formula_logical_or, ACL_DOUBLE, closeness.relative, closeness.absolute);
  return belay_assign(ex, out,
                      belay_map(ex, &belay_formula_where, ACL_FLOAT, has_tolerance,
                                belay_map_list(ex, &belay_formula_is_close, ACL_FLOAT, inputs),
                                belay_map(ex, &belay_formula_eq, ACL_INT64, a, b)));
}

belay_status belay_plan_divide(belay_executor *ex, const belay_tensor *a, const belay_tensor *b,
                               int64_t mode, const belay_tensor *out) {
  BELAY_TRY(belay_expect_range("mode", mode, 0, 2));
  if (mode == 0) return belay_plan_map(ex, div, BELAY_TO_FLOAT, out, 2, a, b);
  if (mode == 1) return belay_plan_map(ex, div_trunc, BELAY_SAME_TYPE, out, 2, a, b);
  return belay_plan_map(ex, div_floor, BELAY_SAME_TYPE, out, 2, a, b);
}

belay_status belay_plan_polar(belay_executor *ex, const belay_tensor *radius,
                              const belay_tensor *angle, const belay_tensor *out) {
  if (radius->dtype != ACL_FLOAT || angle->dtype != ACL_FLOAT || out->dtype != ACL_COMPLEX64)
    return belay_plan_map(ex, polar, BELAY_TO_COMPLEX, out, 2, radius, angle);
  // Part by part, since only float32 has vectors.
  const belay_tensor *parts[2];
  for (int k = 0; k < 2; ++k)
    parts[k] =
        belay_map(ex, &belay_formula_mul, ACL_FLOAT, radius,
                  belay_map(ex, k ? &belay_formula_sin : &belay_formula_cos, ACL_FLOAT, angle));
  return belay_plan_map(ex, from_parts, BELAY_TO_COMPLEX, out, 2, parts[0], parts[1]);
}

belay_status belay_plan_power(belay_executor *ex, const belay_tensor *base,
                              const belay_scalar *exponent, const belay_tensor *out) {
  static const struct {
    double exponent;
    const belay_formula *formula;
  } shortcuts[] = {
      {2, &belay_formula_square},      {3, &belay_formula_cube},
      {0.5, &belay_formula_sqrt},      {-0.5, &belay_formula_rsqrt},
      {-1, &belay_formula_reciprocal}, {-2, &belay_formula_inverse_square},
  };
  const belay_tensor *constant = belay_scalar_constant(ex, exponent);
  BELAY_TRY(belay_executor_status(ex));
  aclDataType dtype;
  BELAY_TRY(belay_result_dtype(BELAY_TENSORS(base, constant), &dtype));
  const double value = belay_scalar_to_f64(exponent);
  if (value < 0 && !is_inexact(dtype))
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "exponent is %g, but a power of integers needs one of at least 0", value);
  for (size_t i = 0; i < BELAY_COUNT_OF(shortcuts) && !is_complex(exponent->dtype); ++i) {
    if (value != shortcuts[i].exponent) continue;
    const belay_tensor *promoted = belay_cast(ex, base, dtype);
    return belay_plan_map_list(ex, shortcuts[i].formula, BELAY_SAME_TYPE, out, 1,
                               BELAY_TENSORS(promoted));
  }
  return belay_plan_map(ex, pow, BELAY_SAME_TYPE, out, 2, base, constant);
}

belay_status belay_plan_clamp(belay_executor *ex, const belay_tensor *x, const belay_tensor *low,
                              const belay_tensor *high, const belay_tensor *out) {
  if (low && high) return belay_plan_map(ex, clamp, BELAY_SAME_TYPE, out, 3, x, low, high);
  if (low) return belay_plan_map(ex, maximum, BELAY_SAME_TYPE, out, 2, x, low);
  if (high) return belay_plan_map(ex, minimum, BELAY_SAME_TYPE, out, 2, x, high);
  return belay_fail(BELAY_NULL_ARGUMENT, "min and max are both null, but one of them is needed");
}

belay_status belay_plan_round_decimals(belay_executor *ex, const belay_tensor *x, int64_t decimals,
                                       const belay_tensor *out) {
  BELAY_TRY(belay_expect_can_hold(out, x->dtype));
  enum { INT64_DIGITS = 18 };
  if (!is_inexact(x->dtype) && decimals >= 0) return belay_assign(ex, out, x);
  if (!is_inexact(x->dtype) && decimals < -INT64_DIGITS)
    return belay_assign(ex, out, belay_broadcast(ex, belay_integer(ex, 0), &x->shape));
  const double power = pow(10, fabs((double)decimals));
  return belay_assign(ex, out,
                      belay_map(ex, &belay_formula_round_scaled, x->dtype, x,
                                belay_real(ex, decimals < 0 ? 1 : power),
                                belay_real(ex, decimals < 0 ? power : 1)));
}

static const belay_tensor *without_nan(belay_executor *ex, const belay_tensor *x, aclDataType dtype,
                                       const belay_tensor *const with[3]) {
  return belay_map(ex, &belay_formula_nan_to_num, dtype, x, with[0], with[1], with[2]);
}

belay_status belay_plan_nan_to_num(belay_executor *ex, const belay_tensor *x,
                                   const belay_tensor *const replacements[3],
                                   const belay_tensor *out) {
  BELAY_TRY(belay_expect_can_hold(out, x->dtype));
  const aclDataType part = belay_part_dtype(x->dtype);
  const belay_tensor *real = without_nan(ex, x, part, replacements);
  if (!is_complex(x->dtype)) return belay_assign(ex, out, real);
  const belay_tensor *imaginary = without_nan(
      ex, belay_map(ex, &belay_formula_imaginary_part, x->dtype, x), part, replacements);
  return belay_assign(ex, out, belay_map(ex, &belay_formula_from_parts, x->dtype, real, imaginary));
}
