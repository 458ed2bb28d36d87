#include "belay/expect.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/normalization.h"
#include "kernels/norm/kernels.h"
#include "ops/norm/plans.h"
#include "ops/reduce/reduce.h"

#define ALL_BUT_CHANNELS (BELAY_ALL_DIMS & ~BELAY_DIM(1))

// The inputs of a batch norm, with everything per channel shaped to broadcast against `x`.
typedef struct batch {
  const belay_tensor *x;
  const belay_tensor *gamma;
  const belay_tensor *beta;
  belay_shape per_channel;
  belay_shape planes;  // [sample, channel, the rest]
  aclDataType wide;
  int64_t count;  // of the elements in a channel
} batch;

static belay_status batch_init(belay_executor *ex, belay_norm norm, batch *out_batch) {
  BELAY_TRY(belay_expect_rank(norm.x, 2, BELAY_MAX_RANK));
  BELAY_TRY(belay_expect_shape(norm.y, &norm.x->shape));
  const belay_shape *shape = &norm.x->shape;
  const belay_shape per_channel = belay_reduced_shape(norm.x, ALL_BUT_CHANNELS, true);
  *out_batch = (batch){.x = norm.x,
                       .gamma = belay_norm_view(ex, norm.gamma, &per_channel),
                       .beta = belay_norm_view(ex, norm.beta, &per_channel),
                       .per_channel = per_channel,
                       .planes = {3,
                                  {shape->dims[0], shape->dims[1],
                                   belay_dims_product(shape->dims + 2, shape->rank - 2)}},
                       .wide = belay_dtype_compute(norm.x->dtype),
                       .count = belay_reduced_count(norm.x, ALL_BUT_CHANNELS)};
  // Empty planes would still have a sum each.
  if (out_batch->count == 0) out_batch->planes.dims[0] = 0;
  return belay_executor_status(ex);
}

static const belay_tensor *rstd_of(belay_executor *ex, const batch *b, const belay_tensor *variance,
                                   double epsilon) {
  return belay_map(ex, &belay_formula_norm_rstd, b->wide, variance, belay_real(ex, epsilon));
}

// A channel's variance is the mean of its planes' variances plus the variance of their means, so
// one pass over memory finds it.
static const belay_tensor *channel_variance(belay_executor *ex, const batch *b,
                                            const belay_tensor **out_mean) {
  if (!belay_norm_rows_pay(b->x->dtype, b->planes.dims[2]))
    return belay_reduce_variance(ex, b->x, 0, ALL_BUT_CHANNELS, true, b->wide, out_mean);
  const belay_shape *per_plane = BELAY_SHAPE(b->planes.dims[0], b->planes.dims[1], 1);
  const belay_tensor *means = belay_temporary(ex, ACL_FLOAT, per_plane);
  const belay_tensor *remainders = belay_temporary(ex, ACL_FLOAT, per_plane);
  const belay_tensor *variances = belay_temporary(ex, ACL_FLOAT, per_plane);
  if (belay_record(ex, &belay_kernel_moments,
                   .inputs = BELAY_TENSORS(belay_reshape(ex, b->x, &b->planes)),
                   .outputs = BELAY_TENSORS(means, remainders, variances)) != BELAY_OK)
    return NULL;
  const belay_tensor *within = belay_reduce_mean(ex, variances, BELAY_DIM(0), true, ACL_FLOAT);
  // Far from zero, float32 means are too coarse for their differences.
  means = belay_map(ex, &belay_formula_add, ACL_DOUBLE, means, remainders);
  const belay_tensor *between =
      belay_reduce_variance(ex, means, 0, BELAY_DIM(0), true, ACL_DOUBLE, out_mean);
  *out_mean = belay_reshape(ex, belay_cast(ex, *out_mean, ACL_FLOAT), &b->per_channel);
  return belay_reshape(ex, belay_map(ex, &belay_formula_add, ACL_FLOAT, within, between),
                       &b->per_channel);
}

