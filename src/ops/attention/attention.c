#include "ops/attention/attention.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "kernels/attention/sparse.h"
#include "ops/attention/steps.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape.h"
#include "ops/shorthand.h"

static belay_attention_layout layout_of_statistics(const belay_attention_operands *o) {
  return o->form.packed ? (belay_attention_layout){"TND"} : (belay_attention_layout){"BNSD"};
}

belay_status belay_plan_attention_inference(belay_executor *ex, belay_attention attention) {
  belay_attention_operands o;
  BELAY_TRY(belay_attention_prepare(ex, &attention, &o));
  belay_attention_statistics found;
  BELAY_TRY(belay_attention_run(ex, &o, attention.log_sum ? &found : NULL));
  if (!attention.log_sum) return BELAY_OK;
  return belay_assign(
      ex, belay_attention_view_like(ex, attention.log_sum, layout_of_statistics(&o), found.sum),
      belay_attention_log_sum(ex, found));
}

// The tensors of a list, each of one batch, as one with the tokens of the longest.
static belay_status join_batches(belay_executor *ex, belay_tensors list,
                                 belay_attention_layout layout, const belay_tensor **out_joined) {
  const int64_t batch_dim = (int64_t)strcspn(layout.letters, "B");
  const int64_t token_dim = (int64_t)strcspn(layout.letters, "S");
  const int64_t rank = (int64_t)strlen(layout.letters);
  belay_shape shape = list.items[0]->shape;
  int64_t longest = 0;
  for (int64_t i = 0; i < list.count; ++i) {
    BELAY_TRY(belay_expect_rank(list.items[i], rank, rank));
    BELAY_TRY(belay_expect_same_dtype(list.items[i], list.items[0]));
    shape.dims[batch_dim] = 1;
    shape.dims[token_dim] = list.items[i]->shape.dims[token_dim];
    BELAY_TRY(belay_expect_shape(list.items[i], &shape));
    longest = belay_max(longest, shape.dims[token_dim]);
  }
  shape.dims[batch_dim] = list.count;
  shape.dims[token_dim] = longest;
  belay_tensor *joined = belay_temporary(ex, list.items[0]->dtype, &shape);
  for (int64_t i = 0; i < list.count; ++i)
    BELAY_TRY(belay_copy(ex,
                         belay_slice(ex, belay_slice(ex, joined, batch_dim, i, 1, 1), token_dim, 0,
                                     list.items[i]->shape.dims[token_dim], 1),
                         list.items[i]));
  joined->name = list.name;
  *out_joined = joined;
  return BELAY_OK;
}

belay_status belay_plan_attention_lists(belay_executor *ex, belay_attention attention,
                                        belay_tensors keys, belay_tensors values) {
  if (keys.count < 1 || values.count != keys.count)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "key and value hold %" PRId64 " and %" PRId64
                      " tensors, but each must hold 1, or one for each batch",
                      keys.count, values.count);
  attention.key = keys.items[0];
  attention.value = values.items[0];
  if (keys.count == 1) return belay_plan_attention_inference(ex, attention);

  belay_attention_form form;
  BELAY_TRY(belay_attention_form_of(&attention, &form));
  if (!strchr(form.query.letters, 'B') || attention.pages || attention.key_padding)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "key holds %" PRId64
                      " tensors, but must hold 1 with blockTable, kvPaddingSize or no batch",
                      keys.count);
  BELAY_TRY(join_batches(ex, keys, form.key, &attention.key));
  BELAY_TRY(join_batches(ex, values, form.key, &attention.value));
  int64_t *lengths = belay_executor_allocate(ex, keys.count, sizeof *lengths);
  BELAY_TRY(belay_executor_status(ex));
  for (int64_t i = 0; i < keys.count; ++i) {
    lengths[i] = belay_attention_extent(keys.items[i], form.key, "S");
    BELAY_TRY(belay_expect_range("the tokens of a member of value",
                                 belay_attention_extent(values.items[i], form.key, "S"), lengths[i],
                                 lengths[i]));
  }
  if (!attention.key_lengths || belay_tensor_numel(attention.key_lengths) == 0)
    attention.key_lengths = belay_host_tensor(ex, ACL_INT64, BELAY_SHAPE(keys.count), lengths);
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
  const int64_t copies = a->statistics_form == BELAY_STATISTICS_SINGLE ? 1 : BELAY_STATISTIC_COPIES;
  const belay_shape grouped = belay_attention_grouped_shape(o);
  const belay_shape *shape = a->statistics_form == BELAY_STATISTICS_GROUPED ? &grouped
                             : o->form.packed ? BELAY_SHAPE(o->queries, o->heads, copies)
                                              : BELAY_SHAPE(o->batch, o->heads, o->queries, copies);
  BELAY_TRY(belay_expect_shape(a->largest, shape));
  return belay_expect_shape(a->sum, shape);
}

