#include "ops/attention/attention.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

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

// exp(score - largest) / sum.
static const belay_tensor *weight_of(belay_executor *ex, const belay_tensor *score,
                                     statistics row) {
  const belay_tensor *term =
      belay_map(ex, &belay_formula_exp, ACL_FLOAT,
                belay_map(ex, &belay_formula_sub, ACL_FLOAT, score, row.largest));
  return row.sum ? belay_map(ex, &belay_formula_div, ACL_FLOAT, term, row.sum) : term;
}

// A sink joins each row's statistics, and takes its share from `result`.
static const belay_tensor *add_sink(belay_executor *ex, const belay_tensor *sink,
                                    const belay_tensor *result, statistics *rows) {
  // A finite score keeps a row that sees no key from giving infinity - infinity.
  sink = belay_map(ex, &belay_formula_maximum, ACL_FLOAT, sink, belay_real(ex, -FLT_MAX));
  statistics joined = {belay_map(ex, &belay_formula_maximum, ACL_FLOAT, rows->largest, sink), NULL};
  const belay_tensor *of_keys =
      belay_map(ex, &belay_formula_mul, ACL_FLOAT, rows->sum, weight_of(ex, rows->largest, joined));
  joined.sum = belay_map(ex, &belay_formula_add, ACL_FLOAT, of_keys, weight_of(ex, sink, joined));
  *rows = joined;
  return belay_map(ex, &belay_formula_mul, ACL_FLOAT, result,
                   belay_map(ex, &belay_formula_div, ACL_FLOAT, of_keys, joined.sum));
}

// `out_statistics` may be null.
static belay_status attend(belay_executor *ex, const belay_attention_operands *o,
                           statistics *out_statistics) {
  statistics found = {0};
  if (out_statistics || o->sink) {
    const belay_shape *shape = BELAY_SHAPE(o->batch, o->heads, o->queries, 1);
    found =
        (statistics){belay_temporary(ex, ACL_FLOAT, shape), belay_temporary(ex, ACL_FLOAT, shape)};
  }
  const belay_tensor *result =
      belay_temporary(ex, o->sink ? ACL_FLOAT : o->out->dtype, &o->out->shape);
  BELAY_TRY(belay_record(ex, &belay_kernel_attention, BELAY_PARAMS(o->params),
                         .inputs = {o->inputs, BELAY_ATTENTION_OUTPUT, NULL},
                         .outputs = BELAY_TENSORS(result, found.largest, found.sum)));
  if (o->sink) result = add_sink(ex, o->sink, result, &found);
  if (out_statistics) *out_statistics = found;
  return belay_assign(ex, o->out, result);
}

static belay_attention_layout layout_of_statistics(const belay_attention_operands *o) {
  return o->form.packed ? (belay_attention_layout){"TND"} : (belay_attention_layout){"BNSD"};
}

belay_status belay_plan_attention_inference(belay_executor *ex, belay_attention attention) {
  belay_attention_operands o;
  BELAY_TRY(belay_attention_prepare(ex, &attention, &o));
  statistics found;
  BELAY_TRY(attend(ex, &o, attention.log_sum ? &found : NULL));
  if (!attention.log_sum) return BELAY_OK;
  return belay_assign(
      ex, belay_attention_view_like(ex, attention.log_sum, layout_of_statistics(&o), found.sum),
      belay_map(ex, &belay_formula_add, ACL_FLOAT, found.largest,
                belay_map(ex, &belay_formula_log, ACL_FLOAT, found.sum)));
}

belay_status belay_plan_attention_lists(belay_executor *ex, belay_attention attention,
                                        belay_tensors keys, belay_tensors values) {
  if (keys.count != 1 || values.count != 1)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "key and value hold %" PRId64 " and %" PRId64
                      " tensors, but each must hold 1",
                      keys.count, values.count);
  attention.key = keys.items[0];
  attention.value = values.items[0];
  return belay_plan_attention_inference(ex, attention);
}

// ---- Training

// The statistics of packed sequences have the shape [token, head, copy]. Unless asked to mean that,
// they hold a block [head, token, copy] for each sequence in turn.
static bool is_by_sequence(const belay_attention *a) {
  return !a->statistics_layout || !*a->statistics_layout;
}

