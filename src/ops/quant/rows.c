// Quantization along the last dimension: everything that records belay_kernel_quantize.
#include <inttypes.h>
#include <math.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "kernels/formulas/quantization.h"
#include "ops/elementwise/activation.h"
#include "ops/norm/steps.h"
#include "ops/quant/quant.h"
#include "ops/shape/shape.h"

typedef struct job {
  belay_quantization how;
  belay_quantize_params params;
  belay_shape shape;  // of the values
  int64_t rows, length;
  const belay_tensor *inputs[BELAY_QUANTIZE_INPUTS];
  const belay_tensor *sum, *rstd;
} job;

static belay_status job_init(belay_executor *ex, const belay_tensor *x, belay_quantization how,
                             job *out_job) {
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_expect_rank(x, 1, BELAY_MAX_RANK));
  BELAY_TRY(belay_expect_dtype(x, BELAY_REALS));
  BELAY_TRY(belay_expect_dtype_value("the type of the levels", how.dtype, BELAY_LEVEL_TYPES));
  BELAY_TRY(belay_expect_rank(how.groups.list, 1, 1));
  BELAY_TRY(belay_expect_dtype(how.groups.list, BELAY_INDICES));
  const int64_t length = belay_tensor_dim(x, -1);
  *out_job =
      (job){.how = how,
            .params = {.encoding = {how.dtype, how.rounding, true},
                       .scaling = how.scaling,
                       .divides = how.divides,
                       .block = how.block > 0 ? belay_min(how.block, length) : length,
                       .highest_scale = how.highest_scale > 0 ? how.highest_scale : INFINITY},
            .shape = x->shape,
            .rows = length > 0 ? belay_tensor_numel(x) / length : 0,
            .length = length};
  return BELAY_OK;
}

static const belay_tensor *spread(belay_executor *ex, const belay_tensor *x,
                                  const belay_shape *shape) {
  return x ? belay_broadcast(ex, x, shape) : NULL;
}

// The shape of an operand that has a row for each group, if there are groups.
static belay_shape table_shape(const belay_row_groups *groups, const belay_shape *values) {
  if (!groups->list) return *values;
  return *BELAY_SHAPE(belay_tensor_numel(groups->list), values->dims[values->rank - 1]);
}

static const belay_tensor *as_matrix(belay_executor *ex, const job *j, const belay_tensor *x) {
  return x ? belay_reshape(ex, x, BELAY_SHAPE(belay_tensor_numel(x) / j->length, j->length)) : NULL;
}

static const belay_tensor *group_of_each_row(belay_executor *ex, const job *j) {
  const belay_row_groups *groups = &j->how.groups;
  if (!groups->list) return NULL;
  const belay_row_groups_params params = {groups->lists_sizes, groups->covers, 0};
  const belay_tensor *result = belay_temporary(ex, ACL_INT64, BELAY_SHAPE(j->rows));
  belay_record(ex, &belay_kernel_row_groups, .inputs = BELAY_TENSORS(groups->list),
               .outputs = BELAY_TENSORS(result), BELAY_PARAMS(params));
  return result;
}

static const belay_tensor *new_scales(belay_executor *ex, const job *j) {
  belay_shape shape = j->shape;
  if (j->how.block > 0)
    shape.dims[shape.rank - 1] = belay_ceil_div(j->length, j->how.block);
  else
    --shape.rank;
  return j->rows > 0 ? belay_temporary(ex, ACL_FLOAT, &shape)
                     : belay_full(ex, ACL_FLOAT, &shape, belay_integer(ex, 0));
}

static belay_levels record(belay_executor *ex, job *j) {
  const belay_quantization *how = &j->how;
  const belay_shape table = table_shape(&how->groups, &j->shape);
  j->inputs[BELAY_QUANTIZE_FACTOR] = spread(ex, how->factor, &table);
  j->inputs[BELAY_QUANTIZE_OFFSET] = spread(ex, how->offset, &table);
  const bool is_packed = belay_dtype_in(how->dtype, BELAY_PACKED_TYPES);
  const belay_levels levels = {
      .dtype = how->dtype,
      .codes = belay_temporary(ex, is_packed ? ACL_INT8 : how->dtype, &j->shape),
      .scale = how->scaling != BELAY_SCALE_NONE ? new_scales(ex, j) : NULL,
      .offset = how->scaling == BELAY_SCALE_ASYMMETRIC ? new_scales(ex, j) : NULL};
  if (j->rows > 0) {
    for (int k = 0; k < BELAY_QUANTIZE_GROUPS; ++k) j->inputs[k] = as_matrix(ex, j, j->inputs[k]);
    j->inputs[BELAY_QUANTIZE_GROUPS] = group_of_each_row(ex, j);
    belay_record(ex, &belay_kernel_quantize, .inputs = {j->inputs, BELAY_QUANTIZE_INPUTS, NULL},
                 .outputs = BELAY_TENSORS(levels.codes, levels.scale, levels.offset,
                                          as_matrix(ex, j, j->sum), j->rstd),
                 BELAY_PARAMS(j->params));
  }
  return belay_executor_status(ex) == BELAY_OK ? levels : (belay_levels){0};
}

