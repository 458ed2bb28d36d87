// Products with quantized weights.
#include <inttypes.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "executor/format.h"
#include "kernels/matmul/matmul.h"
#include "ops/matmul/limits.h"

// A scale or an offset, as one value for each group and column.
static belay_status per_group(belay_executor *ex, const belay_tensor *x, const belay_shape *shape,
                              const belay_tensor **out_view) {
  if (!x) return BELAY_OK;
  const int64_t numel = belay_tensor_numel(x);
  if (numel == 1) {
    x = belay_reshape(ex, x, BELAY_RANK_0);
  } else if (shape->dims[0] == 1 && numel == shape->dims[1]) {
    x = belay_reshape(ex, x, shape);
  } else {
    BELAY_TRY(belay_expect_shape(x, shape));
  }
  *out_view = belay_broadcast(ex, x, shape);
  return belay_executor_status(ex);
}

// The shape of `x @ weight`. Words of int4 hold neighbouring rows if there are too few for `x`, and
// otherwise neighbouring columns.
static belay_status product_shape(const belay_tensor *x, const belay_tensor *weight,
                                  belay_shape *out_shape) {
  if (weight->dtype != ACL_INT32) return belay_matmul_shape(x, weight, out_shape);
  const int packed = weight->shape.dims[0] == belay_tensor_dim(x, -1);
  if (weight->shape.dims[packed] > 1 && weight->strides[packed] != 1)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s packs int4 along dimension %d, whose stride is %" PRId64 " but must be 1",
                      weight->name, packed, weight->strides[packed]);
  belay_tensor unpacked = *weight;
  unpacked.shape.dims[packed] *= BELAY_INT4_PER_WORD;
  return belay_matmul_shape(x, &unpacked, out_shape);
}

belay_status belay_record_quantized_product(belay_executor *ex, const belay_tensor *x,
                                            const belay_quantized_tensor *weight,
                                            const belay_tensor *bias, const belay_tensor *out) {
  BELAY_TRY(belay_executor_status(ex));
  const belay_tensor *integers = weight->integers;
  belay_quantized_params params = {
      .group_size = weight->group_size,
      .packs_rows = integers->shape.dims[0] != belay_tensor_dim(x, -1)};
  // Only a weight one word across can have its words across its runs.
  if (integers->dtype == ACL_INT32 && belay_tensor_is_transposed(integers) != params.packs_rows)
    integers = belay_untile(ex, integers);
  integers = belay_right_factor(ex, integers, &params.cut);
  return belay_record(ex, &belay_kernel_quantized_matmul,
                      .inputs = BELAY_TENSORS(x, integers, bias, weight->scale, weight->offset),
                      .outputs = BELAY_TENSORS(out), BELAY_PARAMS(params));
}

belay_status belay_plan_quantized_product(belay_executor *ex, const belay_tensor *x,
                                          belay_quantized_tensor weight, const belay_tensor *bias,
                                          const belay_tensor *out) {
  const belay_quantized_tensor given = weight;
  BELAY_TRY(belay_expect_rank(x, 2, BELAY_MAX_RANK));
  BELAY_TRY(belay_expect_rank(weight.integers, 2, 2));
  BELAY_TRY(belay_expect_range("antiquantGroupSize", weight.group_size, 0, INT32_MAX));
  belay_shape shape;
  BELAY_TRY(product_shape(x, weight.integers, &shape));
  BELAY_TRY(belay_expect_shape(out, &shape));
  const int64_t depth = belay_max(belay_tensor_dim(x, -1), 1);
  const int64_t group_size = weight.group_size ? weight.group_size : depth;
  const belay_shape groups = {2, {belay_ceil_div(depth, group_size), belay_tensor_dim(out, -1)}};
  BELAY_TRY(per_group(ex, weight.scale, &groups, &weight.scale));
  BELAY_TRY(per_group(ex, weight.offset, &groups, &weight.offset));
  BELAY_TRY(belay_limit_quantized_product(x, &given, bias, out));
  weight.group_size = group_size;
  return belay_record_quantized_product(ex, x, &weight,
                                        bias ? belay_broadcast(ex, bias, &shape) : NULL, out);
}
