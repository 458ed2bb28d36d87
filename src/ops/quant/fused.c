// The operators that quantize the result of a norm, an activation or a small product.
#include <inttypes.h>

#include "belay/expect.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/logic.h"
#include "ops/elementwise/activation.h"
#include "ops/matmul/matmul.h"
#include "ops/quant/plans.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape.h"

// ---- RMS norm

// A row of weights may come as a matrix.
static const belay_tensor *without_row(belay_executor *ex, const belay_tensor *x) {
  return x && x->shape.rank == 2 && x->shape.dims[0] == 1 ? belay_flatten(ex, x) : x;
}

static belay_status quantize_norm(belay_executor *ex, belay_norm norm, belay_quantization how,
                                  belay_quant_output out, belay_levels *out_levels) {
  const belay_shape *shape = &norm.x->shape;
  BELAY_TRY(belay_aim_at(out, &how));
  norm.gamma = without_row(ex, norm.gamma);
  norm.beta = without_row(ex, norm.beta);
  BELAY_TRY(belay_executor_status(ex));
  if (how.scaling != BELAY_SCALE_NONE) BELAY_TRY(belay_expect_rank(norm.gamma, 1, 1));
  BELAY_TRY(belay_norm_merge_tail(ex, &norm, &norm.gamma->shape, "gamma"));
  how.factor = belay_by_column(ex, how.factor, norm.x);
  how.offset = belay_by_column(ex, how.offset, norm.x);
  const belay_rms_source source = {norm.x,       norm.residual, norm.gamma, norm.beta,
                                   norm.epsilon, norm.sum,      norm.rstd};
  *out_levels = belay_quantize_rms_norm(ex, source, how);
  out_levels->codes = belay_reshape(ex, out_levels->codes, shape);
  return belay_executor_status(ex);
}

belay_status belay_plan_rms_norm_quant(belay_executor *ex, belay_norm norm, belay_quantization how,
                                       belay_quant_output out) {
  belay_levels levels;
  BELAY_TRY(quantize_norm(ex, norm, how, out, &levels));
  return belay_assign_levels(ex, levels, out.y, out.scale, NULL);
}

belay_status belay_plan_rms_norm_mx_quant(belay_executor *ex, belay_norm norm, int64_t algorithm,
                                          belay_quant_output out) {
  belay_quantization how = {.block = BELAY_MX_BLOCK};
  belay_levels levels;
  BELAY_TRY(belay_mx_scaling(algorithm, &how));
  BELAY_TRY(quantize_norm(ex, norm, how, out, &levels));
  levels.scale = belay_pair_scales(ex, levels.scale, -1);
  return belay_assign_levels(ex, levels, out.y, out.scale, NULL);
}

belay_status belay_plan_rms_norm_quant_twice(belay_executor *ex, belay_norm norm,
                                             const belay_quantization how[2],
                                             const belay_quant_output outs[2]) {
  if (outs[1].y) {
    belay_norm again = norm;
    again.sum = NULL;
    BELAY_TRY(belay_plan_rms_norm_quant(ex, again, how[1], outs[1]));
  }
  return belay_plan_rms_norm_quant(ex, norm, how[0], outs[0]);
}

