// Parts of transformers.
#include <math.h>

#include "aclop/call.h"
#include "kernels/formulas/arithmetic.h"
#include "ops/matmul/matmul.h"
#include "ops/random/random.h"
#include "ops/reduce/reduce.h"

typedef const belay_aclop_call *call;

// ---- Attention with its projections. Each step is rounded to the type of the query, as it would
// be if it ran alone. The query, the key and the value are [batch * length, heads * width], and
// their projections [batch, heads, length, width].

static const belay_tensor *turned(belay_executor *ex, const belay_tensor *x) {
  return belay_transpose(ex, x, -1, -2);
}

// `like` is a projection, whose shape the result has.
static const belay_tensor *split_heads(belay_executor *ex, const belay_tensor *x,
                                       const belay_tensor *like) {
  const int64_t *dims = like->shape.dims;
  return belay_transpose(ex, belay_reshape(ex, x, BELAY_SHAPE(dims[0], dims[2], dims[1], dims[3])),
                         1, 2);
}

static const belay_tensor *join_heads(belay_executor *ex, const belay_tensor *x,
                                      const belay_tensor *like) {
  return belay_reshape(ex, belay_transpose(ex, x, 1, 2), &like->shape);
}

static const belay_tensor *scaled(call c, const belay_tensor *x) {
  const double width = (double)belay_aclop_int(c, "attn_dim_per_head", 1);
  return belay_map(c->ex, &belay_formula_mul, c->in[0]->dtype, x,
                   belay_real(c->ex, 1 / sqrt(width)));
}

static belay_status check_attention(call c, const belay_tensor *const projections[3],
                                    const belay_tensor *mask) {
  for (int i = 0; i < 3; ++i) {
    BELAY_TRY(belay_expect_dtype(c->in[i], BELAY_FLOATS));
    BELAY_TRY(belay_expect_rank(c->in[i], 2, 2));
    BELAY_TRY(belay_expect_rank(projections[i], 4, 4));
  }
  return belay_expect_dtype(mask, BELAY_DTYPE(ACL_UINT8));
}

static belay_status plan_attention(belay_executor *ex, call c) {
  enum { WEIGHTS = 3, SCORE_MASK = 6, OUT_WEIGHT, BIASES, OUT_BIAS = 11, GIVEN_MASK };
  enum { Y, MASK, Q, K, V, SOFTMAX, KEPT, CONTEXT };
  const belay_tensor *const *in = c->in, *const *out = c->out;
  const aclDataType dtype = in[0]->dtype;
  const double dropped = 1 - belay_aclop_real(c, "keep_prob", 1);
  BELAY_TRY(check_attention(c, &out[Q], out[MASK]));
  for (int i = 0; i < 3; ++i) {
    const belay_tensor *x =
        belay_matmul_add(ex, in[i], turned(ex, in[WEIGHTS + i]), in[BIASES + i], dtype);
    belay_assign(ex, out[Q + i], split_heads(ex, i == 0 ? scaled(c, x) : x, out[Q + i]));
  }
  const belay_tensor *scores = belay_matmul(ex, out[Q], turned(ex, out[K]), dtype);
  scores = belay_cast(ex, belay_map(ex, &belay_formula_add, dtype, scores, in[SCORE_MASK]),
                      out[SOFTMAX]->dtype);
  BELAY_TRY(BELAY_RUN(c, "Softmax($0, -1, softmax)", scores));
  if (in[GIVEN_MASK])
    belay_assign(ex, out[MASK],
                 belay_slice(ex, in[GIVEN_MASK], 0, 0, belay_tensor_numel(out[MASK]), 1));
  else
    BELAY_TRY(belay_draw_dropout_mask(ex, BELAY_GENERATOR(belay_integer(ex, 0), c->serial),
                                      belay_tensor_numel(out[SOFTMAX]), dropped, out[MASK]));
  belay_assign(ex, out[KEPT],
               belay_apply_dropout(ex, belay_cast(ex, out[SOFTMAX], dtype), out[MASK], dropped));
  belay_assign(ex, out[CONTEXT],
               join_heads(ex, belay_matmul(ex, out[KEPT], out[V], dtype), out[CONTEXT]));
  return belay_assign(
      ex, out[Y],
      belay_matmul_add(ex, out[CONTEXT], turned(ex, in[OUT_WEIGHT]), in[OUT_BIAS], dtype));
}