// From the kernels' [batch, head, token, 1] to what broadcasts to an argument, and back.
static const belay_tensor *to_argument(belay_executor *ex, const belay_attention *a,
                                       const belay_attention_operands *o, const belay_tensor *x) {
  if (a->statistics_form == BELAY_STATISTICS_GROUPED) {
    const belay_shape *split =
        BELAY_SHAPE(o->batch, o->key_heads, o->heads / o->key_heads, o->queries);
    x = belay_transpose(ex, belay_reshape(ex, x, split), 2, 3);
    return o->form.packed ? belay_select(ex, x, 0, 0) : x;
  }
  if (!o->form.packed) return x;
  const belay_tensor *totals = o->inputs[BELAY_ATTENTION_QUERY_LENGTHS];
  return is_by_sequence(a)
             ? belay_reshape(ex, belay_attention_regroup(ex, totals, x, o->heads, o->queries, true),
                             BELAY_SHAPE(o->queries, o->heads, 1))
             : belay_transpose(ex, belay_select(ex, x, 0, 0), 0, 1);
}

static const belay_tensor *from_argument(belay_executor *ex, const belay_attention *a,
                                         const belay_attention_operands *o, const belay_tensor *x) {
  if (a->statistics_form == BELAY_STATISTICS_GROUPED) return belay_attention_ungroup(ex, o, x);
  x = belay_slice(ex, x, -1, 0, 1, 1);
  if (!o->form.packed) return x;
  const belay_tensor *totals = o->inputs[BELAY_ATTENTION_QUERY_LENGTHS];
  return is_by_sequence(a) ? belay_attention_regroup(ex, totals, x, o->heads, o->queries, false)
                           : belay_unsqueeze(ex, belay_transpose(ex, x, 0, 1), 0);
}

belay_status belay_attention_train(belay_executor *ex, const belay_attention *attention,
                                   belay_attention_operands *out_operands,
                                   belay_attention_statistics *out_statistics) {
  const belay_attention *a = attention;
  BELAY_TRY(prepare_training(ex, a, out_operands));
  BELAY_TRY(belay_attention_run(ex, out_operands, out_statistics));
  if (!a->largest) return BELAY_OK;
  if (!a->sum)
    return belay_fail(BELAY_NULL_ARGUMENT, "%s is given, but the sum is null", a->largest->name);
  BELAY_TRY(belay_copy(ex, a->largest, to_argument(ex, a, out_operands, out_statistics->largest)));
  return belay_copy(ex, a->sum, to_argument(ex, a, out_operands, out_statistics->sum));
}

belay_status belay_plan_attention_training(belay_executor *ex, belay_attention attention) {
  belay_attention_operands o;
  belay_attention_statistics found;
  return belay_attention_train(ex, &attention, &o, &found);
}

static const belay_tensor *scaled(belay_executor *ex, const belay_tensor *x, float scale) {
  return belay_f32(ex, mul, x, belay_real(ex, scale));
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
  const belay_tensor *along = belay_f32(ex, mul, in[BELAY_ATTENTION_GRADIENT], o->out);
  const belay_tensor *terms = belay_f32(
      ex, mul, belay_reduce_sum(ex, along, BELAY_DIM(AXIS_ELEMENT), true, ACL_FLOAT),
      belay_attention_weight(
          ex, o->sink,
          (belay_attention_statistics){in[BELAY_ATTENTION_LARGEST], in[BELAY_ATTENTION_SUM]}));
  return belay_assign(ex, argument,
                      scaled(ex, belay_sum_to_shape(ex, terms, &o->sink->shape, ACL_FLOAT), -1));
}

