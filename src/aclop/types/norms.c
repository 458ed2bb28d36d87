// Softmax and the norms. Many of these pass variances, where the aclnn operators pass their inverse
// roots.
#include "aclop/call.h"
#include "kernels/formulas/activation.h"
#include "kernels/formulas/logic.h"
#include "ops/elementwise/elementwise.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape.h"
#include "ops/shorthand.h"

typedef const belay_aclop_call *call;

static const belay_tensor *inverse_root(belay_executor *ex, const belay_tensor *variance,
                                        double epsilon) {
  return belay_f32(ex, rsqrt, belay_f32(ex, add, variance, belay_real(ex, epsilon)));
}

// The mean and the variance of `count` values, from their sum and that of their squares.
static void find_moments(belay_executor *ex, const belay_tensor *sum, const belay_tensor *squares,
                         const belay_tensor *count, const belay_tensor *out_moments[2]) {
  const belay_tensor *mean = out_moments[0] = belay_f32(ex, div, sum, count);
  out_moments[1] = belay_f32(
      ex, relu,
      belay_f32(ex, addcmul, belay_f32(ex, div, squares, count), mean, mean, belay_real(ex, -1)));
}

// Moves the running variance `old` towards the unbiased variance of `count` values.
static const belay_tensor *run_variance(belay_executor *ex, const belay_tensor *old,
                                        const belay_tensor *variance, const belay_tensor *count,
                                        const belay_tensor *momentum) {
  const belay_tensor *one = belay_integer(ex, 1);
  const belay_tensor *factor =
      belay_f32(ex, div, count, belay_f32(ex, maximum, belay_f32(ex, sub, count, one), one));
  return belay_f32(ex, lerp, old, belay_f32(ex, mul, variance, factor), momentum);
}

// ---- Batch norm

static double epsilon_of(call c) { return belay_aclop_real(c, "epsilon", 1e-4); }

// The elements of each channel of `x`, which `statistics` must each have one value for.
static belay_status count_samples(const belay_tensor *x, belay_tensors statistics,
                                  double *out_count) {
  BELAY_TRY(belay_expect_rank(x, 2, 5));
  for (int64_t i = 0; i < statistics.count; ++i)
    BELAY_TRY(belay_expect_shape(statistics.items[i], BELAY_SHAPE(x->shape.dims[1])));
  *out_count = (double)belay_reduced_count(x, ~BELAY_DIM(1));
  return BELAY_OK;
}

static belay_status plan_update(belay_executor *ex, call c) {
  double samples = 0;
  BELAY_TRY(count_samples(c->in[0], (belay_tensors){&c->in[1], 6, NULL}, &samples));
  const belay_tensor *count = belay_real(ex, samples);
  const belay_tensor *factor = belay_real(ex, belay_aclop_real(c, "factor", 0.1));
  const belay_tensor *moments[2];
  find_moments(ex, c->in[1], c->in[2], count, moments);
  BELAY_TRY(BELAY_RUN(c, "BatchNorm(x, scale, offset, $0, $1, 0, 0, epsilon=0.0001, y, null, null)",
                      moments[0], moments[1]));
  belay_assign(ex, c->out[1], belay_f32(ex, lerp, c->in[5], moments[0], factor));
  belay_assign(ex, c->out[2], run_variance(ex, c->in[6], moments[1], count, factor));
  belay_assign(ex, c->out[3], moments[0]);
  return belay_assign(ex, c->out[4], moments[1]);
}

static belay_status plan_norm_gradient(belay_executor *ex, call c) {
  const belay_tensor *x = c->in[1];
  double count = 0;
  BELAY_TRY(count_samples(x, (belay_tensors){&c->in[2], 5, NULL}, &count));
  const belay_tensor *of_channel[5];  // the gradients of scale and offset, scale, mean, variance
  for (int i = 0; i < 5; ++i) of_channel[i] = belay_per_channel(ex, c->in[2 + i], x, 1);
  const belay_tensor *rstd = inverse_root(ex, of_channel[4], epsilon_of(c));
  const belay_tensor *share = belay_real(ex, count ? -1 / count : 0);
  const belay_tensor *dx = belay_f32(ex, add_scaled, c->in[0], of_channel[1], share);
  dx = belay_f32(ex, addcmul, dx, belay_f32(ex, sub, x, of_channel[3]),
                 belay_f32(ex, mul, of_channel[0], rstd), share);
  return belay_assign(ex, c->out[0],
                      belay_f32(ex, mul, dx, belay_f32(ex, mul, of_channel[2], rstd)));
}

