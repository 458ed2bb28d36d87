// Fused optimizer steps, with the meanings of torch.optim. Hyperparameters are rank-0 tensors, so a
// schedule of learning rates reuses one plan.
#ifndef BELAY_OPS_OPTIMIZER_OPTIMIZER_H_
#define BELAY_OPS_OPTIMIZER_OPTIMIZER_H_

#include "belay/compose.h"

typedef struct belay_adamw {
  const belay_tensor *mean;
  const belay_tensor *square;
  const belay_tensor *largest_square;  // only for AMSGrad
  const belay_tensor *step;            // the number already taken
  const belay_tensor *rate, *beta1, *beta2, *decay, *eps;
  bool maximizes;

  // Without `step`: the betas to the power of the steps already taken.
  const belay_tensor *beta1_power, *beta2_power;
  bool keeps_largest;  // `largest_square` is only read
  bool is_classic;     // the powers include this step, and `eps` is added to the uncorrected root
  bool looks_ahead;    // Nesterov's momentum
} belay_adamw;

belay_status belay_plan_adamw(belay_executor *ex, const belay_adamw *adamw,
                              const belay_tensor *weight, const belay_tensor *gradient);

typedef struct belay_sgd {
  belay_tensors buffers;               // absent or empty without momentum
  const belay_tensor *gradient_scale;  // optional: the gradients are divided by it, in place
  const belay_tensor *decay, *momentum, *rate, *dampening;
  bool nesterov, maximizes, is_first_step;
} belay_sgd;

belay_status belay_plan_sgd(belay_executor *ex, const belay_sgd *sgd, belay_tensors weights,
                            belay_tensors gradients);

#endif  // BELAY_OPS_OPTIMIZER_OPTIMIZER_H_
