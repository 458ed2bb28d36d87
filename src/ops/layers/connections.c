// Manifold-constrained hyper-connections. All leading dimensions are one of tokens here.
#include "base/arith.h"
#include "belay/expect.h"
#include "kernels/formulas/activation.h"
#include "kernels/layers/layers.h"
#include "ops/layers/plans.h"
#include "ops/matmul/matmul.h"
#include "ops/outputs.h"
#include "ops/shape/shape.h"
#include "ops/shorthand.h"

enum { MOST_STREAMS = BELAY_SINKHORN_ROW, MOST_ITERATIONS = 100, PRE = 0, POST, RESIDUAL, PARTS };

typedef struct streams {
  belay_executor *ex;
  belay_shape leading;
  int64_t tokens, n, width;
} streams;

static belay_status streams_init(streams *s, belay_executor *ex, const belay_tensor *x) {
  BELAY_TRY(belay_expect_rank(x, 3, 4));
  *s = (streams){ex, x->shape, 0, belay_tensor_dim(x, -2), belay_tensor_dim(x, -1)};
  s->leading.rank -= 2;
  s->tokens = belay_shape_numel(&s->leading);
  BELAY_TRY(belay_expect_range("the last dimension", s->width, 1, INT32_MAX));
  return belay_expect_range("the number of streams", s->n, 1, MOST_STREAMS);
}

static belay_shape joined(belay_shape first, const belay_shape *second) {
  for (int64_t d = 0; d < second->rank; ++d) first.dims[first.rank++] = second->dims[d];
  return first;
}

// The argument `x`, which must have `each` for every token, with one dimension of tokens.
static const belay_tensor *by_token(const streams *s, const belay_tensor *x,
                                    const belay_shape *each) {
  const belay_shape given = joined(s->leading, each), flat = joined(*BELAY_SHAPE(s->tokens), each);
  const belay_status status = belay_expect_shape(x, &given);
  return status ? belay_executor_fail(s->ex, status) : belay_reshape(s->ex, x, &flat);
}

static belay_status assign_by_token(const streams *s, const belay_tensor *out,
                                    const belay_tensor *result, const belay_shape *each) {
  const belay_shape shape = joined(s->leading, each);
  return belay_assign(s->ex, out, belay_reshape(s->ex, result, &shape));
}

// sum[t][j] + the sum over i of shares[t][i][j] * x[t][i], as one fused chain.
static const belay_tensor *mix(const streams *s, const belay_tensor *sum,
                               const belay_tensor *shares, const belay_tensor *x) {
  for (int64_t i = 0; i < s->n; ++i)
    sum = belay_f32(s->ex, add_scaled, sum, belay_slice(s->ex, x, 1, i, 1, 1),
                    belay_unsqueeze(s->ex, belay_select(s->ex, shares, 1, i), 2));
  return sum;
}

// [tokens, i, j]: the product of row i of `a` with row j of `b`.
static const belay_tensor *row_products(const streams *s, const belay_tensor *a,
                                        const belay_tensor *b) {
  return belay_matmul(s->ex, a, belay_transpose(s->ex, b, 1, 2), ACL_FLOAT);
}

// ---- Before a layer

static int64_t share_count(const streams *s) { return s->n * (s->n + 2); }

static const belay_tensor *part_of(const streams *s, const belay_tensor *shares, int64_t part) {
  return belay_slice(s->ex, shares, -1, part * s->n, part == RESIDUAL ? s->n * s->n : s->n, 1);
}

static belay_status check_projection(const streams *s, belay_projection p) {
  BELAY_TRY(belay_expect_shape(p.phi, BELAY_SHAPE(share_count(s), s->n * s->width)));
  BELAY_TRY(belay_expect_shape(p.alpha, BELAY_SHAPE(PARTS)));
  return belay_expect_numel(p.gamma, s->n * s->width);
}

// The weights with gamma in them, which spares a pass over the streams.
static const belay_tensor *scaled_phi(belay_executor *ex, belay_projection p) {
  return p.gamma ? belay_f32(ex, mul, p.phi, belay_flatten(ex, p.gamma)) : p.phi;
}

