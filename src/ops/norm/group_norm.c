#include <inttypes.h>
#include <string.h>

#include "belay/expect.h"
#include "kernels/formulas/activation.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/normalization.h"
#include "ops/norm/plans.h"
#include "ops/reduce/reduce.h"

// Everything is seen as [batch, group, channel of the group, plane].
typedef struct shapes {
  belay_shape data;
  belay_shape statistic;
  belay_shape affine;
} shapes;

static belay_status find_shapes(belay_norm norm, belay_norm_groups sizes, shapes *out_shapes) {
  BELAY_TRY(belay_expect_range("N", sizes.batch, 0, INT64_MAX));
  BELAY_TRY(belay_expect_range("C", sizes.channels, 0, INT64_MAX));
  BELAY_TRY(belay_expect_range("HxW", sizes.plane, 0, INT64_MAX));
  if (sizes.groups < 1 || sizes.channels % sizes.groups != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "group is %" PRId64 ", but must be positive and divide C, which is %" PRId64,
                      sizes.groups, sizes.channels);
  const int64_t width = sizes.channels / sizes.groups;
  *out_shapes =
      (shapes){*BELAY_SHAPE(sizes.batch, sizes.groups, width, sizes.plane),
               *BELAY_SHAPE(sizes.batch, sizes.groups, 1, 1), *BELAY_SHAPE(sizes.groups, width, 1)};
  if (belay_shape_numel(&out_shapes->data) != belay_tensor_numel(norm.x) ||
      belay_shape_numel(BELAY_SHAPE(width, sizes.plane)) < 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "N, C and HxW are %" PRId64 ", %" PRId64 " and %" PRId64
                      ", but their product must be the size of %s, which has shape %s",
                      sizes.batch, sizes.channels, sizes.plane, norm.x->name,
                      belay_shape_text(&norm.x->shape).text);
  return belay_expect_shape(norm.y, &norm.x->shape);
}

belay_status belay_plan_group_norm(belay_executor *ex, belay_norm norm, belay_norm_groups sizes) {
  shapes as;
  BELAY_TRY(find_shapes(norm, sizes, &as));
  const bool has_affine = norm.gamma || norm.beta || norm.swish;
  const belay_norm rows = {
      .x = belay_reshape(ex, norm.x,
                         BELAY_SHAPE(sizes.batch, sizes.groups, as.data.dims[2] * sizes.plane)),
      .epsilon = norm.epsilon,
      .y = has_affine ? NULL : norm.y,
      .mean = norm.mean,
      .rstd = norm.rstd,
  };
  belay_norm result = belay_normalize_rows(ex, rows, true);
  if (has_affine) {
    const belay_norm_statistics statistics = {belay_norm_view(ex, result.mean, &as.statistic),
                                              belay_norm_view(ex, result.rstd, &as.statistic)};
    result.y = belay_norm_apply(ex, belay_norm_view(ex, rows.x, &as.data), statistics,
                                belay_norm_view(ex, norm.gamma, &as.affine),
                                belay_norm_view(ex, norm.beta, &as.affine),
                                norm.swish ? ACL_FLOAT : norm.y->dtype);
    if (norm.swish) result.y = belay_map(ex, &belay_formula_swish, ACL_FLOAT, result.y, norm.swish);
  }
  // The statistics come last, because llama.cpp lets them run over each other and the workspace.
  BELAY_TRY(belay_norm_assign(ex, norm.y, result.y));
  BELAY_TRY(belay_norm_assign(ex, norm.mean, result.mean));
  return belay_norm_assign(ex, norm.rstd, result.rstd);
}

belay_status belay_plan_group_norm_backward(belay_executor *ex, belay_norm norm,
                                            belay_norm_groups sizes, belay_bools mask,
                                            belay_norm_gradients gradients) {
  shapes as;
  BELAY_TRY(find_shapes(norm, sizes, &as));
  BELAY_TRY(belay_norm_select(mask, &gradients));
  BELAY_TRY(belay_expect_shape(gradients.input, &norm.x->shape));
  const belay_tensor *dy = belay_norm_view(ex, norm.y, &as.data);
  const belay_tensor *x = belay_norm_view(ex, norm.x, &as.data);
  const belay_tensor *gamma = belay_norm_view(ex, norm.gamma, &as.affine);
  const belay_norm_statistics statistics = {belay_norm_view(ex, norm.mean, &as.statistic),
                                            belay_norm_view(ex, norm.rstd, &as.statistic)};
  if (norm.swish) {
    const belay_tensor *y = belay_norm_apply(ex, x, statistics, gamma,
                                             belay_norm_view(ex, norm.beta, &as.affine), ACL_FLOAT);
    dy = belay_map(ex, &belay_formula_silu_backward, ACL_FLOAT, dy,
                   belay_map(ex, &belay_formula_mul, ACL_FLOAT, y, norm.swish));
  }
  const belay_norm_sums sums = belay_norm_row_sums(ex, dy, x, statistics.mean);
  if (gradients.input)
    BELAY_TRY(belay_norm_assign(
        ex, gradients.input,
        belay_norm_input_gradient(ex, dy, x, statistics, gamma,
                                  belay_norm_pool(ex, sums, gamma, BELAY_DIM(2)),
                                  belay_integer(ex, as.data.dims[2] * sizes.plane))));
  return belay_norm_affine_gradients(ex, sums, statistics.rstd, BELAY_DIM(0), gradients);
}

belay_status belay_norm_groups_of(const belay_tensor *x, int64_t groups, const char *layout,
                                  belay_norm_groups *out_sizes) {
  if (layout && strcmp(layout, "NCHW") != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT, "dataFormat is \"%.32s\", but must be \"NCHW\"",
                      layout);
  BELAY_TRY(belay_expect_rank(x, 2, BELAY_MAX_RANK));
  const int64_t *dims = x->shape.dims;
  *out_sizes = (belay_norm_groups){dims[0], dims[1],
                                   belay_dims_product(dims + 2, x->shape.rank - 2), groups};
  return BELAY_OK;
}

belay_status belay_plan_instance_norm(belay_executor *ex, belay_norm norm, const char *layout,
                                      const belay_tensor *variance) {
  const bool is_last = strcmp(layout, "NHWC") == 0;
  if (!is_last && strcmp(layout, "NCHW") != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "dataFormat is \"%.32s\", but must be \"NCHW\" or \"NHWC\"", layout);
  BELAY_TRY(belay_expect_rank(norm.x, 3, BELAY_MAX_RANK));
  BELAY_TRY(belay_expect_shape(norm.y, &norm.x->shape));
  const uint32_t channels = BELAY_DIM(is_last ? norm.x->shape.rank - 1 : 1);
  const belay_shape per_channel = belay_reduced_shape(norm.x, ~channels, true);
  belay_norm_statistics statistics = {0};
  const belay_tensor *found = belay_reduce_variance(ex, norm.x, 0, ~(channels | BELAY_DIM(0)), true,
                                                    ACL_FLOAT, &statistics.mean);
  statistics.rstd =
      belay_map(ex, &belay_formula_norm_rstd, ACL_FLOAT, found, belay_real(ex, norm.epsilon));
  BELAY_TRY(belay_assign(
      ex, norm.y,
      belay_norm_apply(ex, norm.x, statistics, belay_norm_view(ex, norm.gamma, &per_channel),
                       belay_norm_view(ex, norm.beta, &per_channel), norm.y->dtype)));
  BELAY_TRY(belay_norm_assign(ex, norm.mean, statistics.mean));
  return belay_norm_assign(ex, variance, found);
}
