// The plans of the dense products.
#include <inttypes.h>

#include "belay/expect.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/matmul.h"
#include "ops/matmul/limits.h"

static belay_status expect_ranks(const belay_product *product, int64_t a_rank, int64_t b_rank) {
  BELAY_TRY(belay_expect_rank(product->a, a_rank, a_rank));
  return belay_expect_rank(product->b, b_rank, b_rank);
}

belay_status belay_plan_product(belay_executor *ex, belay_product product, int64_t a_rank,
                                int64_t b_rank, const belay_tensor *out) {
  BELAY_TRY(expect_ranks(&product, a_rank, b_rank));
  BELAY_TRY(belay_limit_weight(product.b));
  return belay_matmul_into(ex, &product, out);
}

// The batch joins the depth, which makes it one product.
belay_status belay_plan_batch_sum(belay_executor *ex, belay_product product,
                                  const belay_tensor *out) {
  BELAY_TRY(expect_ranks(&product, 3, 3));
  belay_shape shape;
  BELAY_TRY(belay_matmul_shape(product.a, product.b, &shape));
  const int64_t depth =
      belay_shape_numel(BELAY_SHAPE(shape.dims[0], belay_tensor_dim(product.a, -1)));
  const belay_tensor *a = belay_transpose(ex, belay_broadcast_batch(ex, product.a, &shape), 0, 1);
  const belay_tensor *b = belay_broadcast_batch(ex, product.b, &shape);
  product.a = belay_reshape(ex, a, BELAY_SHAPE(shape.dims[1], depth));
  product.b = belay_reshape(ex, b, BELAY_SHAPE(depth, shape.dims[2]));
  return belay_matmul_into(ex, &product, out);
}

// Nothing is summed, so this is elementwise, and keeps the sign of a zero.
belay_status belay_plan_outer(belay_executor *ex, belay_product product, const belay_tensor *out) {
  BELAY_TRY(expect_ranks(&product, 1, 1));
  aclDataType dtype = belay_dtype_promote(product.a->dtype, product.b->dtype);
  if (product.addend) dtype = belay_dtype_promote(dtype, product.addend->dtype);
  BELAY_TRY(belay_expect_can_hold(out, dtype));
  dtype = belay_dtype_compute(dtype);
  const belay_tensor *result =
      belay_map(ex, &belay_formula_mul, dtype, belay_unsqueeze(ex, product.a, 1), product.b);
  if (result && product.addend) {
    result = belay_map(ex, &belay_formula_scale_and_add, dtype, result, product.alpha,
                       belay_broadcast(ex, product.addend, &result->shape), product.beta);
  }
  return belay_assign(ex, out, result);
}

belay_status belay_plan_cross(belay_executor *ex, const belay_tensor *self,
                              const belay_tensor *other, int64_t dim, const belay_tensor *out) {
  const belay_tensors operands = BELAY_TENSORS(self, other);
  belay_shape shape;
  aclDataType dtype;
  BELAY_TRY(belay_result_shape(operands, &shape));
  BELAY_TRY(belay_result_dtype(operands, &dtype));
  BELAY_TRY(belay_expect_can_hold(out, dtype));
  BELAY_TRY(belay_expect_shape(out, &shape));
  BELAY_TRY(belay_expect_rank(out, 1, BELAY_MAX_RANK));
  BELAY_TRY(belay_wrap_dim("dim", out, &dim));
  if (shape.dims[dim] != 3) {
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "self and other broadcast to %s, but dimension %" PRId64 " must have size 3",
                      belay_shape_text(&shape).text, dim);
  }
  const belay_tensor *a[3];
  const belay_tensor *b[3];
  for (int i = 0; i < 3; ++i) {
    a[i] = belay_select(ex, belay_broadcast(ex, self, &shape), dim, i);
    b[i] = belay_select(ex, belay_broadcast(ex, other, &shape), dim, i);
  }
  for (int i = 0; i < 3; ++i) {
    const int j = (i + 1) % 3;
    const int k = (i + 2) % 3;
    belay_copy(ex, belay_select(ex, out, dim, i),
               belay_map(ex, &belay_formula_difference_of_products, dtype, a[j], b[k], a[k], b[j]));
  }
  return belay_executor_status(ex);
}
