// The plans that call LAPACK.
#include "kernels/linalg/factor.h"

#include <inttypes.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "ops/linalg/linalg.h"
#include "ops/shape/shape.h"

// A stack of m x n matrices on its way through LAPACK. Its views are the right way up.
typedef struct stack {
  belay_executor *ex;
  const belay_tensor *a;  // a column-major copy, which the factorization overwrites
  belay_shape batch;
  aclDataType dtype;
  int64_t m, n, k;  // k is the smaller
} stack;

static belay_status expect_fits(const belay_tensor *x, int64_t rows, int64_t columns) {
  const int64_t limit = BELAY_FACTOR_MAX_ELEMENTS;
  if (rows <= limit && columns <= limit && rows * columns <= limit) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "%s has shape %s, which needs a matrix of more than the %" PRId64
                    " elements that LAPACK can be given",
                    belay_tensor_name(x), belay_shape_text(&x->shape).text, limit);
}

// `out` is the result that has the type of `x`.
static belay_status begin(belay_executor *ex, const belay_tensor *x, const belay_tensor *out,
                          stack *s) {
  BELAY_TRY(belay_expect_rank(x, 2, BELAY_MAX_RANK));
  BELAY_TRY(belay_expect_can_hold(out, x->dtype));
  *s = (stack){.ex = ex,
               .batch = x->shape,
               .dtype = belay_linalg_dtype(x->dtype),
               .m = belay_tensor_dim(x, -2),
               .n = belay_tensor_dim(x, -1)};
  s->batch.rank -= 2;
  s->k = belay_min(s->m, s->n);
  s->a = belay_transpose(ex, belay_clone(ex, belay_transpose(ex, x, -1, -2), s->dtype), -1, -2);
  return expect_fits(x, s->m, s->n);
}

static belay_shape stacked(const stack *s, const belay_shape *inner) {
  belay_shape shape = s->batch;
  for (int64_t d = 0; d < inner->rank; ++d) shape.dims[shape.rank++] = inner->dims[d];
  return shape;
}

static const belay_tensor *new_values(const stack *s, aclDataType dtype, const belay_shape *inner) {
  const belay_shape shape = stacked(s, inner);
  return belay_temporary(s->ex, dtype, &shape);
}

static const belay_tensor *transposed(const stack *s, const belay_tensor *x) {
  return x ? belay_transpose(s->ex, x, -1, -2) : NULL;
}

static const belay_tensor *new_matrices(const stack *s, int64_t rows, int64_t columns) {
  return transposed(s, new_values(s, s->dtype, BELAY_SHAPE(columns, rows)));
}

// The three results are as the kernel wants them.
static belay_status factor(const stack *s, belay_factorization kind, int64_t vectors,
                           const belay_tensor *first, const belay_tensor *second,
                           const belay_tensor *third) {
  belay_executor *ex = s->ex;
  BELAY_TRY(belay_executor_status(ex));
  int64_t work_size;
  BELAY_TRY(belay_factor_work_size(kind, s->dtype, s->m, s->n, vectors, &work_size));
  return belay_record(
      ex, &belay_kernel_factor, .outputs = BELAY_TENSORS(transposed(s, s->a), first, second, third),
      .scratch = BELAY_TENSORS(belay_temporary(ex, s->dtype, BELAY_SHAPE(work_size)),
                               belay_temporary(ex, ACL_INT32, BELAY_SHAPE(8 * s->k))),
      BELAY_PARAMS(kind));
}

belay_status belay_plan_inverse(belay_executor *ex, const belay_tensor *x,
                                const belay_tensor *out) {
  stack s;
  BELAY_TRY(belay_expect_square(x));
  BELAY_TRY(begin(ex, x, out, &s));
  const belay_tensor *inverse = new_matrices(&s, s.n, s.n);
  BELAY_TRY(factor(&s, BELAY_FACTOR_INVERSE, 0, transposed(&s, inverse), NULL, NULL));
  return belay_assign(ex, out, inverse);
}

