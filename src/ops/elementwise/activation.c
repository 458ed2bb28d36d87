#include "ops/elementwise/activation.h"

#include <inttypes.h>
#include <string.h>

#include "belay/expect.h"
#include "kernels/formulas/activation.h"
#include "kernels/formulas/arithmetic.h"
#include "ops/elementwise/elementwise.h"
#include "ops/reduce/reduce.h"

const belay_activation belay_activation_sigmoid = {&belay_formula_sigmoid,
                                                   &belay_formula_sigmoid_input_backward};
const belay_activation belay_activation_silu = {&belay_formula_silu, &belay_formula_silu_backward};

belay_status belay_gelu_numbered(int64_t approximate, const belay_activation **out_activation) {
  static const belay_activation forms[] = {
      {&belay_formula_gelu, &belay_formula_gelu_backward},
      {&belay_formula_gelu_tanh, &belay_formula_gelu_tanh_backward},
  };
  BELAY_TRY(belay_expect_range("approximate", approximate, 0, 1));
  *out_activation = &forms[approximate];
  return BELAY_OK;
}

belay_status belay_gelu_named(const char *approximate, const belay_activation **out_activation) {
  const bool is_tanh = strcmp(approximate, "tanh") == 0;
  if (!is_tanh && strcmp(approximate, "none") != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "approximate is \"%.32s\", but must be \"none\" or \"tanh\"", approximate);
  return belay_gelu_numbered(is_tanh, out_activation);
}

belay_status belay_expect_sign_kept(const char *name, const belay_scalar *slope) {
  const double value = belay_scalar_to_f64(slope);
  if (!(value < 0)) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "%s is %g, but must be at least 0 for a gradient from the result, as after an "
                    "activation in place",
                    name, value);
}

belay_status belay_expect_even_dim(const belay_tensor *x, int64_t *dim) {
  BELAY_TRY(belay_expect_rank(x, 1, BELAY_MAX_RANK));
  BELAY_TRY(belay_wrap_dim("dim", x, dim));
  if (x->shape.dims[*dim] % 2 == 0) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "%s has size %" PRId64 " in dim %" PRId64 ", but it must be even",
                    belay_tensor_name(x), x->shape.dims[*dim], *dim);
}

typedef struct halves {
  const belay_tensor *gate;
  const belay_tensor *value;
} halves;

static belay_status split(belay_executor *ex, belay_gate gate, const belay_tensor *x,
                          halves *out_halves) {
  BELAY_TRY(belay_expect_even_dim(x, &gate.dim));
  const int64_t size = x->shape.dims[gate.dim];
  const belay_tensor *first = belay_slice(ex, x, gate.dim, 0, size / 2, 1);
  const belay_tensor *second = belay_slice(ex, x, gate.dim, size / 2, size / 2, 1);
  *out_halves = gate.activates_first ? (halves){first, second} : (halves){second, first};
  return belay_executor_status(ex);
}

belay_status belay_plan_gated(belay_executor *ex, belay_gate gate, const belay_tensor *x,
                              const belay_tensor *out, const belay_tensor *activated) {
  halves in;
  BELAY_TRY(split(ex, gate, x, &in));
  const aclDataType wide = belay_dtype_compute(x->dtype);
  const belay_formula *activate = gate.activation->forward;
  // Evaluating it for each output needs no temporary, and rounds the product only once.
  if (activated) BELAY_TRY(belay_assign(ex, activated, belay_map(ex, activate, wide, in.gate)));
  const belay_tensor *open = belay_map(ex, activate, wide, in.gate);
  return belay_assign(ex, out, belay_map(ex, &belay_formula_mul, wide, open, in.value));
}

belay_status belay_plan_gated_backward(belay_executor *ex, belay_gate gate,
                                       const belay_tensor *gradient, const belay_tensor *x,
                                       const belay_tensor *out) {
  halves in;
  halves to;
  BELAY_TRY(split(ex, gate, x, &in));
  BELAY_TRY(belay_expect_shape(gradient, &in.gate->shape));
  BELAY_TRY(belay_expect_shape(out, &x->shape));
  BELAY_TRY(split(ex, gate, out, &to));
  const aclDataType wide = belay_dtype_compute(belay_dtype_promote(x->dtype, gradient->dtype));
  const belay_tensor *open = belay_map(ex, gate.activation->forward, wide, in.gate);
  BELAY_TRY(belay_assign(ex, to.value, belay_map(ex, &belay_formula_mul, wide, gradient, open)));
  const belay_tensor *inner = belay_map(ex, &belay_formula_mul, wide, gradient, in.value);
  return belay_assign(ex, to.gate, belay_map(ex, gate.activation->backward, wide, inner, in.gate));
}

belay_status belay_plan_prelu(belay_executor *ex, const belay_tensor *x, const belay_tensor *weight,
                              const belay_tensor *out) {
  const belay_tensor *slope = belay_per_channel(ex, weight, x, 1);
  return belay_plan_map(ex, leaky_relu, BELAY_SAME_TYPE, out, 2, x, slope);
}

belay_status belay_plan_prelu_backward(belay_executor *ex, const belay_tensor *gradient,
                                       const belay_tensor *x, const belay_tensor *weight,
                                       const belay_tensor *x_gradient,
                                       const belay_tensor *weight_gradient) {
  BELAY_TRY(belay_expect_shape(gradient, &x->shape));
  const belay_tensor *slope = belay_per_channel(ex, weight, x, 1);
  BELAY_TRY(
      belay_plan_map(ex, leaky_relu_backward, BELAY_SAME_TYPE, x_gradient, 3, gradient, x, slope));
  const belay_tensor *terms = belay_map(ex, &belay_formula_prelu_slope_backward,
                                        belay_dtype_compute(x->dtype), gradient, x);
  return belay_assign(ex, weight_gradient,
                      belay_sum_to_shape(ex, terms, &slope->shape, weight_gradient->dtype));
}
