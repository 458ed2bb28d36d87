#include "ops/matmul/integers.h"

#include "belay/expect.h"
#include "kernels/formulas/arithmetic.h"
#include "ops/matmul/limits.h"
#include "ops/shape/shape.h"

// A scale for each of `count` lines may have dimensions of size one on either side.
static const belay_tensor *as_vector(belay_executor *ex, const belay_tensor *scale, int64_t count) {
  if (!scale || belay_tensor_numel(scale) != count || scale->dtype == ACL_FLOAT8_E8M0) return scale;
  for (int64_t d = 0; d < scale->shape.rank; ++d)
    if (scale->shape.dims[d] == count) return belay_flatten(ex, scale);
  return scale;
}

belay_status belay_plan_integer_product(belay_executor *ex, belay_integer_product p,
                                        const belay_tensor *out) {
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_expect_rank(p.a, 2, BELAY_MAX_RANK - 2));
  BELAY_TRY(belay_expect_rank(p.b, 2, BELAY_MAX_RANK - 2));
  BELAY_TRY(belay_expect_rank(out, 2, BELAY_MAX_RANK - 2));
  p.offset = belay_unless_empty(p.offset);
  p.assist = belay_unless_empty(p.assist);
  BELAY_TRY(belay_expect_dtype(p.offset, BELAY_GEMM_TYPES));
  const belay_integer_product given = p;
  const bool is_mixed = p.a->dtype == ACL_INT8 && belay_dtype_in(p.b->dtype, BELAY_INT4S);
  if (is_mixed ? p.bias : p.assist)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s is given, but must be null %s x1 is int8 and x2 int4",
                      is_mixed ? "bias" : "yOffset", is_mixed ? "since" : "unless");
  if (p.a->dtype == ACL_INT8 && !is_mixed && p.group_size == 0) {
    p.row_scale = as_vector(ex, p.row_scale, belay_tensor_dim(out, -2));
    p.column_scale = as_vector(ex, p.column_scale, belay_tensor_dim(out, -1));
  }
  if (p.transposes_a && p.a->dtype == ACL_INT32) {
    p.a = belay_unpack_factor(ex, p.a, -1);
    p.b = belay_unpack_factor(ex, p.b, -1);
  }
  if (p.transposes_a) belay_transpose_factor(ex, &p.a, &p.row_scale);
  if (p.transposes_b) belay_transpose_factor(ex, &p.b, &p.column_scale);
  BELAY_TRY(belay_executor_status(ex));

  belay_weight weight = {p.b, p.column_scale, .bias = is_mixed ? p.assist : p.bias};
  belay_scaled_product product = {p.a, p.row_scale, &weight, 1, .activation = p.activation};
  BELAY_TRY(belay_read_group_size(p.group_size, &product));
  if (p.offset && p.offset->shape.rank == 2 && belay_dtype_in(given.a->dtype, BELAY_INT4S)) {
    weight.offset = belay_map(ex, &belay_formula_neg, ACL_FLOAT,
                              p.transposes_b ? belay_transpose(ex, p.offset, 0, 1) : p.offset);
  } else {
    if (p.offset && belay_tensor_numel(p.offset) != 1)
      BELAY_TRY(belay_expect_shape(p.offset, BELAY_SHAPE(belay_tensor_dim(out, -1))));
    product.out_offset =
        out->dtype == ACL_INT8 ? belay_output_offset(ex, p.column_scale, p.offset) : p.offset;
  }
  BELAY_TRY(belay_plan_scaled_product(ex, &product, out));
  return belay_limit_integer_product(&given, out);
}
