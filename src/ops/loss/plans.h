// The plans of the losses. A `weight` may be absent.
#ifndef BELAY_OPS_LOSS_PLANS_H_
#define BELAY_OPS_LOSS_PLANS_H_

#include "belay/compose.h"

// The values of the argument `reduction`.
enum { BELAY_LOSS_EACH, BELAY_LOSS_MEAN, BELAY_LOSS_SUM };

belay_status belay_expect_reduction(int64_t reduction);

// Stores `losses` in `out`, or their mean or sum.
belay_status belay_assign_losses(belay_executor *ex, const belay_tensor *losses, int64_t reduction,
                                 const belay_tensor *out);

// A loss that is a formula, or the formula of its slope, applied to broadcast operands.
typedef struct belay_pointwise_loss {
  const belay_formula *formula;
  int64_t reduction;
  const belay_tensor *self, *target;
  const belay_tensor *weight;
  const belay_tensor *parameter;  // the formula's third operand, if it has one
} belay_pointwise_loss;

// The members in order, from the formula to as many as are needed.
#define BELAY_LOSS(...) (&(const belay_pointwise_loss){.formula = __VA_ARGS__})

belay_status belay_plan_loss(belay_executor *ex, const belay_pointwise_loss *loss,
                             const belay_tensor *out);

// `out` has the broadcast shape, or that of an operand.
belay_status belay_plan_loss_backward(belay_executor *ex, const belay_pointwise_loss *slope,
                                      const belay_tensor *gradient, const belay_tensor *out);

// The parameter of the smooth L1 loss, checked.
const belay_tensor *belay_loss_beta(belay_executor *ex, float beta);

belay_status belay_plan_softmax_cross_entropy(belay_executor *ex, const belay_tensor *features,
                                              const belay_tensor *labels, const belay_tensor *loss,
                                              const belay_tensor *backprop);

typedef struct belay_nll {
  const belay_tensor *self, *target, *weight;
  int64_t reduction, ignored_class;
  bool is_2d;
} belay_nll;

belay_status belay_plan_nll(belay_executor *ex, belay_nll nll, const belay_tensor *out,
                            const belay_tensor *total_weight);
belay_status belay_plan_nll_backward(belay_executor *ex, belay_nll nll,
                                     const belay_tensor *gradient, const belay_tensor *total_weight,
                                     const belay_tensor *out);

belay_status belay_plan_multilabel_margin(belay_executor *ex, const belay_tensor *self,
                                          const belay_tensor *target, int64_t reduction,
                                          const belay_tensor *out, const belay_tensor *is_target);

typedef struct belay_ctc {
  const belay_tensor *log_probs, *targets;
  belay_ints input_lengths, target_lengths;
  int64_t blank;
  const belay_tensor *losses, *log_alpha;  // written by the loss, and read by its gradient
} belay_ctc;

belay_status belay_plan_ctc(belay_executor *ex, belay_ctc ctc);
belay_status belay_plan_ctc_backward(belay_executor *ex, belay_ctc ctc,
                                     const belay_tensor *gradient, bool zeroes_infinity,
                                     const belay_tensor *out);

#endif  // BELAY_OPS_LOSS_PLANS_H_