static belay_status plan_inference_gradient(belay_executor *ex, call c) {
  double count = 0;
  BELAY_TRY(count_samples(c->in[0], (belay_tensors){&c->in[1], 2, NULL}, &count));
  const belay_tensor *factors =
      belay_f32(ex, mul, c->in[1], inverse_root(ex, c->in[2], epsilon_of(c)));
  BELAY_TRY(belay_executor_status(ex));
  return belay_assign(ex, c->out[0],
                      belay_f32(ex, mul, c->in[0], belay_per_channel(ex, factors, c->in[0], 1)));
}

// ---- Batch norm over shards, which are the rows of the statistics

static const belay_tensor *sum_shards(belay_executor *ex, const belay_tensor *x) {
  return belay_reduce_sum(ex, x, BELAY_DIM(0), false, ACL_FLOAT);
}

static belay_status plan_gather_deviations(belay_executor *ex, call c) {
  const double epsilon = belay_aclop_real(c, "epsilon", 1e-3);
  const belay_tensor *own =
      belay_f32(ex, sub, belay_f32(ex, inverse_square, c->in[1]), belay_real(ex, epsilon));
  const belay_tensor *squares =
      belay_f32(ex, add, own, belay_f32(ex, square, belay_f32(ex, sub, c->in[0], c->in[3])));
  const belay_tensor *variance =
      belay_f32(ex, div, sum_shards(ex, belay_f32(ex, mul, squares, c->in[2])), c->in[4]);
  belay_assign(ex, c->out[0], inverse_root(ex, variance, epsilon));
  return belay_assign(ex, c->out[1],
                      run_variance(ex, c->in[5], variance, c->in[4],
                                   belay_real(ex, belay_aclop_real(c, "momentum", 0.1))));
}

static belay_status plan_shard_sums(belay_executor *ex, call c) {
  const belay_tensor *centered =
      belay_f32(ex, addcmul, c->in[1], c->in[2], c->in[0], belay_real(ex, -1));
  belay_assign(ex, c->out[0], centered);
  return belay_assign(ex, c->out[1], belay_f32(ex, mul, centered, c->in[3]));
}

static belay_status plan_shard_gradient(belay_executor *ex, call c) {
  const belay_tensor *slope = belay_f32(ex, mul, belay_f32(ex, square, c->in[3]), c->in[6]);
  const belay_tensor *dx =
      belay_f32(ex, addcmul, belay_f32(ex, sub, c->in[0], c->in[5]),
                belay_f32(ex, sub, c->in[1], c->in[2]), slope, belay_real(ex, -1));
  return belay_assign(ex, c->out[0],
                      belay_f32(ex, mul, dx, belay_f32(ex, mul, c->in[3], c->in[4])));
}

// ---- Layer norm and group norm

// The dimensions of x that gamma has, which must be all that it is normalized over.
static belay_status read_axes(call c, uint32_t *out_dims) {
  static const char *const names[] = {"begin_norm_axis", "begin_params_axis"};
  BELAY_TRY(belay_expect_rank(c->in[1], 0, c->in[0]->shape.rank));
  const int64_t rank = c->in[0]->shape.rank, first = rank - c->in[1]->shape.rank;
  for (int i = 0; i < 2; ++i) {
    const int64_t axis = belay_aclop_int(c, names[i], 0);
    BELAY_TRY(belay_expect_range(names[i], axis < 0 ? axis + rank : axis, first, first));
  }
  *out_dims = BELAY_ALL_DIMS << first;
  return BELAY_OK;
}

static belay_status plan_layer_norm(belay_executor *ex, call c) {
  uint32_t dims = 0;
  BELAY_TRY(read_axes(c, &dims));
  BELAY_TRY(BELAY_RUN(c, "LayerNorm(x, shape(gamma), gamma, beta, epsilon, y, mean, null)", NULL));
  return belay_assign(ex, c->out[2],
                      belay_reduce_variance(ex, c->in[0], 0, dims, false, ACL_FLOAT, NULL));
}

static belay_status plan_layer_norm_with_rstd(belay_executor *ex, call c) {
  (void)ex;
  uint32_t dims = 0;
  BELAY_TRY(read_axes(c, &dims));
  return BELAY_RUN(c, "LayerNorm(x, shape(gamma), gamma, beta, epsilon, y, mean, rstd)", NULL);
}