// The running statistics, or the saved ones.
static belay_status given_statistics(belay_executor *ex, const batch *b, belay_norm norm,
                                     bool running, belay_norm_statistics *out_statistics) {
  const belay_tensor *mean = running ? norm.running_mean : norm.mean;
  const belay_tensor *spread = running ? norm.running_variance : norm.rstd;
  if (!mean || !spread)
    return belay_fail(BELAY_NULL_ARGUMENT, "%s is null, but is needed when training is %s",
                      running ? "runningMean or runningVar" : "saveMean or saveInvstd",
                      running ? "false" : "true");
  spread = belay_norm_view(ex, spread, &b->per_channel);
  *out_statistics =
      (belay_norm_statistics){belay_norm_view(ex, mean, &b->per_channel),
                              running ? rstd_of(ex, b, spread, norm.epsilon) : spread};
  return belay_executor_status(ex);
}

static belay_status update(belay_executor *ex, const batch *b, const belay_tensor *running,
                           const belay_tensor *found, const belay_tensor *momentum) {
  if (!running) return BELAY_OK;
  BELAY_TRY(belay_expect_numel(running, belay_tensor_dim(b->x, 1)));
  return belay_assign(ex, running,
                      belay_map(ex, &belay_formula_norm_running, b->wide, running,
                                belay_reshape(ex, found, &running->shape), momentum));
}

// Moves the running statistics towards those of `count` elements, with Bessel's correction.
static belay_status update_running(belay_executor *ex, const batch *b, belay_norm norm,
                                   const belay_tensor *mean, const belay_tensor *variance,
                                   const belay_tensor *count) {
  BELAY_TRY(update(ex, b, norm.running_mean, mean, norm.momentum));
  if (!norm.running_variance) return BELAY_OK;
  const belay_tensor *correction =
      belay_map(ex, &belay_formula_div, b->wide, count,
                belay_map(ex, &belay_formula_sub, b->wide, count, belay_real(ex, 1)));
  return update(ex, b, norm.running_variance,
                belay_map(ex, &belay_formula_mul, b->wide, variance, correction), norm.momentum);
}

static belay_status save(belay_executor *ex, belay_norm norm, belay_norm_statistics statistics) {
  BELAY_TRY(belay_norm_assign(ex, norm.mean, statistics.mean));
  return belay_norm_assign(ex, norm.rstd, statistics.rstd);
}

static belay_status apply(belay_executor *ex, const batch *b, belay_norm_statistics statistics,
                          const belay_tensor *y) {
  if (!y) return BELAY_OK;
  return belay_assign(ex, y, belay_norm_apply(ex, b->x, statistics, b->gamma, b->beta, y->dtype));
}

belay_status belay_plan_batch_norm(belay_executor *ex, belay_norm norm, bool training) {
  batch b;
  BELAY_TRY(batch_init(ex, norm, &b));
  belay_norm_statistics statistics = {0};
  if (training) {
    const belay_tensor *variance = channel_variance(ex, &b, &statistics.mean);
    statistics.rstd = rstd_of(ex, &b, variance, norm.epsilon);
    if (b.count > 0)
      BELAY_TRY(
          update_running(ex, &b, norm, statistics.mean, variance, belay_integer(ex, b.count)));
  } else {
    BELAY_TRY(given_statistics(ex, &b, norm, true, &statistics));
    // PyTorch's own are empty outside training.
    if (norm.mean && belay_tensor_numel(norm.mean) == 0) norm.mean = NULL;
    if (norm.rstd && belay_tensor_numel(norm.rstd) == 0) norm.rstd = NULL;
  }
  BELAY_TRY(apply(ex, &b, statistics, norm.y));
  return save(ex, norm, statistics);
}

belay_status belay_plan_batch_norm_apply(belay_executor *ex, belay_norm norm) {
  batch b;
  belay_norm_statistics statistics;
  BELAY_TRY(batch_init(ex, norm, &b));
  BELAY_TRY(given_statistics(ex, &b, norm, false, &statistics));
  return apply(ex, &b, statistics, norm.y);
}