belay_status belay_plan_connect(belay_executor *ex, belay_projection p, const belay_tensor *bias,
                                double norm_eps, belay_connections out,
                                const belay_tensor *out_input) {
  streams s;
  BELAY_TRY(streams_init(&s, ex, p.x));
  BELAY_TRY(check_projection(&s, p));
  BELAY_TRY(belay_expect_shape(bias, BELAY_SHAPE(share_count(&s))));
  const belay_tensor *x = by_token(&s, p.x, BELAY_SHAPE(s.n, s.width));
  const belay_tensor *flat = belay_reshape(ex, x, BELAY_SHAPE(s.tokens, s.n * s.width));
  const belay_tensor *norm = belay_reduce_norm(ex, flat, 2, BELAY_DIM(1), true, ACL_FLOAT);
  const belay_tensor *rstd = belay_f32(ex, rsqrt,
                                       belay_f32(ex, addcmul, belay_real(ex, norm_eps), norm, norm,
                                                 belay_real(ex, 1 / (double)(s.n * s.width))));
  const belay_tensor *mixed =
      belay_matmul(ex, flat, belay_transpose(ex, scaled_phi(ex, p), 0, 1), ACL_FLOAT);
  const belay_tensor *shares[PARTS];
  for (int64_t part = 0; part < PARTS; ++part)
    shares[part] = belay_f32(ex, addcmul, part_of(&s, bias, part), part_of(&s, mixed, part), rstd,
                             belay_select(ex, p.alpha, 0, part));
  const belay_tensor *pre =
      belay_f32(ex, add, belay_f32(ex, sigmoid, shares[PRE]), belay_real(ex, p.eps));
  const belay_tensor *post =
      belay_f32(ex, mul, belay_f32(ex, sigmoid, shares[POST]), belay_integer(ex, 2));
  assign_by_token(&s, out_input, mix(&s, belay_integer(ex, 0), belay_unsqueeze(ex, pre, 2), x),
                  BELAY_SHAPE(s.width));
  assign_by_token(&s, out.pre, pre, BELAY_SHAPE(s.n));
  assign_by_token(&s, out.post, post, BELAY_SHAPE(s.n));
  assign_by_token(&s, out.residual, shares[RESIDUAL], BELAY_SHAPE(s.n, s.n));
  assign_by_token(&s, p.rstd, rstd, BELAY_RANK_0);
  return assign_by_token(&s, p.mixed, mixed, BELAY_SHAPE(share_count(&s)));
}

// The gradient of all the shares before their sigmoids, [tokens, shares].
static const belay_tensor *share_slopes(const streams *s, double eps, belay_connections saved,
                                        belay_connections slopes) {
  belay_executor *ex = s->ex;
  const belay_shape *each = BELAY_SHAPE(s->n);
  const belay_tensor *pre = belay_f32(ex, sigmoid_backward, slopes.pre,
                                      belay_f32(ex, sub, saved.pre, belay_real(ex, eps)));
  const belay_tensor *post =
      belay_f32(ex, sigmoid_backward,
                belay_f32(ex, mul, by_token(s, slopes.post, each), belay_integer(ex, 2)),
                belay_f32(ex, mul, by_token(s, saved.post, each), belay_real(ex, 0.5)));
  const belay_tensor *residual =
      belay_reshape(ex, by_token(s, slopes.residual, BELAY_SHAPE(s->n, s->n)),
                    BELAY_SHAPE(s->tokens, s->n * s->n));
  return belay_executor_status(ex) ? NULL : belay_cat(ex, BELAY_TENSORS(pre, post, residual), 1);
}

