#include "ops/attention/floyd.h"

#include <float.h>
#include <math.h>

#include "belay/expect.h"
#include "ops/attention/chip_rules.h"
#include "ops/attention/steps.h"
#include "ops/matmul/matmul.h"
#include "ops/reduce/reduce.h"
#include "ops/shorthand.h"

static belay_status check(const belay_floyd *f) {
  BELAY_TRY(belay_expect_rank(f->in.query, 5, 5));
  BELAY_TRY(belay_expect_rank(f->in.key_ij, 5, 5));
  const int64_t *d = f->in.query->shape.dims;
  const int64_t middle = f->in.key_ij->shape.dims[3];
  BELAY_TRY(belay_expect_range("dimension 3 of the first key", middle, 1, INT32_MAX));
  BELAY_TRY(belay_expect_shape(f->in.key_ij, BELAY_SHAPE(d[0], d[1], d[2], middle, d[4])));
  BELAY_TRY(belay_expect_shape(f->in.key_jk, BELAY_SHAPE(d[0], d[1], middle, d[3], d[4])));
  BELAY_TRY(belay_expect_shape(f->in.value_ij, &f->in.key_ij->shape));
  BELAY_TRY(belay_expect_shape(f->in.value_jk, &f->in.key_jk->shape));
  BELAY_TRY(belay_expect_shape(f->mask, BELAY_SHAPE(d[0], 1, d[2], 1, middle)));
  BELAY_TRY(belay_expect_shape(f->out, &f->in.query->shape));
  BELAY_TRY(
      belay_expect_shape(f->largest, BELAY_SHAPE(d[0], d[1], d[2], d[3], BELAY_STATISTIC_COPIES)));
  BELAY_TRY(belay_expect_shape(f->sum, &f->largest->shape));
  BELAY_TRY(belay_attention_judge_size("dimension 2 of query", d[2], 16, 1 << 20, 16));
  BELAY_TRY(belay_attention_judge_size("dimension 3 of query", d[3], 128, 1 << 20, 128));
  return belay_attention_judge_size("dimension 3 of the first key", middle, 128, 1 << 20, 128);
}

static const belay_tensor *swap(belay_executor *ex, const belay_tensor *x) {
  return belay_transpose(ex, x, 2, 3);
}

static const belay_tensor *turn(belay_executor *ex, const belay_tensor *x) {
  return belay_transpose(ex, x, 3, 4);
}

// `x` is by (i, k). Its product with a matrix for each i, plus that with one for each k.
static const belay_tensor *both_ways(belay_executor *ex, const belay_tensor *x,
                                     const belay_tensor *by_i, const belay_tensor *by_k) {
  return belay_matmul_add(ex, x, by_i, swap(ex, belay_matmul(ex, swap(ex, x), by_k, ACL_FLOAT)),
                          ACL_FLOAT);
}

// From a row of elements for each (i, k) to one of j, and back.
static const belay_tensor *meet(belay_executor *ex, const belay_tensor *x, const belay_tensor *ij,
                                const belay_tensor *jk) {
  return both_ways(ex, x, turn(ex, ij), turn(ex, swap(ex, jk)));
}

static const belay_tensor *weigh(belay_executor *ex, const belay_tensor *weights,
                                 const belay_tensor *ij, const belay_tensor *jk) {
  return both_ways(ex, weights, ij, swap(ex, jk));
}

static const belay_tensor *scores_of(belay_executor *ex, const belay_floyd *f) {
  const belay_tensor *scores = belay_f32(ex, mul, meet(ex, f->in.query, f->in.key_ij, f->in.key_jk),
                                         belay_real(ex, f->scale));
  return f->mask ? belay_f32(ex, where, f->mask, belay_real(ex, -INFINITY), scores) : scores;
}

// Statistics that give the weights 0, and not NaN, in a row that sees nothing.
static belay_attention_statistics tamed(belay_executor *ex, const belay_tensor *largest,
                                        const belay_tensor *sum) {
  return (belay_attention_statistics){
      belay_f32(ex, maximum, largest, belay_real(ex, -FLT_MAX)),
      sum ? belay_f32(ex, maximum, sum, belay_real(ex, FLT_MIN)) : NULL};
}

belay_status belay_plan_floyd(belay_executor *ex, belay_floyd floyd) {
  BELAY_TRY(check(&floyd));
  const belay_tensor *scores = scores_of(ex, &floyd);
  const belay_tensor *largest = belay_reduce_max(ex, scores, BELAY_DIM(4), true);
  const belay_tensor *terms = belay_attention_weight(ex, scores, tamed(ex, largest, NULL));
  const belay_tensor *sum = belay_reduce_sum(ex, terms, BELAY_DIM(4), true, ACL_FLOAT);
  BELAY_TRY(belay_assign(ex, floyd.out,
                         belay_f32(ex, div, weigh(ex, terms, floyd.in.value_ij, floyd.in.value_jk),
                                   tamed(ex, largest, sum).sum)));
  BELAY_TRY(belay_copy(ex, floyd.largest, largest));
  return belay_copy(ex, floyd.sum, sum);
}

// The gradients of the two factors that `x` met, from that of the result.
static belay_status store_pair(belay_executor *ex, const belay_tensor *gradient,
                               const belay_tensor *x, const belay_tensor *ij,
                               const belay_tensor *jk) {
  BELAY_TRY(belay_assign(ex, ij, belay_matmul(ex, turn(ex, gradient), x, ACL_FLOAT)));
  return belay_assign(
      ex, jk, swap(ex, belay_matmul(ex, turn(ex, swap(ex, gradient)), swap(ex, x), ACL_FLOAT)));
}

belay_status belay_plan_floyd_backward(belay_executor *ex, belay_floyd floyd,
                                       const belay_tensor *dy, belay_floyd_operands gradients) {
  const belay_floyd_operands in = floyd.in;
  BELAY_TRY(check(&floyd));
  BELAY_TRY(belay_expect_shape(dy, &in.query->shape));
  const belay_tensor *weights =
      belay_attention_weight(ex, scores_of(ex, &floyd),
                             tamed(ex, belay_slice(ex, floyd.largest, 4, 0, 1, 1),
                                   belay_slice(ex, floyd.sum, 4, 0, 1, 1)));
  const belay_tensor *mean =
      belay_reduce_sum(ex, belay_f32(ex, mul, dy, floyd.out), BELAY_DIM(4), true, ACL_FLOAT);
  const belay_tensor *excess = belay_f32(ex, sub, meet(ex, dy, in.value_ij, in.value_jk), mean);
  const belay_tensor *by_score =
      belay_f32(ex, mul, belay_f32(ex, mul, weights, excess), belay_real(ex, floyd.scale));
  BELAY_TRY(belay_assign(ex, gradients.query, weigh(ex, by_score, in.key_ij, in.key_jk)));
  BELAY_TRY(store_pair(ex, by_score, in.query, gradients.key_ij, gradients.key_jk));
  return store_pair(ex, weights, dy, gradients.value_ij, gradients.value_jk);
}