// The gradient of the input `x` of linear layer `layer`. Those of its weight and bias are outputs.
static const belay_tensor *linear_gradient(call c, int layer, const belay_tensor *x,
                                           const belay_tensor *dy) {
  enum { WEIGHTS = 3, DBIASES = 7 };
  belay_executor *ex = c->ex;
  belay_assign(ex, c->out[layer], belay_matmul(ex, turned(ex, dy), x, x->dtype));
  belay_assign(ex, c->out[DBIASES + layer],
               belay_reduce_sum(ex, dy, BELAY_DIM(0), false, x->dtype));
  return belay_matmul(ex, dy, c->in[WEIGHTS + layer], x->dtype);
}

static belay_status plan_attention_gradient(belay_executor *ex, call c) {
  enum { Q = 7, K, V, SOFTMAX, KEPT, CONTEXT, DY, MASK, DINPUTS = 4 };
  const belay_tensor *const *in = c->in;
  const aclDataType dtype = in[0]->dtype;
  BELAY_TRY(check_attention(c, &in[Q], in[MASK]));
  const belay_tensor *dcontext = split_heads(ex, linear_gradient(c, 3, in[CONTEXT], in[DY]), in[Q]);
  const belay_tensor *dkept = belay_matmul(ex, dcontext, turned(ex, in[V]), dtype);
  if (in[MASK])
    dkept = belay_apply_dropout(ex, dkept, in[MASK], 1 - belay_aclop_real(c, "keep_prob", 1));
  const belay_tensor *dscores = belay_temporary(ex, in[SOFTMAX]->dtype, &in[SOFTMAX]->shape);
  BELAY_TRY(BELAY_RUN(c, "SoftmaxBackward($0, softmax, -1, $1)",
                      belay_cast(ex, dkept, in[SOFTMAX]->dtype), dscores));
  dscores = belay_cast(ex, dscores, dtype);
  const belay_tensor *dprojections[] = {scaled(c, belay_matmul(ex, dscores, in[K], dtype)),
                                        belay_matmul(ex, turned(ex, dscores), in[Q], dtype),
                                        belay_matmul(ex, turned(ex, in[KEPT]), dcontext, dtype)};
  for (int i = 0; i < 3; ++i)
    belay_assign(ex, c->out[DINPUTS + i],
                 linear_gradient(c, i, in[i], join_heads(ex, dprojections[i], in[i])));
  return belay_executor_status(ex);
}

// clang-format off
const belay_aclop_row belay_aclop_fused[] = {
    {BELAY_ACLOP(RotaryMul, "x cos sin -> y"), .recipe = "RotaryPositionEmbedding(x, cos, sin, 0, y)"},
    {BELAY_ACLOP(RotaryMulGrad, "x cos sin dy -> dx dcos dsin"), .recipe = "RotaryPositionEmbeddingGrad(dy, cos, sin, x, 0, dx, dcos, dsin)"},
    {BELAY_ACLOP(ScaledMaskedSoftmax, "x mask? -> y"), .recipe = "ScaledMaskedSoftmax(x, mask, scale=1, fixed_triu_mask=0, y)"},
    {BELAY_ACLOP(ScaledMaskedSoftmaxGrad, "dy y mask? -> dx"), .recipe = "ScaledMaskedSoftmaxBackward(dy, y, mask, scale=1, fixed_triu_mask=0, dx)"},
    {BELAY_ACLOP(MultiHeadAttention, "query key value w_q w_k w_v score_mask w_out b_q? b_k? b_v? b_out? given_mask? -> y mask q k v softmax kept context"),
     .plan = plan_attention, .when = "attn_dim_per_head"},
    {BELAY_ACLOP(MultiHeadAttentionGrad, "query key value w_q w_k w_v w_out q k v softmax kept context dy mask? -> dw_q dw_k dw_v dw_out dquery dkey dvalue db_q db_k db_v db_out"),
     .plan = plan_attention_gradient, .when = "attn_dim_per_head"},
    {.recipe = NULL},
};
// clang-format on
