// Matrix products, distances and factorizations.
#include <math.h>

#include "aclop/call.h"
#include "executor/format.h"
#include "kernels/formulas/logic.h"
#include "ops/bounds.h"
#include "ops/matmul/matmul.h"
#include "ops/reduce/reduce.h"
#include "ops/shorthand.h"

typedef const belay_aclop_call *call;

static belay_status plan_product(belay_executor *ex, call c) {
  static const char *const flags[2][2] = {{"transpose_x1", "adj_x1"}, {"transpose_x2", "adj_x2"}};
  const bool reads_tiles = belay_format_in(c->stored[1]->storage_format, BELAY_NZ_FORMATS);
  const belay_tensor *factors[2] = {c->in[0], reads_tiles ? c->stored[1] : c->in[1]};
  for (int i = 0; i < 2; ++i) {
    BELAY_TRY(belay_expect_rank(factors[i], 2, BELAY_MAX_RANK));
    BELAY_TRY(belay_expect_dtype(factors[i], BELAY_NUMBERS));
    if (belay_aclop_int(c, flags[i][0], 0) || belay_aclop_int(c, flags[i][1], 0))
      factors[i] = belay_transpose(ex, factors[i], -1, -2);
  }
  BELAY_TRY(belay_executor_status(ex));
  return belay_matmul_into(ex, &(belay_product){factors[0], factors[1], .addend = c->in[2]},
                           c->out[0]);
}

// The inputs of this and its gradient have been broadcast to [..., rows of x1, rows of x2, width].
static belay_status plan_distances(belay_executor *ex, call c) {
  const double p = belay_aclop_real(c, "p", 2);
  BELAY_TRY(belay_expect_rank(c->in[0], 3, BELAY_MAX_RANK));
  BELAY_TRY(belay_expect_shape(c->in[1], &c->in[0]->shape));
  return belay_assign(
      ex, c->out[0],
      belay_reduce_norm(ex, belay_f32(ex, sub, c->in[0], c->in[1]), p == -1 ? INFINITY : p,
                        BELAY_DIM(c->in[0]->shape.rank - 1), false, ACL_FLOAT));
}

// Unlike aclnnCdistBackward, it trusts the distances that it is given, however they were rounded.
static belay_status plan_distances_gradient(belay_executor *ex, call c) {
  const belay_tensor *dy = c->in[0], *y = c->in[3], *zero = belay_integer(ex, 0);
  const double p = belay_aclop_real(c, "p", 2);
  BELAY_TRY(belay_expect_rank(dy, 3, BELAY_MAX_RANK));
  for (int i = 1; i < 4; ++i) BELAY_TRY(belay_expect_shape(c->in[i], &dy->shape));
  if (p != -1) BELAY_TRY(belay_expect_between("p", p, 0, INFINITY));
  if (p == 0) return belay_copy(ex, c->out[0], zero);
  const belay_tensor *difference = belay_f32(ex, sub, c->in[1], c->in[2]);
  const belay_tensor *gap = belay_f32(ex, abs, difference);
  const belay_tensor *slope = belay_f32(ex, sign, difference);
  if (p != 1) {
    const belay_tensor *size = p == -1 ? belay_f32(ex, ge, gap, y) : belay_f32(ex, div, gap, y);
    if (p != -1 && p != 2) size = belay_f32(ex, pow, size, belay_real(ex, p - 1));
    slope = belay_f32(ex, where, gap, belay_f32(ex, mul, size, slope), zero);
  }
  const belay_tensor *dx =
      belay_f32_sum(ex, belay_f32(ex, mul, slope, dy), BELAY_DIM(dy->shape.rank - 2));
  return belay_assign(ex, c->out[0], belay_sum_to_shape(ex, dx, &c->out[0]->shape, ACL_FLOAT));
}

static belay_status plan_triangular_solve(belay_executor *ex, call c) {
  return BELAY_RUN(c,
                   belay_aclop_int(c, "lower", 1)
                       ? "TriangularSolve(rhs, matrix, 0, adjoint=0, 0, y, $0)"
                       : "TriangularSolve(rhs, matrix, 1, adjoint=0, 0, y, $0)",
                   belay_temporary(ex, c->in[0]->dtype, &c->in[0]->shape));
}

// clang-format off
const belay_aclop_row belay_aclop_products[] = {
    {BELAY_ACLOP(MatMul, "x1 x2 bias? -> y"), .plan = plan_product},
    {BELAY_ACLOP(MatMulV2, "x1 x2 bias? -> y"), .plan = plan_product, .when = "offset_x=0"},
    {BELAY_ACLOP(BatchMatMul, "x1 x2 bias? -> y"), .plan = plan_product},
    {BELAY_ACLOP(Dot, "x1 x2 -> y"), .recipe = "Dot(x1, x2, y)"},
    {BELAY_ACLOP(Cross, "x1 x2 -> y"), .recipe = "LinalgCross(x1, x2, dim, y)"},
    {BELAY_ACLOP(Cdist, "x1 x2 -> y"), .plan = plan_distances},
    {BELAY_ACLOP(CdistGrad, "dy x1 x2 y -> dx1"), .plan = plan_distances_gradient},
    {BELAY_ACLOP(Pdist, "x -> y"), .recipe = "Pdist(x, p=2, y)"},
    {BELAY_ACLOP(Trace, "x -> y"), .recipe = "Trace(x, y)"},
    {BELAY_ACLOP(MatrixInverse, "x -> y"), "Inverse(x, y)", .when = "adjoint=0"},
    {BELAY_ACLOP(MatrixTriangularSolve, "matrix rhs -> y"), .plan = plan_triangular_solve},
    {BELAY_ACLOP(LogMatrixDeterminant, "x -> sign y"), .recipe = "Slogdet(x, sign, y)"},
    {BELAY_ACLOP(Qr, "x -> q r"), .recipe = "LinalgQr(x, full_matrices=0, q, r)"},
    {BELAY_ACLOP(Svd, "x -> sigma u v"), .recipe = "Svd(x, full_matrices=0, compute_uv=1, sigma, u, v)"},
    {.recipe = NULL},
};
// clang-format on