belay_status belay_plan_rms_norm_dynamic_quant(belay_executor *ex, belay_norm norm,
                                               const belay_tensor *const smooth[2],
                                               belay_bools mask, const belay_quant_output outs[2]) {
  if (mask.count != 0 && (mask.count != 2 || !(mask.values[0] || mask.values[1])))
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "outputMask has %" PRId64 " entries, but must have none, or 2 with one true",
                      mask.count);
  if (mask.count == 0 && smooth[1] && !smooth[0])
    return belay_fail(BELAY_NULL_ARGUMENT,
                      "smoothScale1 is null, but without outputMask smoothScale2 needs it");
  belay_quantization how[2] = {0};
  belay_quant_output wanted[2] = {0};
  for (int k = 0, count = 0; k < 2; ++k) {
    const bool is_wanted = mask.count ? mask.values[k] : k == 0 || smooth[k];
    if (!is_wanted && smooth[k])
      return belay_fail(BELAY_INVALID_ARGUMENT, "outputMask[%d] is false, but %s is given", k,
                        smooth[k]->name);
    if (!is_wanted) continue;
    if (!outs[k].y || !outs[k].scale)
      return belay_fail(BELAY_NULL_ARGUMENT, "y%dOut or scale%dOut is null, but is asked for",
                        k + 1, k + 1);
    how[count] = (belay_quantization){.scaling = BELAY_SCALE_SYMMETRIC, .factor = smooth[k]};
    wanted[count++] = belay_output_of(outs[k].y, outs[k].scale);
  }
  return belay_plan_rms_norm_quant_twice(ex, norm, how, wanted);
}

// ---- SwiGLU

belay_status belay_plan_swiglu_quant(belay_executor *ex, const belay_tensor *x,
                                     belay_dequantization from, belay_swiglu swiglu,
                                     belay_quantization how, bool inverts, belay_quant_output out) {
  BELAY_TRY(belay_expect_rank(x, 2, BELAY_MAX_RANK));
  BELAY_TRY(belay_expect_even_dim(x, &swiglu.dim));
  BELAY_TRY(belay_aim_at(out, &how));
  if (how.scaling != BELAY_SCALE_NONE && !out.scale)
    return belay_fail(BELAY_NULL_ARGUMENT, "scale is null, but quantMode is \"dynamic\"");
  const belay_tensor *groups = how.groups.list;
  const int64_t width = belay_tensor_dim(x, -1);
  const int64_t length = swiglu.dim == x->shape.rank - 1 ? width / 2 : width;
  from = (belay_dequantization){
      belay_by_group(ex, from.before, groups, width), belay_by_group(ex, from.scale, groups, width),
      belay_by_row(ex, from.row_scale, x), belay_by_group(ex, from.after, groups, width)};
  how.factor = belay_by_group(ex, how.factor, groups, length);
  how.offset =
      how.scaling == BELAY_SCALE_NONE ? belay_by_group(ex, how.offset, groups, length) : NULL;
  belay_levels levels = belay_quantize_swiglu(ex, x, from, swiglu, how);
  if (!levels.scale && out.scale)
    levels.scale = belay_broadcast(ex, belay_real(ex, 0), &out.scale->shape);
  else if (inverts && levels.scale)
    levels.scale = belay_map(ex, &belay_formula_div, ACL_FLOAT, belay_real(ex, 1), levels.scale);
  return belay_assign_levels(ex, levels, out.y, out.scale, NULL);
}

belay_status belay_plan_dequant_swiglu_quant(belay_executor *ex, const belay_tensor *x,
                                             belay_dequantization from, belay_swiglu swiglu,
                                             const char *mode, belay_quantization how,
                                             belay_quant_output out) {
  BELAY_TRY(belay_static_or_dynamic(mode, &how));
  if (x->dtype != ACL_INT32 && (from.before || from.row_scale || from.after))
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "x has type %s, so activationScale and bias must be null",
                      belay_dtype_name(x->dtype));
  // Floats have been dequantized already.
  if (x->dtype != ACL_INT32) from.scale = NULL;
  how.divides = how.scaling == BELAY_SCALE_NONE;
  how.groups.lists_sizes = true;
  return belay_plan_swiglu_quant(ex, x, from, swiglu, how, false, out);
}