static bool holds(belay_executor *ex, belay_status status) {
  if (status != BELAY_OK) belay_executor_fail(ex, status);
  return status == BELAY_OK;
}

belay_levels belay_quantize(belay_executor *ex, const belay_tensor *x, belay_quantization how) {
  job j;
  if (!holds(ex, job_init(ex, x, how, &j))) return (belay_levels){0};
  j.inputs[BELAY_QUANTIZE_X] = x;
  return record(ex, &j);
}

belay_levels belay_quantize_rms_norm(belay_executor *ex, belay_rms_source source,
                                     belay_quantization how) {
  job j;
  if (!holds(ex, job_init(ex, source.x, how, &j)) ||
      !holds(ex, belay_expect_shape(source.residual, &j.shape)))
    return (belay_levels){0};
  j.params.source = BELAY_FROM_RMS_NORM;
  j.params.epsilon = (float)source.epsilon;
  j.inputs[BELAY_QUANTIZE_X] = source.x;
  j.inputs[BELAY_QUANTIZE_RESIDUAL] = source.residual;
  j.inputs[BELAY_QUANTIZE_GAMMA] = spread(ex, source.gamma, &j.shape);
  j.inputs[BELAY_QUANTIZE_BETA] = spread(ex, source.beta, &j.shape);
  if (source.out_sum) j.sum = belay_temporary(ex, source.out_sum->dtype, &j.shape);
  if (source.out_rstd) j.rstd = belay_temporary(ex, ACL_FLOAT, BELAY_SHAPE(j.rows));
  const belay_levels levels = record(ex, &j);
  return holds(ex, belay_norm_assign(ex, source.out_sum, j.sum)) &&
                 holds(ex, belay_norm_assign(ex, source.out_rstd, j.rstd))
             ? levels
             : (belay_levels){0};
}

// Makes `swiglu->dim` count from the end, so that it also fits a table.
static belay_status check_parts(belay_executor *ex, const belay_tensor *x, belay_swiglu *swiglu) {
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_expect_even_dim(x, &swiglu->dim));
  swiglu->dim -= x->shape.rank;
  return BELAY_OK;
}

static const belay_tensor *part_of(belay_executor *ex, const belay_tensor *x,
                                   const belay_swiglu *swiglu, bool is_gate) {
  if (!x) return NULL;
  const int64_t half = belay_tensor_dim(x, swiglu->dim) / 2;
  const int64_t number = is_gate != swiglu->gate_is_first;
  return swiglu->interleaves ? belay_slice(ex, x, swiglu->dim, number, half, 2)
                             : belay_slice(ex, x, swiglu->dim, number * half, half, 1);
}

const belay_tensor *belay_apply_swiglu(belay_executor *ex, const belay_tensor *x,
                                       belay_swiglu swiglu) {
  if (!holds(ex, check_parts(ex, x, &swiglu))) return NULL;
  return belay_map(ex, &belay_formula_clipped_swiglu, ACL_FLOAT, part_of(ex, x, &swiglu, true),
                   part_of(ex, x, &swiglu, false), belay_real(ex, swiglu.form.limit),
                   belay_real(ex, swiglu.form.alpha), belay_real(ex, swiglu.form.bias));
}

belay_levels belay_quantize_swiglu(belay_executor *ex, const belay_tensor *x,
                                   belay_dequantization from, belay_swiglu swiglu,
                                   belay_quantization how) {
  job j;
  if (!holds(ex, check_parts(ex, x, &swiglu)) ||
      !holds(ex, job_init(ex, part_of(ex, x, &swiglu, true), how, &j)))
    return (belay_levels){0};
  if (how.groups.list && swiglu.dim != -1) {
    belay_executor_fail(
        ex, belay_fail(BELAY_INVALID_ARGUMENT,
                       "%s is given, so the last dimension must be activated, and not %" PRId64,
                       belay_tensor_name(how.groups.list), swiglu.dim));
    return (belay_levels){0};
  }
  j.params.source = BELAY_FROM_SWIGLU;
  j.params.swiglu = swiglu.form;
  const belay_shape table = table_shape(&how.groups, &x->shape);
  const belay_tensor *whole[BELAY_QUANTIZE_HALF] = {
      [BELAY_QUANTIZE_X] = x,
      [BELAY_QUANTIZE_SCALE] = spread(ex, from.scale, &table),
      [BELAY_QUANTIZE_BIAS] = spread(ex, from.before ? from.before : from.after, &table),
      [BELAY_QUANTIZE_ROW_SCALE] = spread(ex, from.row_scale, &x->shape)};
  for (int k = 0; k < BELAY_QUANTIZE_HALF; ++k) {
    j.inputs[k] = part_of(ex, whole[k], &swiglu, true);
    j.inputs[BELAY_QUANTIZE_VALUE + k] = part_of(ex, whole[k], &swiglu, false);
  }
  return record(ex, &j);
}