// The sums of each channel. `mean` may be absent.
static belay_norm_sums channel_sums(belay_executor *ex, const batch *b, const belay_tensor *dy,
                                    const belay_tensor *mean) {
  const belay_shape *planes = &b->planes;
  const belay_norm_sums of_planes =
      belay_norm_row_sums(ex, belay_reshape(ex, dy, planes), belay_reshape(ex, b->x, planes),
                          belay_norm_view(ex, mean, BELAY_SHAPE(planes->dims[1], 1)));
  const belay_norm_sums sums = belay_norm_pool(ex, of_planes, NULL, BELAY_DIM(0));
  return (belay_norm_sums){belay_norm_view(ex, sums.plain, &b->per_channel),
                           belay_norm_view(ex, sums.product, &b->per_channel)};
}

static const belay_tensor *input_gradient(belay_executor *ex, const batch *b,
                                          const belay_tensor *dy, belay_norm_statistics statistics,
                                          belay_norm_sums sums, const belay_tensor *count) {
  return belay_norm_input_gradient(ex, dy, b->x, statistics, b->gamma,
                                   belay_norm_pool(ex, sums, b->gamma, 0), count);
}

belay_status belay_plan_batch_norm_backward(belay_executor *ex, belay_norm norm, bool training,
                                            belay_bools mask, belay_norm_gradients gradients) {
  batch b;
  belay_norm_statistics statistics;
  BELAY_TRY(batch_init(ex, norm, &b));
  BELAY_TRY(belay_norm_select(mask, &gradients));
  BELAY_TRY(given_statistics(ex, &b, norm, !training, &statistics));
  belay_norm_sums sums = {0};
  if (training || gradients.gamma || gradients.beta)
    sums = channel_sums(ex, &b, norm.y, statistics.mean);
  if (gradients.input) {
    // Running statistics are constants, so the gradient is only scaled.
    const belay_tensor *dx =
        training ? input_gradient(ex, &b, norm.y, statistics, sums, belay_integer(ex, b.count))
                 : belay_norm_apply(ex, norm.y, (belay_norm_statistics){.rstd = statistics.rstd},
                                    b.gamma, NULL, b.wide);
    BELAY_TRY(belay_assign(ex, gradients.input, dx));
  }
  return belay_norm_affine_gradients(ex, sums, statistics.rstd, 0, gradients);
}

belay_status belay_plan_batch_norm_sums(belay_executor *ex, const belay_tensor *x,
                                        const belay_tensor *sum, const belay_tensor *square_sum) {
  batch b;
  BELAY_TRY(batch_init(ex, (belay_norm){.x = x}, &b));
  const belay_norm_sums sums = channel_sums(ex, &b, x, NULL);
  BELAY_TRY(belay_norm_assign(ex, sum, sums.plain));
  return belay_norm_assign(ex, square_sum, sums.product);
}

belay_status belay_plan_batch_norm_gather(belay_executor *ex, belay_norm norm,
                                          belay_norm_statistics shards,
                                          const belay_tensor *counts) {
  batch b;
  BELAY_TRY(batch_init(ex, norm, &b));
  const int64_t shard_count = belay_tensor_numel(counts);
  const belay_shape *shape = BELAY_SHAPE(shard_count, belay_tensor_dim(b.x, 1));
  BELAY_TRY(belay_expect_shape(shards.mean, shape));
  BELAY_TRY(belay_expect_shape(shards.rstd, shape));
  counts = belay_reshape(ex, counts, BELAY_SHAPE(shard_count, 1));
  const uint32_t first = BELAY_DIM(0);
  const belay_tensor *total = belay_reduce_sum(ex, counts, first, false, b.wide);
  const belay_tensor *sums =
      belay_map(ex, &belay_formula_where, b.wide, counts,
                belay_map(ex, &belay_formula_mul, b.wide, shards.mean, counts), belay_real(ex, 0));
  const belay_tensor *mean = belay_map(ex, &belay_formula_div, b.wide,
                                       belay_reduce_sum(ex, sums, first, false, b.wide), total);
  const belay_tensor *squares =
      belay_map(ex, &belay_formula_norm_pooled, b.wide,
                belay_map(ex, &belay_formula_sub, b.wide, shards.mean, mean), shards.rstd,
                belay_real(ex, norm.epsilon), counts);
  const belay_tensor *variance = belay_map(
      ex, &belay_formula_div, b.wide, belay_reduce_sum(ex, squares, first, false, b.wide), total);
  BELAY_TRY(update_running(ex, &b, norm, mean, variance, total));
  return save(ex, norm, (belay_norm_statistics){mean, rstd_of(ex, &b, variance, norm.epsilon)});
}

