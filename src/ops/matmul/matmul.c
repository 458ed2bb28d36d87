#include "ops/matmul/matmul.h"

#include <inttypes.h>

#include "base/arith.h"
#include "base/chip.h"
#include "belay/expect.h"
#include "executor/format.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/matmul.h"
#include "kernels/matmul/matmul.h"

static belay_shape leading_shape(const belay_tensor *x) {
  belay_shape shape = x->shape;
  shape.rank = belay_max(shape.rank - 2, 0);
  return shape;
}

belay_status belay_batch_shape(const belay_tensor *a, const belay_tensor *b, int64_t rows,
                               int64_t columns, belay_shape *out_shape) {
  const belay_shape left = leading_shape(a);
  const belay_shape right = leading_shape(b);
  if (!belay_shape_broadcast(&left, &right, out_shape)) {
    return belay_fail(
        BELAY_INVALID_ARGUMENT,
        "%s has shape %s and %s has shape %s, but their batch dimensions must broadcast",
        belay_tensor_name(a), belay_shape_text(&a->shape).text, belay_tensor_name(b),
        belay_shape_text(&b->shape).text);
  }
  out_shape->dims[out_shape->rank++] = rows;
  out_shape->dims[out_shape->rank++] = columns;
  return BELAY_OK;
}

const belay_tensor *belay_broadcast_batch(belay_executor *ex, const belay_tensor *x,
                                          const belay_shape *shape) {
  if (!x) return NULL;
  belay_shape wanted = *shape;
  wanted.dims[wanted.rank - 2] = belay_tensor_dim(x, -2);
  wanted.dims[wanted.rank - 1] = belay_tensor_dim(x, -1);
  return belay_broadcast(ex, x, &wanted);
}

belay_status belay_matmul_shape(const belay_tensor *a, const belay_tensor *b,
                                belay_shape *out_shape) {
  BELAY_TRY(belay_expect_rank(a, 1, BELAY_MAX_RANK));
  BELAY_TRY(belay_expect_rank(b, 1, BELAY_MAX_RANK));
  const bool has_rows = a->shape.rank > 1;
  const bool has_columns = b->shape.rank > 1;
  const int64_t depth = belay_tensor_dim(b, has_columns ? -2 : -1);
  if (belay_tensor_dim(a, -1) != depth) {
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s has shape %s, but its last dimension must be %" PRId64
                      " to multiply %s, of shape %s",
                      belay_tensor_name(a), belay_shape_text(&a->shape).text, depth,
                      belay_tensor_name(b), belay_shape_text(&b->shape).text);
  }
  BELAY_TRY(belay_batch_shape(a, b, 1, 1, out_shape));
  out_shape->rank -= 2;
  if (has_rows) out_shape->dims[out_shape->rank++] = belay_tensor_dim(a, -2);
  if (has_columns) out_shape->dims[out_shape->rank++] = belay_tensor_dim(b, -1);
  return BELAY_OK;
}

// `x`, which has the shape of the product, with the dimensions that vector operands left out.
static const belay_tensor *as_matrices(belay_executor *ex, const belay_product *product,
                                       const belay_tensor *x) {
  if (x && product->b->shape.rank == 1) x = belay_unsqueeze(ex, x, x->shape.rank);
  if (x && product->a->shape.rank == 1) x = belay_unsqueeze(ex, x, x->shape.rank - 1);
  return x;
}

static const belay_tensor *as_gemm_type(belay_executor *ex, const belay_tensor *x) {
  return x && !belay_dtype_in(x->dtype, BELAY_GEMM_TYPES) ? belay_cast(ex, x, ACL_FLOAT) : x;
}

const belay_tensor *belay_right_factor(belay_executor *ex, const belay_tensor *b,
                                       belay_cut *out_cut) {
  *out_cut = BELAY_UNCUT;
  if (!belay_tensor_is_tiled(b)) return b;
  bool is_transposed = false;
  b = belay_as_runs(ex, b, &is_transposed);
  *out_cut = is_transposed ? BELAY_CUT_ROWS : BELAY_CUT_COLUMNS;
  return b;
}