belay_status belay_plan_connect_backward(belay_executor *ex, belay_projection p,
                                         belay_connections saved, belay_connections slopes,
                                         const belay_tensor *slope_of_x, belay_tensors outputs) {
  enum { X, PHI, ALPHA, BIAS, GAMMA };
  streams s;
  BELAY_TRY(streams_init(&s, ex, p.x));
  BELAY_TRY(check_projection(&s, p));
  const belay_shape *each = BELAY_SHAPE(s.n, s.width), *wide = BELAY_SHAPE(s.tokens, s.n * s.width);
  const belay_tensor *x = by_token(&s, p.x, each), *flat = belay_reshape(ex, x, wide);
  const belay_tensor *rstd = belay_unsqueeze(ex, by_token(&s, p.rstd, BELAY_RANK_0), 1);
  const belay_tensor *normed =
      belay_f32(ex, mul, by_token(&s, p.mixed, BELAY_SHAPE(share_count(&s))), rstd);
  const belay_tensor *of_input =
      belay_unsqueeze(ex, by_token(&s, slopes.pre, BELAY_SHAPE(s.width)), 1);
  slopes.pre = belay_select(ex, row_products(&s, x, of_input), 2, 0);
  saved.pre = by_token(&s, saved.pre, BELAY_SHAPE(s.n));
  const belay_tensor *of_shares = share_slopes(&s, p.eps, saved, slopes);

  const belay_tensor *of_alpha = belay_temporary(ex, ACL_FLOAT, BELAY_SHAPE(PARTS));
  const belay_tensor *alphas = belay_temporary(ex, ACL_FLOAT, BELAY_SHAPE(share_count(&s)));
  const belay_tensor *terms = belay_f32(ex, mul, of_shares, normed);
  for (int64_t part = 0; part < PARTS; ++part) {
    belay_copy(ex, belay_select(ex, of_alpha, 0, part),
               belay_f32_sum(ex, part_of(&s, terms, part), BELAY_ALL_DIMS));
    belay_copy(ex, part_of(&s, alphas, part), belay_select(ex, p.alpha, 0, part));
  }
  const belay_tensor *of_mixed = belay_f32(ex, masked_scale, of_shares, alphas, rstd);
  const belay_tensor *shrink = belay_f32(
      ex, masked_scale,
      belay_reduce_sum(ex, belay_f32(ex, mul, terms, alphas), BELAY_DIM(1), true, ACL_FLOAT),
      belay_f32(ex, square, rstd), belay_real(ex, -1 / (double)(s.n * s.width)));
  const belay_tensor *of_x = belay_f32(
      ex, add_scaled, belay_matmul(ex, of_mixed, scaled_phi(ex, p), ACL_FLOAT), flat, shrink);
  of_x = belay_f32(ex, add_scaled, belay_reshape(ex, of_x, BELAY_SHAPE(s.tokens, s.n, s.width)),
                   of_input, belay_unsqueeze(ex, saved.pre, 2));
  if (slope_of_x) of_x = belay_f32(ex, add, of_x, by_token(&s, slope_of_x, each));
  const belay_tensor *of_scaled =
      belay_matmul(ex, belay_transpose(ex, of_mixed, 0, 1), flat, ACL_FLOAT);

  assign_by_token(&s, outputs.items[X], of_x, each);
  belay_assign(ex, outputs.items[PHI],
               scaled_phi(ex, (belay_projection){.phi = of_scaled, .gamma = p.gamma}));
  belay_assign(ex, outputs.items[ALPHA], of_alpha);
  belay_assign(ex, outputs.items[BIAS], belay_f32_sum(ex, of_shares, BELAY_DIM(0)));
  const belay_tensor *of_gamma =
      p.gamma ? belay_f32_sum(ex, belay_f32(ex, mul, of_scaled, p.phi), BELAY_DIM(0))
              : belay_full(ex, ACL_FLOAT, each, belay_integer(ex, 0));
  return belay_assign(ex, outputs.items[GAMMA], belay_reshape(ex, of_gamma, each));
}

// ---- After a layer

// The operands by token. `post` is a column, and `output` a row.
typedef struct merging {
  const belay_tensor *x, *residual, *post, *output;
} merging;

static merging merging_of(const streams *s, const belay_tensor *x, belay_connections shares,
                          const belay_tensor *output) {
  return (merging){by_token(s, x, BELAY_SHAPE(s->n, s->width)),
                   by_token(s, shares.residual, BELAY_SHAPE(s->n, s->n)),
                   belay_unsqueeze(s->ex, by_token(s, shares.post, BELAY_SHAPE(s->n)), 2),
                   belay_unsqueeze(s->ex, by_token(s, output, BELAY_SHAPE(s->width)), 1)};
}

belay_status belay_plan_merge(belay_executor *ex, const belay_tensor *x, belay_connections shares,
                              const belay_tensor *output, const belay_tensor *out) {
  streams s;
  BELAY_TRY(streams_init(&s, ex, x));
  const merging m = merging_of(&s, x, shares, output);
  return assign_by_token(&s, out, mix(&s, belay_f32(ex, mul, m.post, m.output), m.residual, m.x),
                         BELAY_SHAPE(s.n, s.width));
}

