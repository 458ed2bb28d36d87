#include "ops/norm/steps.h"

#include <inttypes.h>

#include "belay/expect.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/normalization.h"
#include "kernels/norm/kernels.h"
#include "ops/reduce/reduce.h"

// More elements than the memory of any machine holds.
#define IMPOSSIBLE_SPAN (INT64_C(1) << 40)

belay_status belay_norm_select(belay_bools mask, belay_norm_gradients *gradients) {
  const belay_tensor **outputs[] = {&gradients->input, &gradients->gamma, &gradients->beta};
  static const char *const names[] = {"input", "weight", "bias"};
  if (mask.count != 3)
    return belay_fail(BELAY_INVALID_ARGUMENT, "%s has %" PRId64 " entries, but must have 3",
                      mask.name, mask.count);
  for (int i = 0; i < 3; ++i) {
    if (mask.values[i] && !*outputs[i])
      return belay_fail(BELAY_NULL_ARGUMENT,
                        "%s[%d] is true, but the output for the gradient of the %s is null",
                        mask.name, i, names[i]);
    if (!mask.values[i]) *outputs[i] = NULL;
  }
  return BELAY_OK;
}

const belay_tensor *belay_norm_view(belay_executor *ex, const belay_tensor *x,
                                    const belay_shape *shape) {
  if (!x) return NULL;
  const belay_status status = belay_expect_numel(x, belay_shape_numel(shape));
  return status == BELAY_OK ? belay_reshape(ex, x, shape) : belay_executor_fail(ex, status);
}

belay_status belay_norm_assign(belay_executor *ex, const belay_tensor *out,
                               const belay_tensor *result) {
  BELAY_TRY(belay_executor_status(ex));
  if (!out) return BELAY_OK;
  BELAY_TRY(belay_expect_numel(out, belay_tensor_numel(result)));
  // llama.cpp takes a stride of the rstd of AddRmsNorm from beyond an array, for memory that is
  // dense. Where the stride cannot be real, that is what must have been meant.
  const int64_t span = belay_strides_span(out->shape.dims, out->strides, out->shape.rank);
  if (span < 0 || span >= IMPOSSIBLE_SPAN) {
    int64_t strides[BELAY_MAX_RANK];
    belay_dense_strides(out->shape.dims, out->shape.rank, strides);
    out = belay_as_strided(ex, out, &out->shape, strides, 0);
    BELAY_TRY(belay_executor_status(ex));
  }
  return belay_assign(ex, out, belay_reshape(ex, result, &out->shape));
}

static const belay_tensor *or_zero(belay_executor *ex, const belay_tensor *x) {
  return x ? x : belay_real(ex, 0);
}

static const belay_tensor *times(belay_executor *ex, aclDataType dtype, const belay_tensor *x,
                                 const belay_tensor *optional_factor) {
  return optional_factor ? belay_map(ex, &belay_formula_mul, dtype, x, optional_factor) : x;
}

const belay_tensor *belay_norm_apply(belay_executor *ex, const belay_tensor *x,
                                     belay_norm_statistics statistics, const belay_tensor *gamma,
                                     const belay_tensor *beta, aclDataType dtype) {
  if (belay_executor_status(ex) != BELAY_OK) return NULL;
  const aclDataType wide = belay_dtype_compute(x->dtype);
  const belay_tensor *y =
      belay_map(ex, &belay_formula_norm_apply, wide, x, or_zero(ex, statistics.mean),
                times(ex, wide, statistics.rstd, gamma), or_zero(ex, beta));
  return belay_cast(ex, y, dtype);
}

belay_norm_sums belay_norm_row_sums(belay_executor *ex, const belay_tensor *dy,
                                    const belay_tensor *x, const belay_tensor *mean) {
  if (belay_executor_status(ex) != BELAY_OK) return (belay_norm_sums){0};
  const aclDataType wide = belay_dtype_compute(x->dtype);
  const uint32_t last = BELAY_DIM(x->shape.rank - 1);
  if (!belay_norm_rows_pay(x->dtype, belay_tensor_dim(x, -1))) {
    const belay_tensor *distance = belay_map(ex, &belay_formula_sub, wide, x, or_zero(ex, mean));
    return (belay_norm_sums){belay_reduce_sum(ex, dy, last, true, wide),
                             belay_reduce_sum(ex, times(ex, wide, distance, dy), last, true, wide)};
  }
  const belay_shape shape = belay_reduced_shape(x, last, true);
  const belay_norm_sums sums = {belay_temporary(ex, wide, &shape),
                                belay_temporary(ex, wide, &shape)};
  const belay_status status =
      belay_record(ex, &belay_kernel_gradient_sums,
                   .inputs = BELAY_TENSORS(dy, x, belay_broadcast(ex, or_zero(ex, mean), &shape)),
                   .outputs = BELAY_TENSORS(sums.plain, sums.product));
  return status == BELAY_OK ? sums : (belay_norm_sums){0};
}

belay_norm_sums belay_norm_pool(belay_executor *ex, belay_norm_sums sums, const belay_tensor *gamma,
                                uint32_t dims) {
  if (belay_executor_status(ex) != BELAY_OK) return (belay_norm_sums){0};
  const aclDataType wide = belay_dtype_compute(sums.product->dtype);
  const belay_norm_sums terms = {times(ex, wide, sums.plain, gamma),
                                 times(ex, wide, sums.product, gamma)};
  if (dims == 0) return terms;
  return (belay_norm_sums){belay_reduce_sum(ex, terms.plain, dims, true, wide),
                           belay_reduce_sum(ex, terms.product, dims, true, wide)};
}

const belay_tensor *belay_norm_input_gradient(belay_executor *ex, const belay_tensor *dy,
                                              const belay_tensor *x,
                                              belay_norm_statistics statistics,
                                              const belay_tensor *gamma, belay_norm_sums sums,
                                              const belay_tensor *count) {
  if (belay_executor_status(ex) != BELAY_OK) return NULL;
  const aclDataType wide = belay_dtype_compute(x->dtype);
  const belay_tensor *rstd = statistics.rstd;
  const belay_tensor *slope =
      belay_map(ex, &belay_formula_norm_slope, wide, sums.product, rstd, count);
  const belay_tensor *offset =
      statistics.mean ? belay_map(ex, &belay_formula_norm_offset, wide, sums.plain, rstd, count)
                      : NULL;
  return belay_map(ex, &belay_formula_norm_gradient, wide, dy, x, or_zero(ex, statistics.mean),
                   times(ex, wide, rstd, gamma), slope, or_zero(ex, offset));
}

belay_status belay_norm_affine_gradients(belay_executor *ex, belay_norm_sums sums,
                                         const belay_tensor *rstd, uint32_t dims,
                                         belay_norm_gradients gradients) {
  BELAY_TRY(belay_executor_status(ex));
  if (!gradients.gamma && !gradients.beta) return BELAY_OK;
  sums.product = times(ex, sums.product->dtype, sums.product, rstd);
  sums = belay_norm_pool(ex, sums, NULL, dims);
  BELAY_TRY(belay_norm_assign(ex, gradients.gamma, sums.product));
  return belay_norm_assign(ex, gradients.beta, sums.plain);
}
