// Reductions, scans, sorting and counting.
#include <math.h>

#include "aclop/call.h"
#include "kernels/formulas/logic.h"
#include "ops/reduce/reduce.h"
#include "ops/shorthand.h"

typedef const belay_aclop_call *call;

// An empty list stands for all dimensions.
static belay_status read_dims(call c, const char *name, uint32_t *out_dims) {
  const belay_ints list = belay_aclop_ints(c, name);
  *out_dims = BELAY_ALL_DIMS;
  return list.count > 0 ? belay_wrap_dims(list, c->in[0], out_dims) : BELAY_OK;
}

// Here and below, the output's shape says whether the reduced dimensions are kept.
static belay_status plan_product(belay_executor *ex, call c) {
  uint32_t dims = 0;
  BELAY_TRY(read_dims(c, "axes", &dims));
  return belay_assign(ex, c->out[0],
                      belay_reduce_prod(ex, c->in[0], dims, false, c->out[0]->dtype));
}

static belay_status plan_weighted_mean(belay_executor *ex, call c) {
  uint32_t dims = 0;
  BELAY_TRY(read_dims(c, "axes", &dims));
  const belay_tensor *shares = belay_f32(ex, div, belay_f32(ex, mul, c->in[0], c->in[1]), c->in[2]);
  return belay_assign(ex, c->out[0], belay_f32_sum(ex, shares, dims));
}

static belay_status plan_bias_gradient(belay_executor *ex, call c) {
  BELAY_TRY(belay_expect_rank(c->in[0], 2, BELAY_MAX_RANK));
  const int64_t channels =
      belay_aclop_text_is(c, "data_format", "NCHW") ? 1 : c->in[0]->shape.rank - 1;
  return belay_assign(ex, c->out[0], belay_f32_sum(ex, c->in[0], ~BELAY_DIM(channels)));
}

// The ends of int32 stand for the infinities.
static double order_of(call c) {
  const double p = belay_aclop_real(c, "p", 2);
  return fabs(p) >= INT32_MAX ? copysign(INFINITY, p) : p;
}

// A norm in two steps, of which the second takes the root.
static belay_status plan_norm_sum(belay_executor *ex, call c) {
  const double p = order_of(c);
  uint32_t dims = 0;
  BELAY_TRY(read_dims(c, "axes", &dims));
  if (p == 0 || isinf(p))
    return belay_assign(ex, c->out[0], belay_reduce_norm(ex, c->in[0], p, dims, false, ACL_FLOAT));
  const belay_tensor *powers =
      p == 2 ? belay_f32(ex, square, c->in[0])
             : belay_f32(ex, pow, belay_f32(ex, abs, c->in[0]), belay_real(ex, p));
  return belay_assign(ex, c->out[0], belay_f32_sum(ex, powers, dims));
}

static belay_status plan_norm_root(belay_executor *ex, call c) {
  const double p = order_of(c);
  const belay_tensor *root =
      p == 0 || isinf(p) ? c->in[0] : belay_f32(ex, pow, c->in[0], belay_real(ex, 1 / p));
  return belay_assign(
      ex, c->out[0],
      belay_f32(ex, maximum, root, belay_real(ex, belay_aclop_real(c, "epsilon", 0))));
}

// It gives the factor for each slice, not the scaled slices.
static belay_status plan_renorm(belay_executor *ex, call c) {
  int64_t dim = belay_aclop_int(c, "dim", 0);
  BELAY_TRY(belay_wrap_dim("dim", c->in[0], &dim));
  const belay_tensor *norms =
      belay_reduce_norm(ex, c->in[0], order_of(c), ~BELAY_DIM(dim), true, ACL_FLOAT);
  const belay_tensor *limit = belay_real(ex, belay_aclop_real(c, "maxnorm", 0));
  return belay_copy(
      ex, c->out[0],
      belay_f32(ex, where, belay_f32(ex, gt, norms, limit),
                belay_f32(ex, div, limit, belay_f32(ex, add, norms, belay_real(ex, 1e-7))),
                belay_integer(ex, 1)));
}

static belay_status deviate(belay_executor *ex, call c, bool takes_root) {
  uint32_t dims = 0;
  BELAY_TRY(read_dims(c, "dim", &dims));
  const int64_t correction =
      belay_aclop_int(c, "unbiased", 1) ? belay_aclop_int(c, "correction", 1) : 0;
  const double divisor = fmax((double)belay_reduced_count(c->in[0], dims) - (double)correction, 0);
  const belay_tensor *squares = belay_f32(
      ex, square, belay_f32(ex, sub, c->in[0], belay_broadcast(ex, c->in[1], &c->in[0]->shape)));
  const belay_tensor *result =
      belay_f32(ex, div, belay_f32_sum(ex, squares, dims), belay_real(ex, divisor));
  if (belay_aclop_int(c, "invert", 0))
    result =
        belay_f32(ex, rsqrt,
                  belay_f32(ex, add, result, belay_real(ex, belay_aclop_real(c, "epsilon", 1e-3))));
  else if (takes_root)
    result = belay_f32(ex, sqrt, result);
  return belay_assign(ex, c->out[0], result);
}

static belay_status plan_deviation(belay_executor *ex, call c) { return deviate(ex, c, true); }
static belay_status plan_variance(belay_executor *ex, call c) {
  return deviate(ex, c, belay_aclop_int(c, "if_std", 0));
}