belay_status belay_plan_batch_norm_gather_sums(belay_executor *ex, belay_norm norm,
                                               belay_norm_sums shards, const belay_tensor *counts) {
  batch b;
  norm.x = shards.plain;
  BELAY_TRY(belay_expect_rank(norm.x, 2, 2));
  BELAY_TRY(belay_expect_shape(shards.product, &norm.x->shape));
  BELAY_TRY(belay_expect_numel(counts, norm.x->shape.dims[0]));
  BELAY_TRY(batch_init(ex, norm, &b));
  // The variance is a difference of squares, which cancels.
  b.wide = ACL_DOUBLE;
  const belay_tensor *total = belay_reduce_sum(ex, counts, BELAY_ALL_DIMS, false, b.wide);
  const belay_norm_sums sums = {belay_reduce_sum(ex, shards.plain, BELAY_DIM(0), false, b.wide),
                                belay_reduce_sum(ex, shards.product, BELAY_DIM(0), false, b.wide)};
  const belay_tensor *mean = belay_map(ex, &belay_formula_div, b.wide, sums.plain, total);
  const belay_tensor *variance =
      belay_map(ex, &belay_formula_sub, b.wide,
                belay_map(ex, &belay_formula_div, b.wide, sums.product, total),
                belay_map(ex, &belay_formula_mul, b.wide, mean, mean));
  BELAY_TRY(update_running(ex, &b, norm, mean, variance, total));
  return save(ex, norm, (belay_norm_statistics){mean, rstd_of(ex, &b, variance, norm.epsilon)});
}

belay_status belay_plan_batch_norm_backward_sums(belay_executor *ex, belay_norm norm,
                                                 belay_norm_sums outputs,
                                                 belay_norm_gradients gradients) {
  batch b;
  belay_norm_statistics statistics;
  BELAY_TRY(batch_init(ex, norm, &b));
  BELAY_TRY(given_statistics(ex, &b, norm, false, &statistics));
  const belay_norm_sums sums = channel_sums(ex, &b, norm.y, statistics.mean);
  BELAY_TRY(belay_norm_assign(ex, outputs.plain, sums.plain));
  BELAY_TRY(belay_norm_assign(ex, outputs.product, sums.product));
  return belay_norm_affine_gradients(ex, sums, statistics.rstd, 0, gradients);
}

belay_status belay_plan_batch_norm_backward_apply(belay_executor *ex, belay_norm norm,
                                                  belay_norm_sums sums, const belay_tensor *counts,
                                                  const belay_tensor *dx) {
  batch b;
  belay_norm_statistics statistics;
  BELAY_TRY(batch_init(ex, norm, &b));
  BELAY_TRY(given_statistics(ex, &b, norm, false, &statistics));
  sums.plain = belay_cast(ex, belay_norm_view(ex, sums.plain, &b.per_channel), b.wide);
  sums.product = belay_cast(ex, belay_norm_view(ex, sums.product, &b.per_channel), b.wide);
  const belay_tensor *total = belay_reduce_sum(ex, counts, BELAY_ALL_DIMS, false, b.wide);
  return belay_assign(ex, dx, input_gradient(ex, &b, norm.y, statistics, sums, total));
}
