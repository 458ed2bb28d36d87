#include "ops/attention/attention.h"

#include <inttypes.h>
#include <math.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "kernels/formulas/arithmetic.h"
#include "ops/attention/operands.h"
#include "ops/reduce/reduce.h"

// The interface repeats each statistic of training this many times.
#define STATISTIC_COPIES 8

// The backward kernel is cut into about this many items, if each still gets a few strips. This may
// not follow the number of threads, since it decides the rounding.
#define WANTED_ITEMS 16
#define STRIPS_PER_PART 4

typedef struct statistics {
  const belay_tensor *largest, *sum;
} statistics;

// `out_statistics` may be null.
static belay_status attend(belay_executor *ex, const belay_attention_operands *o,
                           statistics *out_statistics) {
  statistics found = {0};
  if (out_statistics) {
    const belay_shape *shape = BELAY_SHAPE(o->batch, o->heads, o->queries, 1);
    found = *out_statistics =
        (statistics){belay_temporary(ex, ACL_FLOAT, shape), belay_temporary(ex, ACL_FLOAT, shape)};
  }
  const belay_tensor *result = belay_temporary(ex, o->out->dtype, &o->out->shape);
  BELAY_TRY(belay_record(ex, &belay_kernel_attention, BELAY_PARAMS(o->params),
                         .inputs = {o->inputs, BELAY_ATTENTION_OUTPUT, NULL},
                         .outputs = BELAY_TENSORS(result, found.largest, found.sum)));
  return belay_assign(ex, o->out, result);
}

belay_status belay_plan_attention_inference(belay_executor *ex, belay_attention attention,
                                            const belay_tensor *log_sum) {
  belay_attention_operands o;
  BELAY_TRY(belay_attention_prepare(ex, &attention, false, &o));
  statistics found;
  BELAY_TRY(attend(ex, &o, log_sum ? &found : NULL));
  if (!log_sum) return BELAY_OK;
  const belay_attention_layout layout =
      o.packed ? (belay_attention_layout){"TND"} : (belay_attention_layout){"BNSD"};
  return belay_assign(ex, belay_attention_view_like(ex, log_sum, layout, found.sum),
                      belay_map(ex, &belay_formula_add, ACL_FLOAT, found.largest,
                                belay_map(ex, &belay_formula_log, ACL_FLOAT, found.sum)));
}

belay_status belay_plan_attention_lists(belay_executor *ex, belay_attention attention,
                                        belay_tensors keys, belay_tensors values,
                                        const belay_tensor *log_sum) {
  if (keys.count != 1 || values.count != 1)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "key and value hold %" PRId64 " and %" PRId64
                      " tensors, but each must hold 1",
                      keys.count, values.count);
  attention.key = keys.items[0];
  attention.value = values.items[0];
  return belay_plan_attention_inference(ex, attention, log_sum);
}

static belay_status prepare_training(belay_executor *ex, const belay_attention *attention,
                                     belay_attention_operands *out_operands) {
  BELAY_TRY(belay_attention_prepare(ex, attention, true, out_operands));
  const belay_shape *shape = BELAY_SHAPE(out_operands->batch, out_operands->heads,
                                         out_operands->queries, STATISTIC_COPIES);
  BELAY_TRY(belay_expect_shape(attention->largest, shape));
  return belay_expect_shape(attention->sum, shape);
}

belay_status belay_plan_attention_training(belay_executor *ex, belay_attention attention) {
  belay_attention_operands o;
  statistics found;
  BELAY_TRY(prepare_training(ex, &attention, &o));
  BELAY_TRY(attend(ex, &o, &found));
  BELAY_TRY(belay_copy(ex, attention.largest, found.largest));
  return belay_copy(ex, attention.sum, found.sum);
}

// Room for the backward kernel's sums of the gradient of `x`.
static const belay_tensor *partial_sums(belay_executor *ex, const belay_tensor *x, int64_t parts) {
  const int64_t *dims = x->shape.dims;
  return belay_temporary(ex, ACL_FLOAT,
                         BELAY_SHAPE(dims[0], dims[1], parts, dims[2],
                                     belay_round_up(dims[3], BELAY_ATTENTION_PADDING)));
}

static const belay_tensor *total(belay_executor *ex, const belay_tensor *sums,
                                 const belay_tensor *x) {
  const belay_tensor *used = belay_slice(ex, sums, -1, 0, belay_tensor_dim(x, -1), 1);
  return belay_tensor_dim(sums, 2) == 1
             ? belay_select(ex, used, 2, 0)
             : belay_reduce_sum(ex, used, BELAY_DIM(2), false, ACL_FLOAT);
}

static const belay_tensor *scaled(belay_executor *ex, const belay_tensor *x, float scale) {
  return belay_map(ex, &belay_formula_mul, ACL_FLOAT, x, belay_real(ex, scale));
}

