// Products with quantized weights.
#include "base/arith.h"
#include "belay/expect.h"
#include "ops/matmul/limits.h"
#include "ops/shape/shape.h"

// A scale or an offset has one value, or one for each of `groups` and each column.
static belay_status per_group(belay_executor *ex, const belay_shape *groups,
                              const belay_tensor **x) {
  if (!*x) return BELAY_OK;
  const int64_t numel = belay_tensor_numel(*x);
  if (numel != 1 && (groups->dims[0] != 1 || numel != groups->dims[1]))
    return belay_expect_shape(*x, groups);
  *x = belay_flatten(ex, *x);
  return belay_executor_status(ex);
}

belay_status belay_plan_requantized_product(belay_executor *ex, const belay_tensor *x,
                                            belay_quantized_tensor weight, const belay_tensor *bias,
                                            const belay_tensor *out_scale,
                                            const belay_tensor *out_offset,
                                            const belay_tensor *out) {
  const belay_quantized_tensor given = weight;
  BELAY_TRY(belay_expect_rank(x, 2, BELAY_MAX_RANK - 2));
  BELAY_TRY(belay_expect_rank(weight.integers, 2, BELAY_MAX_RANK - 2));
  BELAY_TRY(belay_expect_range("antiquantGroupSize", weight.group_size, 0, INT32_MAX));
  const int64_t depth = belay_max(belay_tensor_dim(x, -1), 1);
  const int64_t group_size = weight.group_size ? weight.group_size : depth;
  const belay_shape values = belay_weight_shape(weight.integers, belay_tensor_dim(x, -1));
  const belay_shape groups = {2, {belay_ceil_div(depth, group_size), values.dims[values.rank - 1]}};
  BELAY_TRY(per_group(ex, &groups, &weight.scale));
  BELAY_TRY(per_group(ex, &groups, &weight.offset));

  out_scale = belay_unless_empty(out_scale);
  out_offset = belay_unless_empty(out_offset);
  if (out_offset && !out_scale)
    return belay_fail(BELAY_INVALID_ARGUMENT, "quantOffset is given, but needs quantScale");
  BELAY_TRY(belay_expect_dtype(out, out_scale ? BELAY_DTYPE(ACL_INT8) : BELAY_GEMM_TYPES));
  BELAY_TRY(per_group(ex, BELAY_SHAPE(1, groups.dims[1]), &out_scale));
  BELAY_TRY(per_group(ex, BELAY_SHAPE(1, groups.dims[1]), &out_offset));
  const belay_scaled_product product = {
      .x = x,
      .weights = &(belay_weight){weight.integers, weight.scale, weight.offset, bias},
      .weight_count = 1,
      .block_depth = group_size,
      .out_scale = out_scale,
      .out_offset = belay_output_offset(ex, out_scale, out_offset)};
  BELAY_TRY(belay_plan_scaled_product(ex, &product, out));
  return belay_limit_quantized_product(x, &given, bias, out);
}
