#include <inttypes.h>

#include "belay/expect.h"
#include "kernels/formulas/index.h"
#include "kernels/index/segments.h"
#include "ops/index/plans.h"
#include "ops/reduce/reduce.h"

belay_status belay_plan_embedding_backward(belay_executor *ex, const belay_tensor *grad,
                                           const belay_tensor *indices, int64_t row_count,
                                           int64_t padding, bool scale_by_frequency,
                                           const belay_tensor *out) {
  BELAY_TRY(belay_expect_rank(grad, 1, BELAY_MAX_RANK));
  BELAY_TRY(belay_expect_range("numWeights", row_count, 0, INT64_MAX));
  const belay_shape *shape = BELAY_SHAPE(row_count, belay_tensor_dim(grad, -1));
  const belay_tensor *table = belay_output_view(ex, out, grad, shape);
  belay_indexing rows;
  BELAY_TRY(belay_indexing_slices(ex, table, 0, indices, &rows));
  BELAY_TRY(belay_expect_numel(grad, belay_shape_numel(&rows.shape)));
  grad = belay_reshape(ex, grad, &rows.shape);

  const belay_tensor *zero = belay_integer(ex, 0);
  const aclDataType wide = belay_combine_dtype(BELAY_COMBINE_ADD, out->dtype);
  BELAY_TRY(belay_indexed_check(ex, &rows));
  if (wide == out->dtype && !scale_by_frequency) {
    // The table is the largest tensor of many models, so it is summed where it lies.
    BELAY_TRY(belay_copy(ex, table, zero));
    BELAY_TRY(belay_indexed_update(ex, table, &rows, grad, BELAY_COMBINE_ADD, table));
  } else {
    const belay_tensor *sums = belay_indexed_sum(ex, shape, &rows, belay_cast(ex, grad, wide));
    if (scale_by_frequency) {
      const belay_tensor *column = belay_broadcast(ex, zero, BELAY_SHAPE(row_count, 1));
      BELAY_TRY(belay_indexing_slices(ex, column, 0, indices, &rows));
      sums = belay_map(ex, &belay_formula_scattered_mean, wide, sums,
                       belay_indexed_sum(ex, &column->shape, &rows, belay_integer(ex, 1)));
    }
    BELAY_TRY(belay_copy(ex, table, sums));
  }
  if (padding < 0 || padding >= row_count) return BELAY_OK;
  return belay_copy(ex, belay_select(ex, table, 0, padding), zero);
}

belay_status belay_plan_embedding_renorm(belay_executor *ex, const belay_tensor *self,
                                         const belay_tensor *indices, double max_norm,
                                         double norm_type) {
  BELAY_TRY(belay_expect_rank(self, 2, 2));
  belay_indexing indexing;
  BELAY_TRY(belay_indexing_slices(ex, self, 0, belay_flatten(ex, indices), &indexing));
  indexing.params.wraps = true;
  // Every row is read before any is written, so one that is named twice is scaled once.
  const belay_tensor *rows = belay_indexed_read(ex, self, &indexing);
  const belay_tensor *norms =
      belay_reduce_norm(ex, rows, norm_type, BELAY_DIM(1), true, belay_dtype_compute(self->dtype));
  rows = belay_map(ex, &belay_formula_limit_row_norm, self->dtype, rows, norms,
                   belay_real(ex, max_norm));
  return belay_indexed_update(ex, self, &indexing, rows, BELAY_COMBINE_REPLACE, self);
}

static belay_status check_bag_args(const belay_embedding_bag_args *args) {
  BELAY_TRY(belay_expect_rank(args->weight, 2, 2));
  BELAY_TRY(belay_expect_rank(args->indices, 1, 1));
  BELAY_TRY(belay_expect_rank(args->offsets, 1, 1));
  BELAY_TRY(belay_expect_range("mode", args->mode, BELAY_BAG_SUM, BELAY_BAG_MAX));
  BELAY_TRY(belay_expect_range("the length of offsets", args->offsets->shape.dims[0],
                               args->include_last_offset, INT64_MAX));
  BELAY_TRY(belay_expect_shape(args->sample_weights, &args->indices->shape));
  if (args->sample_weights && args->mode != BELAY_BAG_SUM)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "mode is %" PRId64 ", but perSampleWeights needs 0, which is sum",
                      args->mode);
  return belay_expect_same_dtype(args->output, args->weight);
}

belay_status belay_plan_embedding_bag(belay_executor *ex, const belay_embedding_bag_args *args) {
  BELAY_TRY(check_bag_args(args));
  belay_indexing rows;
  BELAY_TRY(belay_indexing_slices(ex, args->weight, 0, args->indices, &rows));
  BELAY_TRY(belay_indexed_check(ex, &rows));

  const int64_t bag_count = args->offsets->shape.dims[0] - args->include_last_offset;
  const belay_shape *shape = BELAY_SHAPE(bag_count, args->weight->shape.dims[1]);
  const belay_tensor *result = belay_temporary(ex, args->weight->dtype, shape);
  const belay_tensor *bag_of_index = belay_temporary(ex, ACL_INT64, &args->indices->shape);
  const belay_tensor *sizes = belay_temporary(ex, ACL_INT64, BELAY_SHAPE(bag_count));
  const belay_tensor *max_rows =
      args->mode == BELAY_BAG_MAX ? belay_temporary(ex, ACL_INT64, shape) : NULL;
  const belay_bag_params params = {args->mode, args->padding};
  BELAY_TRY(belay_record(
      ex, &belay_kernel_embedding_bag,
      .inputs = BELAY_TENSORS(args->weight, belay_cast(ex, args->indices, ACL_INT64),
                              belay_cast(ex, args->offsets, ACL_INT64),
                              belay_cast(ex, args->sample_weights, ACL_DOUBLE)),
      .outputs = BELAY_TENSORS(result, bag_of_index, sizes, max_rows), BELAY_PARAMS(params)));

  BELAY_TRY(belay_assign(ex, args->output, result));
  BELAY_TRY(belay_assign(ex, args->bag_sizes, sizes));
  // torch-npu leaves these two empty when the backward does not need them.
  if (belay_tensor_numel(args->bag_of_index) > 0)
    BELAY_TRY(belay_assign(ex, args->bag_of_index, bag_of_index));
  if (!max_rows && belay_tensor_numel(args->max_rows) == 0) return BELAY_OK;
  return belay_assign(ex, args->max_rows, max_rows ? max_rows : sizes);
}
