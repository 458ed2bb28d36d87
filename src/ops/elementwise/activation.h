// Activations that need more than one formula: gated units, and those with a slope per channel.
#ifndef BELAY_OPS_ELEMENTWISE_ACTIVATION_H_
#define BELAY_OPS_ELEMENTWISE_ACTIVATION_H_

#include "belay/compose.h"

// A function, and the formula that takes a gradient and the function's input.
typedef struct belay_activation {
  const belay_formula *forward;
  const belay_formula *backward;
} belay_activation;

extern const belay_activation belay_activation_sigmoid, belay_activation_silu;

// The form of GELU that the argument `approximate` names: 0 or "none", and 1 or "tanh".
belay_status belay_gelu_numbered(int64_t approximate, const belay_activation **out_activation);
belay_status belay_gelu_named(const char *approximate, const belay_activation **out_activation);

// A gradient from an activation's result needs the sign of its input, which a negative `slope`
// hides.
belay_status belay_expect_sign_kept(const char *name, const belay_scalar *slope);

// Makes `*dim` count from the start, and checks that `x` can be halved along it.
belay_status belay_expect_even_dim(const belay_tensor *x, int64_t *dim);

// A gated unit splits `x` in two along `dim`, and multiplies one half by the activation of the
// other.
typedef struct belay_gate {
  const belay_activation *activation;
  int64_t dim;
  bool activates_first;
} belay_gate;

// `activated` may be absent, and otherwise receives the activation alone.
belay_status belay_plan_gated(belay_executor *ex, belay_gate gate, const belay_tensor *x,
                              const belay_tensor *out, const belay_tensor *activated);
belay_status belay_plan_gated_backward(belay_executor *ex, belay_gate gate,
                                       const belay_tensor *gradient, const belay_tensor *x,
                                       const belay_tensor *out);

// `weight` has one slope, or one for each index of dimension 1.
belay_status belay_plan_prelu(belay_executor *ex, const belay_tensor *x, const belay_tensor *weight,
                              const belay_tensor *out);
belay_status belay_plan_prelu_backward(belay_executor *ex, const belay_tensor *gradient,
                                       const belay_tensor *x, const belay_tensor *weight,
                                       const belay_tensor *x_gradient,
                                       const belay_tensor *weight_gradient);

// The alpha, scale and input scale that make an Elu a Selu.
#define BELAY_SELU_CONSTANTS(ex) \
  belay_real(ex, 1.6732632423543772), belay_real(ex, 1.0507009873554805), belay_real(ex, 1)

#endif  // BELAY_OPS_ELEMENTWISE_ACTIVATION_H_