belay_status belay_plan_clipped_swiglu(belay_executor *ex, const belay_tensor *x,
                                       const belay_tensor *sizes, belay_swiglu swiglu,
                                       const belay_tensor *out) {
  BELAY_TRY(belay_expect_even_dim(x, &swiglu.dim));
  BELAY_TRY(belay_expect_rank(sizes, 1, 1));
  belay_shape shape = x->shape;
  shape.dims[swiglu.dim] /= 2;
  BELAY_TRY(belay_expect_shape(out, &shape));
  if (belay_tensor_numel(x) == 0) return BELAY_OK;
  const int64_t rows = belay_dims_product(shape.dims, swiglu.dim);
  swiglu.dim = 1;
  const belay_tensor *y = belay_apply_swiglu(
      ex, belay_reshape(ex, x, BELAY_SHAPE(rows, belay_tensor_numel(x) / rows)), swiglu);
  if (sizes) {
    const belay_tensor *is_used = belay_map(
        ex, &belay_formula_lt, ACL_INT64, belay_unsqueeze(ex, belay_arange(ex, ACL_INT64, rows), 1),
        belay_reduce_sum(ex, sizes, BELAY_ALL_DIMS, false, ACL_INT64));
    y = belay_map(ex, &belay_formula_where, ACL_FLOAT, is_used, y, belay_real(ex, 0));
  }
  return belay_assign(ex, out, belay_reshape(ex, y, &shape));
}

// ---- Products

static belay_status expect_square(const belay_tensor *x, int64_t size) {
  return belay_expect_shape(x, BELAY_SHAPE(size, size));
}

// Quantizes the rows of the matrix `x`. Levels with one scale for each row take the given `shape`.
static belay_status quantize_product(belay_executor *ex, const belay_tensor *x,
                                     const belay_shape *shape, int64_t algorithm,
                                     belay_quant_output out) {
  if (out.scale->dtype == ACL_FLOAT8_E8M0) {
    BELAY_TRY(belay_expect_dtype(out.y, BELAY_NARROW_FLOATS));
    return belay_plan_mx_quant(ex, x, -1, BELAY_MX_BLOCK, algorithm, NULL, out);
  }
  belay_quantization how = {.scaling = BELAY_SCALE_SYMMETRIC};
  BELAY_TRY(belay_aim_at(out, &how));
  belay_levels levels = belay_quantize(ex, x, how);
  levels.codes = belay_reshape(ex, levels.codes, shape);
  return belay_assign_levels(ex, levels, out.y, out.scale, NULL);
}

belay_status belay_plan_kronecker_quant(belay_executor *ex, const belay_tensor *x,
                                        const belay_tensor *left, const belay_tensor *right,
                                        belay_quant_output out) {
  BELAY_TRY(belay_expect_rank(x, 3, 3));
  const int64_t *dims = x->shape.dims;
  BELAY_TRY(expect_square(left, dims[1]));
  BELAY_TRY(expect_square(right, dims[2]));
  const belay_tensor *product =
      belay_matmul(ex, left, belay_matmul(ex, x, right, x->dtype), ACL_FLOAT);
  return quantize_product(ex, belay_reshape(ex, product, BELAY_SHAPE(dims[0], dims[1] * dims[2])),
                          &x->shape, 0, out);
}

belay_status belay_plan_rotate_quant(belay_executor *ex, const belay_tensor *x,
                                     const belay_tensor *rotation, int64_t axis, int64_t algorithm,
                                     belay_quant_output out) {
  BELAY_TRY(belay_expect_rank(x, 2, BELAY_MAX_RANK));
  BELAY_TRY(belay_expect_rank(rotation, 2, 2));
  if (axis != -1) BELAY_TRY(belay_expect_range("axis", axis, x->shape.rank - 1, x->shape.rank - 1));
  const int64_t size = rotation->shape.dims[0];
  BELAY_TRY(expect_square(rotation, size));
  if (size == 0 || belay_tensor_dim(x, -1) % size != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "rotation has %" PRId64 " rows, which must divide the %" PRId64
                      " columns of x",
                      size, belay_tensor_dim(x, -1));
  const belay_tensor *runs = belay_reshape(ex, x, BELAY_SHAPE(belay_tensor_numel(x) / size, size));
  const belay_tensor *rotated = belay_matmul(ex, runs, rotation, x->dtype);
  return quantize_product(ex, belay_reshape(ex, rotated, &x->shape), &x->shape, algorithm, out);
}