// No attribute gives it the epsilon, so it takes PyTorch's default.
static belay_status plan_layer_norm_gradient(belay_executor *ex, call c) {
  return BELAY_RUN(
      c,
      "LayerNormBackward(dy, x, shape(gamma), mean, $0, gamma, gamma, [1 1 1], dx, dgamma, dbeta)",
      inverse_root(ex, c->in[2], 1e-5));
}

static belay_status plan_group_norm(belay_executor *ex, call c) {
  BELAY_TRY(BELAY_RUN(
      c, "GroupNormSwish(x, gamma, beta, num_groups, data_format=NCHW, eps, 0, 1, y, mean, $0)",
      belay_temporary(ex, c->out[2]->dtype, &c->out[2]->shape)));
  const int64_t rows = belay_tensor_numel(c->out[1]);
  const belay_shape *shape = BELAY_SHAPE(rows, rows ? belay_tensor_numel(c->in[0]) / rows : 0);
  const belay_tensor *variance = belay_reduce_variance(ex, belay_reshape(ex, c->in[0], shape), 0,
                                                       BELAY_DIM(1), false, ACL_FLOAT, NULL);
  return belay_assign(ex, c->out[2], belay_reshape(ex, variance, &c->out[2]->shape));
}

// Spectrograms [batch, features, time], by the statistics of the first `lengths` steps.
static belay_status plan_normalize_batch(belay_executor *ex, call c) {
  const belay_tensor *x = c->in[0];
  BELAY_TRY(belay_expect_rank(x, 3, 3));
  BELAY_TRY(belay_expect_shape(c->in[1], BELAY_SHAPE(x->shape.dims[0])));
  const uint32_t dims =
      BELAY_DIM(2) | (belay_aclop_text_is(c, "normalize_type", "all_features") ? BELAY_DIM(1) : 0);
  const belay_tensor *zero = belay_integer(ex, 0);
  const belay_tensor *counts =
      belay_broadcast(ex,
                      belay_f32(ex, lt, belay_arange(ex, ACL_INT64, x->shape.dims[2]),
                                belay_per_channel(ex, c->in[1], x, 0)),
                      &x->shape);
  const belay_tensor *count = belay_reduce_sum(ex, counts, dims, true, ACL_FLOAT);
  const belay_tensor *sum =
      belay_reduce_sum(ex, belay_f32(ex, where, counts, x, zero), dims, true, ACL_FLOAT);
  const belay_tensor *centered = belay_f32(ex, sub, x, belay_f32(ex, div, sum, count));
  const belay_tensor *squares =
      belay_reduce_sum(ex, belay_f32(ex, where, counts, belay_f32(ex, square, centered), zero),
                       dims, true, ACL_FLOAT);
  const belay_tensor *deviation = belay_f32(
      ex, sqrt, belay_f32(ex, div, squares, belay_f32(ex, sub, count, belay_integer(ex, 1))));
  deviation = belay_f32(ex, add, deviation, belay_real(ex, belay_aclop_real(c, "epsilon", 1e-5)));
  return belay_assign(ex, c->out[0], belay_f32(ex, div, centered, deviation));
}