belay_status belay_plan_merge_backward(belay_executor *ex, const belay_tensor *gradient,
                                       const belay_tensor *x, belay_connections shares,
                                       const belay_tensor *output, belay_tensors outputs) {
  streams s;
  BELAY_TRY(streams_init(&s, ex, x));
  const merging m = merging_of(&s, x, shares, output);
  const belay_tensor *slope = by_token(&s, gradient, BELAY_SHAPE(s.n, s.width));
  const belay_tensor *zero = belay_integer(ex, 0);
  assign_by_token(&s, outputs.items[0], mix(&s, zero, belay_transpose(ex, m.residual, 1, 2), slope),
                  BELAY_SHAPE(s.n, s.width));
  assign_by_token(&s, outputs.items[1], row_products(&s, m.x, slope), BELAY_SHAPE(s.n, s.n));
  assign_by_token(&s, outputs.items[2], mix(&s, zero, m.post, slope), BELAY_SHAPE(s.width));
  return assign_by_token(&s, outputs.items[3], row_products(&s, slope, m.output), BELAY_SHAPE(s.n));
}

// ---- Sinkhorn's iteration

static belay_status check_saved(const streams *s, int64_t iteration_count,
                                const belay_tensor *matrices, const belay_tensor *sums) {
  BELAY_TRY(belay_expect_range("the number of iterations", iteration_count, 1, MOST_ITERATIONS));
  BELAY_TRY(belay_expect_range("the number of tokens", s->tokens, 0, INT32_MAX));
  const int64_t count = 2 * iteration_count * s->tokens * BELAY_SINKHORN_ROW;
  BELAY_TRY(belay_expect_numel(matrices, count * s->n));
  return belay_expect_numel(sums, count);
}

belay_status belay_plan_sinkhorn(belay_executor *ex, const belay_tensor *x, float eps,
                                 int64_t iteration_count, belay_tensors outputs) {
  streams s;
  BELAY_TRY(streams_init(&s, ex, x));
  const belay_tensor *matrices = outputs.items[1], *sums = outputs.items[2];
  BELAY_TRY(belay_choose_output("normOut", sums || matrices, &matrices));
  BELAY_TRY(belay_choose_output("sumOut", matrices, &sums));
  BELAY_TRY(check_saved(&s, iteration_count, matrices, sums));
  const belay_sinkhorn_params params = {iteration_count, eps, 0};
  const belay_tensor *result = belay_temporary(ex, ACL_FLOAT, BELAY_SHAPE(s.tokens, s.n, s.n));
  belay_record(ex, &belay_kernel_sinkhorn,
               .inputs = BELAY_TENSORS(by_token(&s, x, BELAY_SHAPE(s.n, s.n))),
               .outputs = BELAY_TENSORS(result, matrices, sums), BELAY_PARAMS(params));
  return assign_by_token(&s, outputs.items[0], result, BELAY_SHAPE(s.n, s.n));
}

belay_status belay_plan_sinkhorn_backward(belay_executor *ex, const belay_tensor *gradient,
                                          const belay_tensor *matrices, const belay_tensor *sums,
                                          const belay_tensor *out) {
  streams s;
  BELAY_TRY(streams_init(&s, ex, gradient));
  const int64_t each = belay_tensor_numel(sums) / belay_max(s.tokens, 1);
  const belay_sinkhorn_params params = {belay_max(each / 2 / BELAY_SINKHORN_ROW, 1), 0, 0};
  BELAY_TRY(check_saved(&s, params.iteration_count, matrices, sums));
  const belay_tensor *result = belay_temporary(ex, ACL_FLOAT, BELAY_SHAPE(s.tokens, s.n, s.n));
  belay_record(
      ex, &belay_kernel_sinkhorn_backward,
      .inputs = BELAY_TENSORS(by_token(&s, gradient, BELAY_SHAPE(s.n, s.n)), matrices, sums),
      .outputs = BELAY_TENSORS(result), BELAY_PARAMS(params));
  return assign_by_token(&s, out, result, BELAY_SHAPE(s.n, s.n));
}