// Runs `recipe`, in which $0 is an int64 temporary for the second output, or for indices that
// nobody wants.
static belay_status with_indices(belay_executor *ex, call c, const char *recipe, bool are_wanted) {
  const belay_tensor *indices = belay_temporary(ex, ACL_INT64, &c->out[0]->shape);
  BELAY_TRY(BELAY_RUN(c, recipe, indices));
  return belay_assign(ex, are_wanted ? c->out[1] : NULL, indices);
}

#define SORT "Sort(x, 1, axis=-1, descending=0, y, $0)"
static belay_status plan_sort(belay_executor *ex, call c) {
  return with_indices(ex, c, SORT, true);
}
static belay_status plan_sort_values(belay_executor *ex, call c) {
  return with_indices(ex, c, SORT, false);
}
static belay_status plan_top(belay_executor *ex, call c) {
  return with_indices(ex, c, "Topk(x, k, dim=-1, largest=1, sorted=1, y, $0)", true);
}

static belay_status plan_search(belay_executor *ex, call c) {
  (void)ex;
  return belay_aclop_run(c,
                         c->out[0]->dtype == ACL_INT32
                             ? "SearchSorted(sequence, values, 1, right=0, null, y)"
                             : "SearchSorted(sequence, values, 0, right=0, null, y)",
                         (belay_tensors){0});
}

#define OVER_AXES(type, name) \
  { BELAY_ACLOP(type, "x #axes -> y"), .recipe = #name "(x, axes, keep_dims=0, y)" }
#define SCAN "exclusive=0 reverse=0"

// clang-format off
const belay_aclop_row belay_aclop_reductions[] = {
    {BELAY_ACLOP(ReduceSum, "x #axes -> y"), .recipe = "ReduceSum(x, axes, keep_dims=0, type(y), y)"},
    {BELAY_ACLOP(ReduceMean, "x #axes -> y"), .recipe = "Mean(x, axes, keep_dims=0, type(y), y)"},
    {BELAY_ACLOP(ReduceMeanD, "x -> y"), .recipe = "Mean(x, axes, keep_dims=0, type(y), y)"},
    {BELAY_ACLOP(ReduceMeanWithCount, "x count total -> y"), .plan = plan_weighted_mean},
    {BELAY_ACLOP(ReduceProd, "x #axes -> y"), .plan = plan_product},
    OVER_AXES(ReduceAll, All),
    OVER_AXES(ReduceAny, Any),
    OVER_AXES(ReduceMax, Amax),
    OVER_AXES(ReduceMin, Amin),
    OVER_AXES(ReduceLogSumExp, LogSumExp),
    {BELAY_ACLOP(ReduceStdWithMean, "x mean -> y"), .plan = plan_deviation},
    {BELAY_ACLOP(ReduceStdV2Update, "x mean -> y"), .plan = plan_variance},
    {BELAY_ACLOP(LpNormReduceV2, "x -> y"), .plan = plan_norm_sum},
    {BELAY_ACLOP(LpNormUpdateV2, "x -> y"), .plan = plan_norm_root},
    {BELAY_ACLOP(Renorm, "x -> factors"), .plan = plan_renorm, .when = "p dim maxnorm"},
    {BELAY_ACLOP(BiasAddGrad, "dy -> dbias"), .plan = plan_bias_gradient},
    {BELAY_ACLOP(TensorEqual, "x1 x2 -> y"), .recipe = "Equal(x1, x2, y)"},
    {BELAY_ACLOP(ArgMaxV2, "x #dim -> y"), .recipe = "ArgMax(x, dim, keep_dims=0, y)"},
    {BELAY_ACLOP(ArgMin, "x #dim -> y"), .recipe = "ArgMin(x, dim, keep_dims=0, y)"},
    {BELAY_ACLOP(ArgMaxWithValue, "x -> indices y"), .recipe = "MaxDim(x, dimension, keep_dims=0, y, indices)"},
    {BELAY_ACLOP(ArgMinWithValue, "x -> indices y"), .recipe = "MinDim(x, dimension, keep_dims=0, y, indices)"},

    {BELAY_ACLOP(Cumsum, "x #axis -> y"), "Cumsum(x, axis, type(y), y)", .when = SCAN},
    {BELAY_ACLOP(Cumprod, "x #axis -> y"), "Cumprod(x, axis, type(y), y)", .when = SCAN},
    {BELAY_ACLOP(Cummax, "x -> y indices"), .recipe = "Cummax(x, dim, y, indices)"},
    {BELAY_ACLOP(Cummin, "x -> y indices"), .recipe = "Cummin(x, axis, y, indices)"},

    {BELAY_ACLOP(Sort, "x -> y indices"), .plan = plan_sort},
    {BELAY_ACLOP(SortV2, "x -> y"), .plan = plan_sort_values},
    {BELAY_ACLOP(TopKV2, "x #k -> y indices"), .plan = plan_top},
    {BELAY_ACLOP(SearchSorted, "sequence values -> y"), .plan = plan_search},
    {BELAY_ACLOP(Histogram, "x -> y"), .recipe = "Histc(x, bins=100, min=0, max=0, y)"},
    {BELAY_ACLOP(Bincount, "x #size weights -> y"), .recipe = "Bincount(x, weights, size, y)"},
    {BELAY_ACLOP(UniqueWithCountsAndSorting, "x -> y inverse counts"),
     .recipe = "Unique2(x, 1, return_inverse=0, return_counts=0, y, inverse, counts)"},
    {BELAY_ACLOP(UniqueConsecutive, "x -> y inverse counts"),
     .recipe = "UniqueConsecutive(x, return_idx=0, return_counts=0, axis=1000, y, inverse, counts)"},
    {.recipe = NULL},
};
// clang-format on
