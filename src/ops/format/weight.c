// aclnnTransMatmulWeight, and the size of the memory that it works in.
#include <inttypes.h>

#include "acl/acl_rt.h"
#include "aclnnop/aclnn_trans_matmul_weight.h"
#include "base/chip.h"
#include "belay/expect.h"
#include "executor/format.h"
#include "executor/handle.h"
#include "executor/layout.h"
#include "ops/format/format.h"

static belay_status tile_shape(const char *name, const belay_shape *shape, aclDataType dtype,
                               belay_tiling *out_tiling) {
  return belay_tiling_init(out_tiling, name, shape, ACL_FORMAT_ND, ACL_FORMAT_FRACTAL_NZ,
                           belay_tile_width(ACL_FORMAT_FRACTAL_NZ, dtype));
}

static void describe(belay_tensor *weight, const belay_tiling *tiling) {
  weight->format = weight->storage_format = ACL_FORMAT_FRACTAL_NZ;
  weight->origin_shape = weight->shape;
  weight->storage_shape = tiling->storage;
  belay_dense_strides(weight->shape.dims, weight->shape.rank, weight->strides);
}

belay_status belay_plan_tile_weight(belay_executor *ex, const belay_tensor *weight) {
  BELAY_TRY(belay_expect_rank(weight, 2, BELAY_MAX_RANK));
  const int64_t most = weight->dtype == ACL_INT8 ? 6 : 2;
  if (weight->shape.rank > most)
    BELAY_TRY(belay_chip_refuse(
        (belay_chip_rule){.strong = BELAY_ON_310P | BELAY_ON_A2_A3, .source = "the manual"},
        "weight has shape %s, but must have rank at most %" PRId64 " in %s",
        belay_shape_text(&weight->shape).text, most, belay_dtype_name(weight->dtype)));
  if (belay_tensor_is_tiled(weight)) return BELAY_OK;
  belay_tiling tiling;
  BELAY_TRY(tile_shape(weight->name, &weight->shape, weight->dtype, &tiling));
  if (belay_tensor_lacks_room(weight, &tiling))
    return belay_chip_refuse(
        (belay_chip_rule){.weak = BELAY_ON_310P | BELAY_ON_A2_A3, .source = "the manual"},
        "weight has a storage of %" PRId64
        " elements, so belay leaves it in rows, but its "
        "tiles would take %" PRId64,
        weight->storage_shape.dims[0], belay_shape_numel(&tiling.storage));
  // The tiles would fill any gap.
  if (belay_strides_span(weight->shape.dims, weight->strides, weight->shape.rank) !=
      belay_tensor_numel(weight))
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "weight has shape %s and strides %s, but must fill its memory",
                      belay_shape_text(&weight->shape).text,
                      belay_dims_text(weight->strides, weight->shape.rank).text);

  const belay_tensor *rows = belay_temporary(ex, weight->dtype, &weight->shape);
  BELAY_TRY(belay_retile(ex, rows, weight));
  belay_tensor *tiles =
      (belay_tensor *)belay_as_strided(ex, weight, &weight->shape, weight->strides, 0);
  BELAY_TRY(belay_executor_status(ex));
  describe(tiles, &tiling);
  return belay_retile(ex, belay_as_tiled(ex, tiles), rows);
}

// llama.cpp converts on the default stream, and multiplies on another without ever waiting. That
// works on a chip, which is done in time. A CPU may not be.
belay_status belay_launch_tile_weight(const belay_operator *op, void *workspace,
                                      uint64_t workspace_size, aclOpExecutor *executor,
                                      aclrtStream stream) {
  BELAY_TRY(belay_operator_launch(op, workspace, workspace_size, executor, stream));
  return stream ? BELAY_OK : (belay_status)aclrtSynchronizeStream(NULL);
}

belay_status belay_describe_tiled_weight(const belay_tensor *handle) {
  belay_tensor *weight = (belay_tensor *)handle;
  belay_tiling tiling;
  BELAY_TRY(tile_shape("weight", &weight->shape, weight->dtype, &tiling));
  if (belay_format_is_tiled(weight->storage_format) || belay_tensor_lacks_room(weight, &tiling))
    return BELAY_OK;
  describe(weight, &tiling);
  // The tiles start at the view's first element. A tiled view's own offset would be a logical one.
  weight->storage->offset_elems += weight->offset;
  weight->offset = 0;
  return BELAY_OK;
}

static belay_status weight_size(const char *call, const aclIntArray *handle, aclDataType dtype,
                                bool is_first_version, uint64_t *out_size) {
  BELAY_TRY(belay_pointer_check(out_size, "weightTensorSize"));
  BELAY_TRY(belay_array_check(handle, ACL_INT64, "tensorShape"));
  const belay_ints dims = belay_ints_of(handle, "tensorShape");
  BELAY_TRY(belay_expect_count(dims, 2, BELAY_MAX_RANK));
  BELAY_TRY(belay_expect_each(dims, 0, BELAY_MAX_ELEMENTS));
  // The manual has no float32, but llama.cpp asks for it.
  BELAY_TRY(belay_expect_dtype_value(
      "dataType", dtype,
      BELAY_HALVES | BELAY_DTYPE(ACL_FLOAT) | BELAY_DTYPE(ACL_INT8) | BELAY_DTYPE(ACL_INT4)));
  belay_shape shape = {.rank = dims.count};
  for (int64_t d = 0; d < dims.count; ++d) shape.dims[d] = dims.values[d];
  belay_tiling tiling;
  BELAY_TRY(tile_shape("tensorShape", &shape, dtype, &tiling));

  belay_chip_rule rule = {
      .strong = BELAY_ON_310P | BELAY_ON_A2_A3, .source = "the manual", .call = call};
  const int64_t most = is_first_version ? 3 : 6;
  if (shape.rank > most || belay_shape_numel(&shape) == 0)
    BELAY_TRY(belay_chip_refuse(
        rule, "tensorShape is %s, but must have no zero and at most %" PRId64 " entries",
        belay_shape_text(&shape).text, most));
  rule.strong = BELAY_ON_310P;
  rule.accepting = BELAY_ON_A2_A3;
  if (is_first_version && shape.rank == 3)
    BELAY_TRY(belay_chip_refuse(rule, "tensorShape is %s, but must have 2 entries",
                                belay_shape_text(&shape).text));
  *out_size = (uint64_t)belay_shape_numel(&tiling.storage);
  return BELAY_OK;
}

aclnnStatus aclnnCalculateMatmulWeightSize(const aclIntArray *tensorShape,
                                           uint64_t *weightTensorSize) {
  return belay_conclude(__func__,
                        weight_size(__func__, tensorShape, ACL_FLOAT16, true, weightTensorSize));
}

aclnnStatus aclnnCalculateMatmulWeightSizeV2(const aclIntArray *tensorShape, aclDataType dataType,
                                             uint64_t *weightTensorSize) {
  return belay_conclude(__func__,
                        weight_size(__func__, tensorShape, dataType, false, weightTensorSize));
}