belay_status belay_plan_attention_backward(belay_executor *ex, belay_attention attention,
                                           const belay_tensor *dy,
                                           belay_attention_gradients gradients) {
  belay_attention_operands o;
  BELAY_TRY(prepare_training(ex, &attention, &o));
  o.inputs[BELAY_ATTENTION_OUTPUT] = o.out;
  if (attention.largest) {
    o.inputs[BELAY_ATTENTION_LARGEST] = from_argument(ex, &attention, &o, attention.largest);
    o.inputs[BELAY_ATTENTION_SUM] = from_argument(ex, &attention, &o, attention.sum);
  } else {
    const belay_shape *rows = BELAY_SHAPE(o.batch, o.heads, o.queries, 1);
    o.inputs[BELAY_ATTENTION_LARGEST] =
        belay_attention_view(ex, attention.log_sum, layout_of_statistics(&o), rows);
    o.inputs[BELAY_ATTENTION_SUM] = belay_full(ex, ACL_FLOAT, rows, belay_real(ex, 1));
  }
  o.inputs[BELAY_ATTENTION_GRADIENT] = belay_attention_view_like(ex, dy, o.form.out, o.out);

  const belay_tensor *score_gradient = NULL;
  if (is_wanted(gradients.bias, attention.bias) && o.form.has_short_bias) {
    // torch-npu always asks for it, but the rows that are left out have none to give.
    BELAY_TRY(belay_copy(ex, gradients.bias, belay_real(ex, NAN)));
  } else if (is_wanted(gradients.bias, attention.bias)) {
    BELAY_TRY(belay_expect_rank(attention.bias, 4, 4));
    score_gradient = belay_temporary(ex, ACL_FLOAT, &o.inputs[BELAY_ATTENTION_BIAS]->shape);
    BELAY_TRY(belay_copy(ex, score_gradient, belay_real(ex, 0)));
  }
  const belay_shape *query = &o.inputs[BELAY_ATTENTION_QUERY]->shape;
  const int64_t rope = query->dims[AXIS_ELEMENT] - o.depth;
  const belay_tensor *query_gradient =
      belay_temporary(ex, rope > 0 ? ACL_FLOAT : gradients.query->dtype, query);
  const belay_tensor *key_sums = belay_attention_sums(ex, &o, o.depth + rope);
  const belay_tensor *value_sums = belay_attention_sums(ex, &o, o.value_depth);
  BELAY_TRY(belay_record(
      ex,
      attention.selection ? &belay_kernel_selected_attention_backward
                          : &belay_kernel_attention_backward,
      BELAY_PARAMS(o.params), .inputs = belay_attention_inputs(&o, BELAY_ATTENTION_GRADIENT + 1),
      .outputs = BELAY_TENSORS(query_gradient, key_sums, value_sums, score_gradient)));

  const float scale = o.params.scale;
  BELAY_TRY(store(ex, &o, gradients.query, belay_slice(ex, query_gradient, -1, 0, o.depth, 1)));
  BELAY_TRY(store(ex, &o, gradients.key,
                  scaled(ex, belay_attention_total(ex, key_sums, 0, o.depth), scale)));
  BELAY_TRY(
      store(ex, &o, gradients.value, belay_attention_total(ex, value_sums, 0, o.value_depth)));
  if (is_wanted(gradients.query_rope, attention.query_rope))
    BELAY_TRY(
        store(ex, &o, gradients.query_rope, belay_slice(ex, query_gradient, -1, o.depth, rope, 1)));
  if (is_wanted(gradients.key_rope, attention.key_rope))
    BELAY_TRY(store(ex, &o, gradients.key_rope,
                    scaled(ex, belay_attention_total(ex, key_sums, o.depth, rope), scale)));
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