belay_status belay_plan_slogdet(belay_executor *ex, const belay_tensor *x,
                                const belay_tensor *out_sign, const belay_tensor *out_logarithm) {
  stack s;
  BELAY_TRY(belay_expect_square(x));
  BELAY_TRY(begin(ex, x, out_sign, &s));
  const belay_tensor *sign = new_values(&s, s.dtype, BELAY_RANK_0);
  const belay_tensor *logarithm = new_values(&s, ACL_DOUBLE, BELAY_RANK_0);
  BELAY_TRY(factor(&s, BELAY_FACTOR_SLOGDET, 0, sign, logarithm, NULL));
  belay_assign(ex, out_sign, sign);
  return belay_assign(ex, out_logarithm, logarithm);
}

belay_status belay_plan_cholesky(belay_executor *ex, const belay_tensor *x, bool upper,
                                 const belay_tensor *out) {
  stack s;
  BELAY_TRY(belay_expect_square(x));
  BELAY_TRY(begin(ex, x, out, &s));
  BELAY_TRY(factor(&s, upper ? BELAY_FACTOR_CHOLESKY_UPPER : BELAY_FACTOR_CHOLESKY_LOWER, 0, NULL,
                   NULL, NULL));
  return belay_assign(ex, out, belay_triangle(ex, s.a, upper, 0));
}

belay_status belay_plan_qr(belay_executor *ex, const belay_tensor *x, int64_t mode,
                           const belay_tensor *out_q, const belay_tensor *out_r) {
  enum { REDUCED, COMPLETE, ONLY_R };
  stack s;
  BELAY_TRY(belay_expect_range("mode", mode, REDUCED, ONLY_R));
  BELAY_TRY(begin(ex, x, out_r, &s));
  const int64_t inner = mode == COMPLETE ? s.m : s.k;
  BELAY_TRY(expect_fits(x, s.m, inner));
  const belay_tensor *q = mode == ONLY_R ? NULL : new_matrices(&s, s.m, inner);
  BELAY_TRY(factor(&s, BELAY_FACTOR_QR, inner, new_values(&s, s.dtype, BELAY_SHAPE(s.k)),
                   transposed(&s, q), NULL));
  if (q) {
    BELAY_TRY(belay_expect_can_hold(out_q, x->dtype));
    belay_assign(ex, out_q, q);
  }
  return belay_assign(ex, out_r,
                      belay_triangle(ex, belay_slice(ex, s.a, -2, 0, inner, 1), true, 0));
}

belay_status belay_plan_svd(belay_executor *ex, const belay_tensor *x, bool full, bool has_vectors,
                            const belay_tensor *out_values, const belay_tensor *out_u,
                            const belay_tensor *out_v) {
  stack s;
  BELAY_TRY(begin(ex, x, out_values, &s));
  const int64_t left = !has_vectors ? 0 : full ? s.m : s.k;
  const int64_t right = !has_vectors ? 0 : full ? s.n : s.k;
  BELAY_TRY(expect_fits(x, s.m, left));
  BELAY_TRY(expect_fits(x, s.n, right));
  const belay_tensor *values = new_values(&s, s.dtype, BELAY_SHAPE(s.k));
  const belay_tensor *u = has_vectors ? new_matrices(&s, s.m, left) : NULL;
  const belay_tensor *v = has_vectors ? transposed(&s, new_matrices(&s, right, s.n)) : NULL;
  if (s.k > 0) {
    BELAY_TRY(factor(&s, full ? BELAY_FACTOR_SVD_FULL : BELAY_FACTOR_SVD, left, values,
                     transposed(&s, u), v));
  } else if (has_vectors) {
    // Any basis will do, and LAPACK would write none.
    const belay_tensor *basis = s.m ? u : v;
    belay_copy(ex, basis, belay_integer(ex, 0));
    belay_copy(ex, belay_diagonal(ex, basis), belay_integer(ex, 1));
  }
  if (has_vectors) {
    belay_assign(ex, out_u, u);
    belay_assign(ex, out_v, v);
  }
  return belay_assign(ex, out_values, values);
}
