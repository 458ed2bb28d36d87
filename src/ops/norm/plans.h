// The plans of the normalization operators. Statistics, in or out, may have any shape with the
// right number of elements.
#ifndef BELAY_OPS_NORM_PLANS_H_
#define BELAY_OPS_NORM_PLANS_H_

#include "ops/norm/steps.h"

// The arguments of a norm. Which must be present depends on the plan.
typedef struct belay_norm {
  const belay_tensor *x;
  const belay_tensor *gamma;
  const belay_tensor *beta;
  double epsilon;
  const belay_tensor *y;  // the output; in a backward plan, its gradient
  const belay_tensor *mean;
  const belay_tensor *rstd;

  const belay_tensor *residual;  // layer norm and RMS norm: added to x, giving `sum`
  const belay_tensor *sum;

  const belay_tensor *swish;  // group norm: the result y becomes y * sigmoid(swish * y)

  const belay_tensor *running_mean;  // batch norm
  const belay_tensor *running_variance;
  const belay_tensor *momentum;
} belay_norm;

// Over the last dimensions: those in `shape`, or for RMS norm those of gamma.
belay_status belay_plan_layer_norm(belay_executor *ex, belay_norm norm, belay_ints shape);
belay_status belay_plan_layer_norm_backward(belay_executor *ex, belay_norm norm, belay_ints shape,
                                            belay_bools mask, belay_norm_gradients gradients);
belay_status belay_plan_rms_norm(belay_executor *ex, belay_norm norm);
belay_status belay_plan_rms_norm_backward(belay_executor *ex, belay_norm norm,
                                          belay_norm_gradients gradients);

// Layer norm over the dimensions of gamma. The input of the backward plan is x + residual.
belay_status belay_plan_added_layer_norm(belay_executor *ex, belay_norm norm);
belay_status belay_plan_added_layer_norm_backward(belay_executor *ex, belay_norm norm,
                                                  belay_norm_gradients gradients);

// Checks the arguments against the normalized dimensions `tail`, which the argument `name` gives,
// and merges those into one in each input but `y`.
belay_status belay_norm_merge_tail(belay_executor *ex, belay_norm *norm, const belay_shape *tail,
                                   const char *name);

// Normalizes the last dimension of `norm.x`, giving `y`, `mean`, `rstd` and `sum` as new tensors.
// The first has the type of `norm.y`, and is absent if that is.
belay_norm belay_normalize_rows(belay_executor *ex, belay_norm norm, bool centered);

typedef struct belay_norm_groups {
  int64_t batch, channels, plane, groups;
} belay_norm_groups;

belay_status belay_plan_group_norm(belay_executor *ex, belay_norm norm, belay_norm_groups sizes);
belay_status belay_plan_group_norm_backward(belay_executor *ex, belay_norm norm,
                                            belay_norm_groups sizes, belay_bools mask,
                                            belay_norm_gradients gradients);

// The sizes for `groups` groups of dimension 1 of `x`, which lies as `layout` says.
belay_status belay_norm_groups_of(const belay_tensor *x, int64_t groups, const char *layout,
                                  belay_norm_groups *out_sizes);

// Over each channel of each sample, which `layout` puts in dimension 1 or last.
belay_status belay_plan_instance_norm(belay_executor *ex, belay_norm norm, const char *layout,
                                      const belay_tensor *variance);

// Over all but dimension 1. Without `norm.y`, this only finds the statistics.
belay_status belay_plan_batch_norm(belay_executor *ex, belay_norm norm, bool training);
belay_status belay_plan_batch_norm_backward(belay_executor *ex, belay_norm norm, bool training,
                                            belay_bools mask, belay_norm_gradients gradients);

// The parts of a batch norm whose batch is split into shards.
belay_status belay_plan_batch_norm_sums(belay_executor *ex, const belay_tensor *x,
                                        const belay_tensor *sum, const belay_tensor *square_sum);
belay_status belay_plan_batch_norm_gather(belay_executor *ex, belay_norm norm,
                                          belay_norm_statistics shards, const belay_tensor *counts);
belay_status belay_plan_batch_norm_gather_sums(belay_executor *ex, belay_norm norm,
                                               belay_norm_sums shards, const belay_tensor *counts);
belay_status belay_plan_batch_norm_apply(belay_executor *ex, belay_norm norm);
belay_status belay_plan_batch_norm_backward_sums(belay_executor *ex, belay_norm norm,
                                                 belay_norm_sums outputs,
                                                 belay_norm_gradients gradients);
belay_status belay_plan_batch_norm_backward_apply(belay_executor *ex, belay_norm norm,
                                                  belay_norm_sums sums, const belay_tensor *counts,
                                                  const belay_tensor *dx);

#endif  // BELAY_OPS_NORM_PLANS_H_