belay_status belay_plan_attention_backward(belay_executor *ex, belay_attention attention,
                                           const belay_tensor *dy,
                                           belay_attention_gradients gradients) {
  belay_attention_operands o;
  BELAY_TRY(prepare_training(ex, &attention, &o));
  const belay_tensor *query = o.inputs[BELAY_ATTENTION_QUERY];
  const belay_tensor *key = o.inputs[BELAY_ATTENTION_KEY];
  const belay_tensor *value = o.inputs[BELAY_ATTENTION_VALUE];
  o.inputs[BELAY_ATTENTION_OUTPUT] = o.out;
  o.inputs[BELAY_ATTENTION_LARGEST] = belay_slice(ex, attention.largest, -1, 0, 1, 1);
  o.inputs[BELAY_ATTENTION_SUM] = belay_slice(ex, attention.sum, -1, 0, 1, 1);
  o.inputs[BELAY_ATTENTION_GRADIENT] = belay_attention_view_like(ex, dy, o.out_layout, o.out);

  const belay_tensor *score_gradient = NULL;
  if (attention.bias && gradients.bias && belay_tensor_numel(gradients.bias) > 0) {
    BELAY_TRY(belay_expect_rank(attention.bias, 4, 4));
    score_gradient = belay_temporary(ex, ACL_FLOAT, &o.inputs[BELAY_ATTENTION_BIAS]->shape);
    BELAY_TRY(belay_copy(ex, score_gradient, belay_real(ex, 0)));
  }
  const int64_t strips = belay_ceil_div(o.queries, BELAY_ATTENTION_STRIP) * (o.heads / o.key_heads);
  const int64_t parts = belay_max(
      1, belay_min(WANTED_ITEMS / belay_max(1, o.batch) / o.key_heads, strips / STRIPS_PER_PART));
  const belay_tensor *query_gradient = belay_temporary(ex, gradients.query->dtype, &query->shape);
  const belay_tensor *key_sums = partial_sums(ex, key, parts);
  const belay_tensor *value_sums = partial_sums(ex, value, parts);
  BELAY_TRY(
      belay_record(ex, &belay_kernel_attention_backward, BELAY_PARAMS(o.params),
                   .inputs = {o.inputs, BELAY_COUNT_OF(o.inputs), NULL},
                   .outputs = BELAY_TENSORS(query_gradient, key_sums, value_sums, score_gradient)));

  BELAY_TRY(belay_assign(ex, belay_attention_view_like(ex, gradients.query, o.layout, query),
                         query_gradient));
  BELAY_TRY(belay_assign(ex, belay_attention_view_like(ex, gradients.key, o.layout, key),
                         scaled(ex, total(ex, key_sums, key), o.params.scale)));
  BELAY_TRY(belay_assign(ex, belay_attention_view_like(ex, gradients.value, o.layout, value),
                         total(ex, value_sums, value)));
  if (!score_gradient) return BELAY_OK;
  return belay_assign(
      ex, gradients.bias,
      scaled(ex, belay_sum_to_shape(ex, score_gradient, &attention.bias->shape, ACL_FLOAT),
             o.params.bias_scale));
}

belay_status belay_plan_split_qkv(belay_executor *ex, const belay_tensor *qkv,
                                  const belay_tensor *bias, int64_t heads, belay_tensors outputs) {
  BELAY_TRY(belay_expect_rank(qkv, 3, 3));
  BELAY_TRY(belay_expect_range("numHeads", heads, 1, INT32_MAX));
  const int64_t *dims = qkv->shape.dims;
  BELAY_TRY(belay_expect_shape(bias, BELAY_SHAPE(dims[2])));
  if (dims[2] % (3 * heads) != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "qkv has shape %s, but 3 * numHeads, which is %" PRId64
                      ", must divide its last dimension",
                      belay_shape_text(&qkv->shape).text, 3 * heads);
  const int64_t size = dims[2] / (3 * heads);
  const aclDataType wide = belay_dtype_compute(qkv->dtype);
  qkv = belay_reshape(ex, qkv, BELAY_SHAPE(dims[0], dims[1], 3, heads, size));
  bias = belay_reshape(ex, bias, BELAY_SHAPE(3, heads, 1, size));
  for (int64_t i = 0; i < 3; ++i) {
    const belay_tensor *part = belay_map(ex, &belay_formula_add, wide,
                                         belay_transpose(ex, belay_select(ex, qkv, 2, i), 1, 2),
                                         belay_select(ex, bias, 0, i));
    if (i == 0)
      part = belay_map(ex, &belay_formula_mul, wide, part, belay_real(ex, 1 / sqrt((double)size)));
    BELAY_TRY(belay_assign(ex, outputs.items[i], part));
  }
  return BELAY_OK;
}