static belay_status prepare_training(belay_executor *ex, const belay_attention *a,
                                     belay_attention_operands *out_operands) {
  BELAY_TRY(belay_attention_prepare(ex, a, out_operands));
  const belay_attention_operands *o = out_operands;
  if (o->form.packed && !is_by_sequence(a) && strcmp(a->statistics_layout, "same_as_input") != 0 &&
      strcmp(a->statistics_layout, "TND") != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "the layout of softmaxMax is \"%.32s\", but must be empty or same_as_input",
                      a->statistics_layout);
  const belay_shape *shape = o->form.packed
                                 ? BELAY_SHAPE(o->queries, o->heads, STATISTIC_COPIES)
                                 : BELAY_SHAPE(o->batch, o->heads, o->queries, STATISTIC_COPIES);
  BELAY_TRY(belay_expect_shape(a->largest, shape));
  return belay_expect_shape(a->sum, shape);
}

static const belay_tensor *regroup(belay_executor *ex, const belay_attention_operands *o,
                                   const belay_tensor *x, bool to_sequences) {
  const belay_attention_regroup_params params = {to_sequences};
  const belay_shape *shape = BELAY_SHAPE(1, o->heads, o->queries, 1);
  const belay_tensor *result = belay_temporary(ex, ACL_FLOAT, shape);
  const belay_tensor *flat = belay_reshape(ex, belay_cast(ex, x, ACL_FLOAT), shape);
  const belay_status status =
      belay_record(ex, &belay_kernel_attention_regroup, BELAY_PARAMS(params),
                   .inputs = BELAY_TENSORS(o->inputs[BELAY_ATTENTION_QUERY_LENGTHS], flat),
                   .outputs = BELAY_TENSORS(result));
  return status == BELAY_OK ? result : NULL;
}

// From the kernels' [batch, head, token, 1] to what broadcasts to an argument, and back.
static const belay_tensor *to_argument(belay_executor *ex, const belay_attention *a,
                                       const belay_attention_operands *o, const belay_tensor *x) {
  if (!o->form.packed) return x;
  return is_by_sequence(a)
             ? belay_reshape(ex, regroup(ex, o, x, true), BELAY_SHAPE(o->queries, o->heads, 1))
             : belay_transpose(ex, belay_select(ex, x, 0, 0), 0, 1);
}

static const belay_tensor *from_argument(belay_executor *ex, const belay_attention *a,
                                         const belay_attention_operands *o, const belay_tensor *x) {
  x = belay_slice(ex, x, -1, 0, 1, 1);
  if (!o->form.packed) return x;
  return is_by_sequence(a) ? regroup(ex, o, x, false)
                           : belay_unsqueeze(ex, belay_transpose(ex, x, 0, 1), 0);
}

belay_status belay_plan_attention_training(belay_executor *ex, belay_attention attention) {
  belay_attention_operands o;
  statistics found;
  BELAY_TRY(prepare_training(ex, &attention, &o));
  BELAY_TRY(attend(ex, &o, &found));
  BELAY_TRY(belay_copy(ex, attention.largest, to_argument(ex, &attention, &o, found.largest)));
  return belay_copy(ex, attention.sum, to_argument(ex, &attention, &o, found.sum));
}

// Room for the backward kernel's sums of a gradient that has `depth` elements for each key.
static const belay_tensor *partial_sums(belay_executor *ex, const belay_attention_operands *o,
                                        int64_t parts, int64_t depth) {
  return belay_temporary(ex, ACL_FLOAT,
                         BELAY_SHAPE(o->batch, o->key_heads, parts, o->keys,
                                     belay_round_up(depth, BELAY_ATTENTION_PADDING)));
}

static const belay_tensor *total(belay_executor *ex, const belay_tensor *sums, int64_t first,
                                 int64_t depth) {
  const belay_tensor *used = belay_slice(ex, sums, -1, first, depth, 1);
  return belay_tensor_dim(sums, 2) == 1
             ? belay_select(ex, used, 2, 0)
             : belay_reduce_sum(ex, used, BELAY_DIM(2), false, ACL_FLOAT);
}

static const belay_tensor *scaled(belay_executor *ex, const belay_tensor *x, float scale) {
  return belay_map(ex, &belay_formula_mul, ACL_FLOAT, x, belay_real(ex, scale));
}

static bool is_wanted(const belay_tensor *gradient, const belay_tensor *of) {
  return of && gradient && belay_tensor_numel(gradient) > 0;
}

static belay_status store(belay_executor *ex, const belay_attention_operands *o,
                          const belay_tensor *argument, const belay_tensor *gradient) {
  BELAY_TRY(belay_executor_status(ex));
  return belay_assign(ex, belay_attention_view_like(ex, argument, o->form.query, gradient),
                      gradient);
}

