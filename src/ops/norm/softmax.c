#include "belay/expect.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/logic.h"
#include "kernels/norm/kernels.h"
#include "ops/norm/norm.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape.h"

// With this many elements after `dim`, vectors that run across rows beat gathering each row.
#define ACROSS_ROWS_MIN 8

// Whether the row kernels should do the work. The shape decides, so that strides change no bit.
static bool by_rows(const belay_tensor *x, int64_t dim, aclDataType dtype) {
  const belay_shape *shape = &x->shape;
  return dtype != ACL_DOUBLE && x->dtype != ACL_DOUBLE && shape->rank > 0 &&
         belay_dims_product(shape->dims + dim + 1, shape->rank - dim - 1) < ACROSS_ROWS_MIN;
}

// Runs a row kernel along `dim` of one or two inputs.
static const belay_tensor *along(belay_executor *ex, const belay_kernel *kernel,
                                 const belay_tensor *first, const belay_tensor *second, int64_t dim,
                                 aclDataType dtype) {
  const belay_tensor *result = belay_temporary(ex, dtype, &first->shape);
  const belay_tensor *operands[] = {result, first, second};
  const int64_t input_count = second ? 2 : 1;
  for (int64_t k = 0; k <= input_count && dim != first->shape.rank - 1; ++k)
    operands[k] = belay_move_dim(ex, operands[k], dim, -1);
  const belay_status status = belay_record(ex, kernel, .inputs = {operands + 1, input_count, NULL},
                                           .outputs = {operands, 1, NULL});
  return status == BELAY_OK ? result : NULL;
}

static const belay_tensor *forward(belay_executor *ex, const belay_tensor *x, int64_t dim,
                                   aclDataType dtype, bool is_log) {
  if (belay_executor_status(ex) != BELAY_OK) return NULL;
  const belay_status status = belay_wrap_dim("dim", x, &dim);
  if (status != BELAY_OK) return belay_executor_fail(ex, status);
  if (belay_tensor_numel(x) == 0) return belay_temporary(ex, dtype, &x->shape);
  if (by_rows(x, dim, dtype))
    return along(ex, is_log ? &belay_kernel_log_softmax : &belay_kernel_softmax, x, NULL, dim,
                 dtype);

  const aclDataType wide = belay_dtype_compute(belay_dtype_promote(x->dtype, dtype));
  const belay_tensor *shifted =
      belay_map(ex, &belay_formula_sub, wide, x, belay_reduce_max(ex, x, BELAY_DIM(dim), true));
  const belay_tensor *terms = belay_map(ex, &belay_formula_exp, wide, shifted);
  const belay_tensor *sum = belay_reduce_sum(ex, terms, BELAY_DIM(dim), true, wide);
  if (!is_log) return belay_map(ex, &belay_formula_div, dtype, terms, sum);
  return belay_map(ex, &belay_formula_sub, dtype, shifted,
                   belay_map(ex, &belay_formula_log, wide, sum));
}

static const belay_tensor *backward(belay_executor *ex, const belay_tensor *dy,
                                    const belay_tensor *y, int64_t dim, aclDataType dtype,
                                    bool is_log) {
  if (belay_executor_status(ex) != BELAY_OK) return NULL;
  belay_status status = belay_wrap_dim("dim", y, &dim);
  if (status == BELAY_OK) status = belay_expect_shape(dy, &y->shape);
  if (status != BELAY_OK) return belay_executor_fail(ex, status);
  if (dy->dtype != ACL_DOUBLE && by_rows(y, dim, dtype))
    return along(ex, is_log ? &belay_kernel_log_softmax_backward : &belay_kernel_softmax_backward,
                 dy, y, dim, dtype);

  const aclDataType wide = belay_dtype_compute(belay_dtype_promote(y->dtype, dtype));
  const belay_tensor *sum = belay_reduce_sum(
      ex, is_log ? dy : belay_map(ex, &belay_formula_mul, wide, dy, y), BELAY_DIM(dim), true, wide);
  if (!is_log)
    return belay_map(ex, &belay_formula_mul, dtype, y,
                     belay_map(ex, &belay_formula_sub, wide, dy, sum));
  const belay_tensor *softmax = belay_map(ex, &belay_formula_exp, wide, y);
  return belay_map(ex, &belay_formula_sub, dtype, dy,
                   belay_map(ex, &belay_formula_mul, wide, softmax, sum));
}

const belay_tensor *belay_softmax(belay_executor *ex, const belay_tensor *x, int64_t dim,
                                  aclDataType dtype) {
  return forward(ex, x, dim, dtype, false);
}

const belay_tensor *belay_log_softmax(belay_executor *ex, const belay_tensor *x, int64_t dim,
                                      aclDataType dtype) {
  return forward(ex, x, dim, dtype, true);
}

const belay_tensor *belay_softmax_backward(belay_executor *ex, const belay_tensor *dy,
                                           const belay_tensor *y, int64_t dim, aclDataType dtype) {
  return backward(ex, dy, y, dim, dtype, false);
}

const belay_tensor *belay_log_softmax_backward(belay_executor *ex, const belay_tensor *dy,
                                               const belay_tensor *y, int64_t dim,
                                               aclDataType dtype) {
  return backward(ex, dy, y, dim, dtype, true);
}

const belay_tensor *belay_scale_and_mask(belay_executor *ex, const belay_tensor *x, double scale,
                                         const belay_tensor *mask, bool is_causal, double fill) {
  if (belay_executor_status(ex) != BELAY_OK) return NULL;
  if (is_causal) {
    const belay_status status = belay_expect_rank(x, 2, BELAY_MAX_RANK);
    if (status != BELAY_OK) return belay_executor_fail(ex, status);
    if (belay_tensor_numel(x) == 0) return x;
    mask = belay_map(ex, &belay_formula_lt, ACL_INT64,
                     belay_unsqueeze(ex, belay_arange(ex, ACL_INT64, belay_tensor_dim(x, -2)), 1),
                     belay_arange(ex, ACL_INT64, belay_tensor_dim(x, -1)));
  }
  if (!mask)
    return belay_executor_fail(
        ex, belay_fail(BELAY_NULL_ARGUMENT, "mask is null, but fixedTriuMask is false"));
  const aclDataType wide = belay_dtype_compute(x->dtype);
  return belay_map(ex, &belay_formula_where, wide, belay_broadcast(ex, mask, &x->shape),
                   belay_real(ex, fill),
                   belay_map(ex, &belay_formula_mul, wide, x, belay_real(ex, scale)));
}
