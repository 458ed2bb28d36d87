#include "ops/optimizer/optimizer.h"

#include "belay/expect.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/optimizer.h"
#include "ops/foreach/foreach.h"

static const belay_tensor *direction(belay_executor *ex, bool maximizes) {
  return belay_integer(ex, maximizes ? -1 : 1);
}

static const belay_tensor *next_mean(belay_executor *ex, const belay_adamw *adamw,
                                     aclDataType dtype, const belay_tensor *gradient) {
  return belay_map(ex, &belay_formula_adam_mean, dtype, adamw->mean, gradient, adamw->beta1,
                   direction(ex, adamw->maximizes));
}

static const belay_tensor *next_square(belay_executor *ex, const belay_adamw *adamw,
                                       aclDataType dtype, const belay_tensor *gradient) {
  return belay_map(ex, &belay_formula_adam_square, dtype, adamw->square, gradient, adamw->beta2);
}

// The running mean of squares that scales the step.
static const belay_tensor *next_divisor(belay_executor *ex, const belay_adamw *adamw,
                                        aclDataType dtype, const belay_tensor *gradient) {
  const belay_tensor *square = next_square(ex, adamw, dtype, gradient);
  if (!adamw->largest_square) return square;
  return belay_map(ex, &belay_formula_maximum, dtype, adamw->largest_square, square);
}

static belay_status advance_state(belay_executor *ex, const belay_adamw *adamw, aclDataType dtype,
                                  const belay_tensor *gradient) {
  if (adamw->largest_square && !adamw->keeps_largest)
    BELAY_TRY(belay_assign(ex, adamw->largest_square, next_divisor(ex, adamw, dtype, gradient)));
  BELAY_TRY(belay_assign(ex, adamw->mean, next_mean(ex, adamw, dtype, gradient)));
  return belay_assign(ex, adamw->square, next_square(ex, adamw, dtype, gradient));
}

// One over 1 - beta^t, for the step t that is being taken.
static const belay_tensor *correction(belay_executor *ex, const belay_adamw *adamw,
                                      const belay_tensor *beta, const belay_tensor *power) {
  if (adamw->step)
    return belay_map(ex, &belay_formula_adam_correction, ACL_DOUBLE, beta,
                     belay_only_element(ex, adamw->step));
  power = belay_only_element(ex, power);
  if (!adamw->is_classic) power = belay_map(ex, &belay_formula_mul, ACL_DOUBLE, power, beta);
  return belay_map(ex, &belay_formula_adam_correction, ACL_DOUBLE, power, belay_integer(ex, 0));
}

belay_status belay_plan_adamw(belay_executor *ex, const belay_adamw *adamw,
                              const belay_tensor *weight, const belay_tensor *gradient) {
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_expect_shape(adamw->mean, &weight->shape));
  BELAY_TRY(belay_expect_shape(adamw->square, &weight->shape));
  BELAY_TRY(belay_expect_shape(adamw->largest_square, &weight->shape));
  BELAY_TRY(belay_expect_shape(gradient, &weight->shape));
  const belay_tensor *mean_correction = correction(ex, adamw, adamw->beta1, adamw->beta1_power);
  const belay_tensor *root_correction = belay_map(
      ex, &belay_formula_sqrt, ACL_DOUBLE, correction(ex, adamw, adamw->beta2, adamw->beta2_power));
  if (adamw->is_classic) {
    mean_correction =
        belay_map(ex, &belay_formula_div, ACL_DOUBLE, mean_correction, root_correction);
    root_correction = belay_integer(ex, 1);
  }

  // The weight needs the running means before they are rounded. If the state holds them whole it
  // goes first. Otherwise it goes last, since computing them twice is cheaper than storing them.
  const aclDataType wide = belay_dtype_compute(weight->dtype);
  const belay_tensor *mean = adamw->mean;
  const belay_tensor *divisor = adamw->largest_square ? adamw->largest_square : adamw->square;
  const bool holds_whole = mean->dtype == wide && divisor->dtype == wide &&
                           adamw->square->dtype == wide &&
                           !(adamw->largest_square && adamw->keeps_largest);
  if (holds_whole) {
    BELAY_TRY(advance_state(ex, adamw, wide, gradient));
  } else {
    mean = next_mean(ex, adamw, wide, gradient);
    divisor = next_divisor(ex, adamw, wide, gradient);
  }
  if (adamw->looks_ahead)
    mean = belay_map(ex, &belay_formula_adam_mean, wide, mean, gradient, adamw->beta1,
                     direction(ex, adamw->maximizes));
  BELAY_TRY(belay_assign(
      ex, weight,
      belay_map(ex, &belay_formula_adamw_step, wide, weight, mean, divisor, adamw->rate,
                adamw->decay, adamw->eps, mean_correction, root_correction)));
  return holds_whole ? BELAY_OK : advance_state(ex, adamw, wide, gradient);
}

static const belay_tensor *decayed(belay_executor *ex, const belay_sgd *sgd,
                                   const belay_tensor *weight, const belay_tensor *gradient) {
  return belay_map(ex, &belay_formula_sgd_gradient, belay_dtype_compute(weight->dtype), gradient,
                   weight, sgd->decay, direction(ex, sgd->maximizes));
}

static belay_status plan_sgd_member(belay_executor *ex, const belay_sgd *sgd,
                                    const belay_tensor *weight, const belay_tensor *gradient,
                                    const belay_tensor *buffer) {
  BELAY_TRY(belay_expect_shape(gradient, &weight->shape));
  BELAY_TRY(belay_expect_shape(buffer, &weight->shape));
  if (sgd->gradient_scale)
    BELAY_TRY(belay_plan_map(ex, div, BELAY_SAME_TYPE, gradient, 1, gradient,
                             belay_only_element(ex, sgd->gradient_scale)));

  const aclDataType wide = belay_dtype_compute(weight->dtype);
  const belay_tensor *step = decayed(ex, sgd, weight, gradient);
  if (buffer) {
    if (!sgd->is_first_step)
      step = belay_map(ex, &belay_formula_sgd_momentum, wide, buffer, step, sgd->momentum,
                       sgd->dampening);
    BELAY_TRY(belay_assign(ex, buffer, step));
    step = sgd->nesterov ? belay_map(ex, &belay_formula_add_scaled, wide,
                                     decayed(ex, sgd, weight, gradient), buffer, sgd->momentum)
                         : buffer;
  }
  return belay_assign(ex, weight,
                      belay_map(ex, &belay_formula_sub_scaled, wide, weight, step, sgd->rate));
}

belay_status belay_plan_sgd(belay_executor *ex, const belay_sgd *sgd, belay_tensors weights,
                            belay_tensors gradients) {
  const bool has_momentum = sgd->buffers.count > 0;
  BELAY_TRY(belay_expect_same_length(gradients, weights));
  if (has_momentum) BELAY_TRY(belay_expect_same_length(sgd->buffers, weights));
  for (int64_t i = 0; i < weights.count; ++i)
    BELAY_TRY(plan_sgd_member(ex, sgd, weights.items[i], gradients.items[i],
                              has_momentum ? sgd->buffers.items[i] : NULL));
  return BELAY_OK;
}