// The gradient of a score is its weight times how far its value is from the output, along dy.
static belay_status store_sink_gradient(belay_executor *ex, const belay_attention_operands *o,
                                        const belay_tensor *argument) {
  const belay_tensor *const *in = o->inputs;
  const belay_tensor *along =
      belay_map(ex, &belay_formula_mul, ACL_FLOAT, in[BELAY_ATTENTION_GRADIENT], o->out);
  const belay_tensor *terms = belay_map(
      ex, &belay_formula_mul, ACL_FLOAT,
      belay_reduce_sum(ex, along, BELAY_DIM(AXIS_ELEMENT), true, ACL_FLOAT),
      weight_of(ex, o->sink, (statistics){in[BELAY_ATTENTION_LARGEST], in[BELAY_ATTENTION_SUM]}));
  return belay_assign(ex, argument,
                      scaled(ex, belay_sum_to_shape(ex, terms, &o->sink->shape, ACL_FLOAT), -1));
}

belay_status belay_plan_attention_backward(belay_executor *ex, belay_attention attention,
                                           const belay_tensor *dy,
                                           belay_attention_gradients gradients) {
  belay_attention_operands o;
  BELAY_TRY(prepare_training(ex, &attention, &o));
  o.inputs[BELAY_ATTENTION_OUTPUT] = o.out;
  o.inputs[BELAY_ATTENTION_LARGEST] = from_argument(ex, &attention, &o, attention.largest);
  o.inputs[BELAY_ATTENTION_SUM] = from_argument(ex, &attention, &o, attention.sum);
  o.inputs[BELAY_ATTENTION_GRADIENT] = belay_attention_view_like(ex, dy, o.form.out, o.out);

  const belay_tensor *score_gradient = NULL;
  if (is_wanted(gradients.bias, attention.bias)) {
    BELAY_TRY(belay_expect_rank(attention.bias, 4, 4));
    score_gradient = belay_temporary(ex, ACL_FLOAT, &o.inputs[BELAY_ATTENTION_BIAS]->shape);
    BELAY_TRY(belay_copy(ex, score_gradient, belay_real(ex, 0)));
  }
  // The workspace follows this, so it may not depend on how many packed sequences there are.
  const int64_t strips = belay_ceil_div(o.queries, BELAY_ATTENTION_STRIP) * (o.heads / o.key_heads);
  const int64_t parts = belay_max(
      1, belay_min(WANTED_ITEMS / belay_max(1, o.batch) / o.key_heads, strips / STRIPS_PER_PART));
  const belay_shape *query = &o.inputs[BELAY_ATTENTION_QUERY]->shape;
  const int64_t rope = query->dims[AXIS_ELEMENT] - o.depth;
  const belay_tensor *query_gradient =
      belay_temporary(ex, rope > 0 ? ACL_FLOAT : gradients.query->dtype, query);
  const belay_tensor *key_sums = partial_sums(ex, &o, parts, o.depth + rope);
  const belay_tensor *value_sums = partial_sums(ex, &o, parts, o.value_depth);
  BELAY_TRY(
      belay_record(ex, &belay_kernel_attention_backward, BELAY_PARAMS(o.params),
                   .inputs = {o.inputs, BELAY_COUNT_OF(o.inputs), NULL},
                   .outputs = BELAY_TENSORS(query_gradient, key_sums, value_sums, score_gradient)));

  const float scale = o.params.scale;
  BELAY_TRY(store(ex, &o, gradients.query, belay_slice(ex, query_gradient, -1, 0, o.depth, 1)));
  BELAY_TRY(store(ex, &o, gradients.key, scaled(ex, total(ex, key_sums, 0, o.depth), scale)));
  BELAY_TRY(store(ex, &o, gradients.value, total(ex, value_sums, 0, o.value_depth)));
  if (is_wanted(gradients.query_rope, attention.query_rope))
    BELAY_TRY(
        store(ex, &o, gradients.query_rope, belay_slice(ex, query_gradient, -1, o.depth, rope, 1)));
  if (is_wanted(gradients.key_rope, attention.key_rope))
    BELAY_TRY(
        store(ex, &o, gradients.key_rope, scaled(ex, total(ex, key_sums, o.depth, rope), scale)));
  if (is_wanted(gradients.sink, o.sink)) BELAY_TRY(store_sink_gradient(ex, &o, gradients.sink));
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