// Gives the product in `shape`: in `out` if that is present, which only float32 sums allow.
static const belay_tensor *multiply(belay_executor *ex, const belay_product *product,
                                    const belay_shape *shape, aclDataType dtype,
                                    const belay_tensor *out) {
  const aclDataType sums = belay_matmul_dtype(dtype);
  const bool is_wide = sums != ACL_FLOAT;
  const belay_tensor *a = is_wide ? belay_cast(ex, product->a, sums) : as_gemm_type(ex, product->a);
  const belay_tensor *b = product->b;
  if (is_wide || b->shape.rank == 1 || !belay_dtype_in(b->dtype, BELAY_GEMM_TYPES))
    b = belay_untile(ex, b);
  b = is_wide ? belay_cast(ex, b, sums) : as_gemm_type(ex, b);
  if (product->a->shape.rank == 1) a = belay_unsqueeze(ex, a, 0);
  if (product->b->shape.rank == 1) b = belay_unsqueeze(ex, b, 1);
  const belay_tensor *addend = is_wide ? product->addend : as_gemm_type(ex, product->addend);
  if (addend) addend = belay_broadcast(ex, addend, shape);
  const belay_tensor *result = out ? out : belay_temporary(ex, is_wide ? sums : dtype, shape);
  const belay_tensor *c = as_matrices(ex, product, result);
  if (!c) return NULL;
  a = belay_broadcast_batch(ex, a, &c->shape);
  b = belay_broadcast_batch(ex, b, &c->shape);

  if (!is_wide) {
    addend = as_matrices(ex, product, addend);
    belay_matmul_params params = {.in_pairs = product->a->dtype == ACL_BF16 &&
                                              product->b->dtype == ACL_BF16};
    b = belay_right_factor(ex, b, &params.cut);
    belay_record(ex, &belay_kernel_matmul, BELAY_PARAMS(params),
                 .inputs = BELAY_TENSORS(a, b, addend, product->alpha, product->beta),
                 .outputs = BELAY_TENSORS(c));
    return belay_executor_status(ex) ? NULL : result;
  }
  belay_record(ex, &belay_kernel_wide_matmul, .inputs = BELAY_TENSORS(a, b),
               .outputs = BELAY_TENSORS(c));
  if (addend || product->alpha) {
    const belay_tensor *one = belay_integer(ex, 1);
    // As in BLAS, an alpha of zero ignores the product, even if that is NaN.
    if (product->alpha)
      result =
          belay_map(ex, &belay_formula_where, sums, product->alpha, result, belay_integer(ex, 0));
    result = belay_map(ex, &belay_formula_scale_and_add, sums, result,
                       product->alpha ? product->alpha : one,
                       addend ? addend : belay_integer(ex, 0), product->beta ? product->beta : one);
  }
  return belay_cast(ex, result, dtype);
}

const belay_tensor *belay_matmul_add(belay_executor *ex, const belay_tensor *a,
                                     const belay_tensor *b, const belay_tensor *addend,
                                     aclDataType dtype) {
  if (belay_executor_status(ex)) return NULL;
  belay_shape shape;
  const belay_status status = belay_matmul_shape(a, b, &shape);
  if (status) return belay_executor_fail(ex, status);
  return multiply(ex, &(belay_product){a, b, .addend = addend}, &shape, dtype, NULL);
}

const belay_tensor *belay_matmul(belay_executor *ex, const belay_tensor *a, const belay_tensor *b,
                                 aclDataType dtype) {
  return belay_matmul_add(ex, a, b, NULL, dtype);
}

belay_status belay_matmul_into(belay_executor *ex, const belay_product *product,
                               const belay_tensor *out) {
  BELAY_TRY(belay_executor_status(ex));
  belay_shape shape;
  BELAY_TRY(belay_matmul_shape(product->a, product->b, &shape));
  aclDataType dtype = belay_dtype_promote(product->a->dtype, product->b->dtype);
  if (product->addend) dtype = belay_dtype_promote(dtype, product->addend->dtype);
  BELAY_TRY(belay_expect_can_hold(out, dtype));
  dtype = belay_dtype_promote(dtype, out->dtype);
  if (belay_dtype_in(dtype, BELAY_GEMM_TYPES) && belay_shape_equal(&shape, &out->shape)) {
    multiply(ex, product, &shape, dtype, out);
    return belay_executor_status(ex);
  }
  return belay_assign(ex, out, multiply(ex, product, &shape, dtype, NULL));
}

const belay_tensor *belay_cube_operand(belay_executor *ex, const belay_tensor *x,
                                       int8_t cube_math_type) {
  enum { MAY_NARROW = 1, USES_FLOAT16 = 2 };
  if (!x || x->dtype != ACL_FLOAT || belay_chip_value(BELAY_FACT_FLOAT32_CUBE) ||
      (cube_math_type != MAY_NARROW && cube_math_type != USES_FLOAT16))
    return x;
  belay_tensor *rounded =
      (belay_tensor *)belay_cast(ex, belay_cast(ex, belay_untile(ex, x), ACL_FLOAT16), ACL_FLOAT);
  if (!rounded) return x;
  rounded->name = x->name;
  return rounded;
}

belay_product belay_on_cube(belay_executor *ex, belay_product product, int8_t cube_math_type) {
  product.a = belay_cube_operand(ex, product.a, cube_math_type);
  product.b = belay_cube_operand(ex, product.b, cube_math_type);
  return product;
}