// clang-format off
#define BATCH_NORM(rank) \
  {BELAY_ACLOP(BN##rank##TrainingReduce, "@x -> sum squares"), .recipe = "BatchNormReduce(x, sum, squares)"}, \
  {BELAY_ACLOP(BN##rank##TrainingUpdate, "@x sum squares scale offset mean variance -> y mean variance batch_mean batch_variance"), .plan = plan_update}, \
  {BELAY_ACLOP(BN##rank##TrainingUpdateGrad, "dy @x mean variance -> dscale doffset"), .recipe = "BatchNormBackward(dy, x, null, mean, variance, null, null, 0, epsilon=0.0001, [0 1 1], null, dscale, doffset)"}, \
  {BELAY_ACLOP(BN##rank##TrainingReduceGrad, "dy @x dscale doffset scale mean variance -> dx"), .plan = plan_norm_gradient}

const belay_aclop_row belay_aclop_norms[] = {
    {BELAY_ACLOP(SoftmaxV2, "x -> y"), .recipe = "Softmax(x, axes=-1, y)"},
    {BELAY_ACLOP(SoftmaxGrad, "y dy -> dx"), .recipe = "SoftmaxBackward(dy, y, axes=-1, dx)"},
    {BELAY_ACLOP(LogSoftmaxV2, "x -> y"), .recipe = "LogSoftmax(x, axes=-1, y)"},
    {BELAY_ACLOP(LogSoftmaxGrad, "dy y -> dx"), .recipe = "LogSoftmaxBackward(dy, y, axis=-1, dx)"},

    BATCH_NORM(),
    BATCH_NORM(3D),
    {BELAY_ACLOP(BNInfer, "@x scale offset mean variance -> y"),
     .recipe = "BatchNorm(x, scale, offset, mean, variance, 0, 0, epsilon=0.0001, y, null, null)"},
    {BELAY_ACLOP(BNInferGrad, "@dy scale variance -> dx"), .plan = plan_inference_gradient},
    {BELAY_ACLOP(SyncBatchNormGatherStats, "sums squares counts mean variance -> batch_mean rstd new_mean new_variance"),
     .recipe = "InplaceCopy(new_mean, mean); InplaceCopy(new_variance, variance); "
               "SyncBatchNormGatherStats(sums, squares, counts, new_mean, new_variance, momentum=0.1, eps=0.00001, batch_mean, rstd)"},
    {BELAY_ACLOP(SyncBatchNormGatherStatsWithCounts, "means rstds counts mean total variance -> rstd variance"), .plan = plan_gather_deviations},
    {BELAY_ACLOP(SyncBNTrainingUpdate, "mean running -> y"), .recipe = "Lerps(running, mean, momentum=0.1, y)"},
    {BELAY_ACLOP(SyncBatchNormBackwardReduce, "sum_dy sum_dy_x mean rstd -> sum_dy_xmu dweight"), .plan = plan_shard_sums},
    {BELAY_ACLOP(SyncBatchNormBackwardElemt, "dy x mean rstd weight mean_dy mean_dy_xmu -> dx"), .plan = plan_shard_gradient},

    {BELAY_ACLOP(LayerNorm, "x gamma beta -> y mean variance"), .plan = plan_layer_norm},
    {BELAY_ACLOP(LayerNormV3, "x gamma beta -> y mean rstd"), .plan = plan_layer_norm_with_rstd},
    {BELAY_ACLOP(LayerNormGrad, "dy x variance mean gamma -> dx dgamma dbeta"), .plan = plan_layer_norm_gradient},
    {BELAY_ACLOP(GroupNorm, "@x gamma beta -> y mean variance"), .plan = plan_group_norm},
    {BELAY_ACLOP(GroupNormSwish, "@x gamma beta -> y mean rstd"),
     .recipe = "GroupNormSwish(x, gamma, beta, num_groups, data_format=NCHW, eps, activate_swish, swish_scale=1, y, mean, rstd)"},
    {BELAY_ACLOP(RmsNorm, "x gamma -> y rstd"), .recipe = "RmsNorm(x, gamma, epsilon, y, rstd)"},
    {BELAY_ACLOP(RmsNormGrad, "dy x rstd gamma -> dx dgamma"), .recipe = "RmsNormGrad(dy, x, rstd, gamma, dx, dgamma)"},
    {BELAY_ACLOP(AddRmsNorm, "x1 x2 gamma -> y rstd x"), .recipe = "AddRmsNorm(x1, x2, gamma, epsilon, y, rstd, x)"},
    {BELAY_ACLOP(AddLayerNorm, "x1 x2 gamma beta bias? -> y mean rstd x"),
     .recipe = "AddLayerNorm(x1, x2, gamma, beta, bias, epsilon, additional_output=0, y, mean, rstd, x)"},
    {BELAY_ACLOP(AddLayerNormGrad, "dy x1 x2 rstd mean gamma dsum? -> dx dgamma dbeta"),
     .recipe = "AddLayerNormGrad(dy, x1, x2, rstd, mean, gamma, dsum, dx, dgamma, dbeta)"},
    {BELAY_ACLOP(DeepNorm, "x gx beta gamma -> mean rstd y"), .recipe = "DeepNorm(x, gx, beta, gamma, alpha, epsilon, mean, rstd, y)"},
    {BELAY_ACLOP(DeepNormGrad, "dy x gx gamma mean rstd -> dx dgx dbeta dgamma"),
     .recipe = "DeepNormGrad(dy, x, gx, gamma, mean, rstd, alpha, dx, dgx, dbeta, dgamma)"},
    {BELAY_ACLOP(NormalizeBatch, "x lengths -> y"), .plan = plan_normalize_batch, .when = "normalize_type==per_feature"},
    {BELAY_ACLOP(NormalizeBatch, "x lengths -> y"), .plan = plan_normalize_batch, .when = "normalize_type==all_features"},
    {.recipe = NULL},
};
// clang-format on
