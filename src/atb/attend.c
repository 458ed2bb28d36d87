#include "atb/attend.h"

#include <inttypes.h>

#include "base/arith.h"
#include "base/chip.h"
#include "belay/expect.h"
#include "kernels/attention/kernels.h"
#include "ops/attention/steps.h"

enum { MAX_HEAD_SIZE = 576 };

// What a bfloat16 mask of ones is multiplied by.
#define HIDDEN_SCORE (-3e38f)

static const belay_chip_rule documented = {.weak = BELAY_ON_A2_A3, .source = "op-plugin's docs"};

// Makes `*x`, which has `leading` dimensions before its heads, [batch, head, token, element].
static belay_status view_heads(belay_executor *ex, const belay_tensor **x, int64_t leading,
                               int64_t heads) {
  const belay_tensor *given = *x;
  if (!given) return BELAY_OK;
  BELAY_TRY(belay_expect_rank(given, leading + 1, leading + 2));
  const int64_t *dims = given->shape.dims;
  const bool is_split = given->shape.rank == leading + 2;
  if (is_split ? dims[leading] != heads : dims[leading] % heads != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT, "%s has shape %s, but must have %" PRId64 " heads",
                      given->name, belay_shape_text(&given->shape).text, heads);
  const int64_t size = is_split ? dims[leading + 1] : dims[leading] / heads;
  BELAY_TRY(belay_expect_range("the head size", size, 1, MAX_HEAD_SIZE));
  BELAY_TRY(belay_expect_range("the number of tokens", dims[leading - 1], 0, INT32_MAX));
  const belay_shape *split =
      BELAY_SHAPE(leading == 2 ? dims[0] : 1, dims[leading - 1], heads, size);
  *x = belay_transpose(ex, belay_reshape(ex, given, split), AXIS_HEAD, AXIS_TOKEN);
  return belay_executor_status(ex);
}

// `x` has the tokens of `model`, and heads of `size` unless that is 0.
static belay_status expect_like(const belay_tensor *x, const belay_tensor *model, int64_t size) {
  if (!x) return BELAY_OK;
  const int64_t *dims = x->shape.dims;
  const int64_t *wanted = model->shape.dims;
  if (dims[AXIS_BATCH] != wanted[AXIS_BATCH] || dims[AXIS_TOKEN] != wanted[AXIS_TOKEN])
    return belay_fail(BELAY_INVALID_ARGUMENT, "%s must have the tokens of %s, but has others",
                      x->name, model->name);
  if (size == 0 || dims[AXIS_ELEMENT] == size) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT, "%s has head size %" PRId64 ", but must have %" PRId64,
                    x->name, dims[AXIS_ELEMENT], size);
}

static belay_status check_pages(const belay_atb_attention *a, int64_t sequences) {
  if (!a->pages) return BELAY_OK;
  const int64_t block = belay_tensor_dim(a->key, AXIS_TOKEN);
  BELAY_TRY(belay_expect_range("the block size", block, 1, INT32_MAX));
  BELAY_TRY(belay_expect_rank(a->pages, 2, 2));
  if (a->pages->shape.dims[0] < sequences || a->pages->shape.dims[1] > INT32_MAX / block)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s has shape %s, but must have a row for each of the %" PRId64
                      " sequences, with blocks for fewer than 2^31 keys",
                      a->pages->name, belay_shape_text(&a->pages->shape).text, sequences);
  if (block % 16 == 0 && block <= 256) return BELAY_OK;
  return belay_chip_refuse(
      documented, "the block size is %" PRId64 ", but must be a multiple of 16 up to 256", block);
}

// Gives every operand the kernel's axes, and joins the query and its rope.
static belay_status view_operands(belay_executor *ex, belay_atb_attention *a, int64_t sequences) {
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_expect_range("headNum", a->heads, 1, INT32_MAX));
  if (a->key_heads == 0) a->key_heads = a->heads;
  if (a->key_heads < 0 || a->heads % a->key_heads != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "kvHeadNum is %" PRId64 ", but must divide headNum, which is %" PRId64,
                      a->key_heads, a->heads);
  const belay_tensor **by_query[] = {&a->query, &a->query_rope, &a->out};
  const belay_tensor **by_key[] = {&a->key, &a->key_rope, &a->value};
  for (size_t i = 0; i < BELAY_COUNT_OF(by_query); ++i) {
    BELAY_TRY(view_heads(ex, by_query[i], 1, a->heads));
    BELAY_TRY(view_heads(ex, by_key[i], a->pages ? 2 : 1, a->key_heads));
    BELAY_TRY(belay_expect_same_dtype(*by_key[i], a->key));
  }
  const int64_t depth = belay_tensor_dim(a->query, AXIS_ELEMENT);
  BELAY_TRY(expect_like(a->key, a->key, depth));
  BELAY_TRY(expect_like(a->value, a->key, 0));
  BELAY_TRY(expect_like(a->out, a->query, belay_tensor_dim(a->value, AXIS_ELEMENT)));
  BELAY_TRY(check_pages(a, sequences));
  if (a->log_sum) BELAY_TRY(view_heads(ex, &a->log_sum, 1, a->heads));
  if (!a->query_rope) return belay_executor_status(ex);

  const int64_t rope = belay_tensor_dim(a->query_rope, AXIS_ELEMENT);
  BELAY_TRY(expect_like(a->query_rope, a->query, 0));
  BELAY_TRY(expect_like(a->key_rope, a->key, rope));
  belay_shape shape = a->query->shape;
  shape.dims[AXIS_ELEMENT] += rope;
  const belay_tensor *joined = belay_temporary(ex, a->query->dtype, &shape);
  BELAY_TRY(belay_copy(ex, belay_slice(ex, joined, -1, 0, depth, 1), a->query));
  BELAY_TRY(belay_copy(ex, belay_slice(ex, joined, -1, depth, rope, 1), a->query_rope));
  a->query = joined;
  return BELAY_OK;
}

// The mask of `a` must be [batch, head, query, key] by now.
static belay_status record(belay_executor *ex, const belay_atb_attention *a,
                           const belay_tensor *key_lengths) {
  BELAY_TRY(belay_executor_status(ex));
  const bool is_causal = a->masking == BELAY_ATB_CAUSAL || a->masking == BELAY_ATB_END_CAUSAL;
  const bool holds_ones = a->masking == BELAY_ATB_SQUARE && a->mask->dtype == ACL_BF16;
  const belay_attention_params params = {.before = BELAY_ATTENTION_UNBOUNDED,
                                         .after = is_causal ? 0 : BELAY_ATTENTION_UNBOUNDED,
                                         .ends_align = a->masking == BELAY_ATB_END_CAUSAL,
                                         .scale = (float)a->scale,
                                         .bias_scale = holds_ones ? HIDDEN_SCORE : 1};
  const belay_tensor *inputs[BELAY_ATTENTION_OUTPUT] = {
      [BELAY_ATTENTION_QUERY] = a->query, [BELAY_ATTENTION_KEY] = a->key,
      [BELAY_ATTENTION_VALUE] = a->value, [BELAY_ATTENTION_KEY_TAIL] = a->key_rope,
      [BELAY_ATTENTION_BIAS] = a->mask,   [BELAY_ATTENTION_KEY_LENGTHS] = key_lengths,
      [BELAY_ATTENTION_PAGES] = a->pages};
  belay_shape rows = a->out->shape;
  rows.dims[AXIS_ELEMENT] = 1;
  const belay_tensor *result = belay_temporary(ex, a->out->dtype, &a->out->shape);
  const belay_tensor *largest = a->log_sum ? belay_temporary(ex, ACL_FLOAT, &rows) : NULL;
  const belay_tensor *sum = a->log_sum ? belay_temporary(ex, ACL_FLOAT, &rows) : NULL;
  BELAY_TRY(belay_record(ex, &belay_kernel_attention, BELAY_PARAMS(params),
                         .inputs = {inputs, BELAY_COUNT_OF(inputs), NULL},
                         .outputs = BELAY_TENSORS(result, largest, sum)));
  const belay_attention_statistics found = {largest, sum};
  if (a->log_sum) BELAY_TRY(belay_assign(ex, a->log_sum, belay_attention_log_sum(ex, found)));
  return belay_assign(ex, a->out, result);
}

// Makes the mask [sequences or 1, heads or 1, query, key], or drops one that is only a token.
static belay_status view_mask(belay_executor *ex, belay_atb_attention *a, int64_t sequences) {
  if (a->masking < BELAY_ATB_SQUARE) a->mask = NULL;
  if (!a->mask) return BELAY_OK;
  const belay_tensor *given = a->mask;
  const int64_t least = a->masking == BELAY_ATB_BY_HEAD ? 3 : 2;
  BELAY_TRY(belay_expect_rank(given, least, a->masking == BELAY_ATB_BY_TOKEN ? 2 : 4));
  const bool has_batch = given->shape.rank > least;
  const belay_shape *shape =
      BELAY_SHAPE(has_batch ? given->shape.dims[0] : 1,
                  given->shape.rank == 4 || least == 3 ? belay_tensor_dim(given, -3) : 1,
                  belay_tensor_dim(given, -2), belay_tensor_dim(given, -1));
  if ((shape->dims[AXIS_BATCH] != 1 && shape->dims[AXIS_BATCH] != sequences) ||
      (shape->dims[AXIS_HEAD] != 1 && shape->dims[AXIS_HEAD] != a->heads))
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "mask has shape %s, but must be for %" PRId64 " sequences and %" PRId64
                      " heads",
                      belay_shape_text(&given->shape).text, sequences, a->heads);
  a->mask = belay_broadcast(
      ex, belay_reshape(ex, given, shape),
      BELAY_SHAPE(sequences, a->heads, shape->dims[AXIS_TOKEN], shape->dims[AXIS_ELEMENT]));
  return belay_executor_status(ex);
}

// ---- Steps of generation

// Each token becomes a batch.
static const belay_tensor *as_steps(belay_executor *ex, const belay_tensor *x) {
  return belay_transpose(ex, x, AXIS_BATCH, AXIS_TOKEN);
}

belay_status belay_atb_attend_steps(belay_executor *ex, belay_atb_attention attention,
                                    const belay_tensor *key_lengths) {
  belay_atb_attention *a = &attention;
  const int64_t sequences = belay_tensor_numel(key_lengths);
  BELAY_TRY(view_operands(ex, a, sequences));
  BELAY_TRY(belay_expect_numel(key_lengths, belay_tensor_dim(a->query, AXIS_TOKEN)));
  BELAY_TRY(view_mask(ex, a, sequences));
  if (a->mask) {
    BELAY_TRY(belay_expect_range("the rows of mask", belay_tensor_dim(a->mask, -2), 1, 1));
    const int64_t keys = belay_tensor_dim(a->key, AXIS_TOKEN) * belay_tensor_dim(a->pages, 1);
    a->mask = belay_slice(ex, a->mask, -1, 0, belay_min(keys, belay_tensor_dim(a->mask, -1)), 1);
  }
  a->query = as_steps(ex, a->query);
  a->out = as_steps(ex, a->out);
  if (a->log_sum) a->log_sum = as_steps(ex, a->log_sum);
  return record(ex, a, key_lengths);
}

belay_status belay_atb_check_steps(belay_atb_attention attention, belay_ints key_lengths) {
  int64_t most = belay_tensor_dim(attention.key, 1) * belay_tensor_dim(attention.pages, 1);
  if (attention.mask) most = belay_min(most, belay_tensor_dim(attention.mask, -1));
  return belay_expect_each(key_lengths, 0, most);
}

// ---- Sequences

typedef struct tokens {
  int64_t first, count;
} tokens;

static const belay_tensor *cut(belay_executor *ex, const belay_tensor *x, tokens run) {
  return x ? belay_slice(ex, x, AXIS_TOKEN, run.first, run.count, 1) : NULL;
}

static belay_status expect_total(belay_ints lengths, const belay_tensor *x) {
  const int64_t room = belay_tensor_dim(x, AXIS_TOKEN);
  BELAY_TRY(belay_expect_each(lengths, 0, room));
  int64_t total = 0;
  for (int64_t i = 0; i < lengths.count; ++i) total += lengths.values[i];
  if (total <= room) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "%s adds up to %" PRId64 ", but there are %" PRId64 " tokens", lengths.name,
                    total, room);
}

static belay_status attend_sequence(belay_executor *ex, belay_atb_attention a, int64_t sequence,
                                    tokens queries, tokens keys) {
  if (a.masking == BELAY_ATB_END_CAUSAL && keys.count < queries.count)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "sequence %" PRId64 " has %" PRId64 " queries, but only %" PRId64 " keys",
                      sequence, queries.count, keys.count);
  if (a.mask) {
    const tokens rows = {a.masking == BELAY_ATB_BY_TOKEN ? queries.first : 0, queries.count};
    if (belay_tensor_dim(a.mask, -2) < rows.first + rows.count ||
        belay_tensor_dim(a.mask, -1) < keys.count)
      return belay_fail(BELAY_INVALID_ARGUMENT,
                        "mask has %" PRId64 " rows and %" PRId64 " columns, but sequence %" PRId64
                        " needs %" PRId64 " and %" PRId64,
                        belay_tensor_dim(a.mask, -2), belay_tensor_dim(a.mask, -1), sequence,
                        rows.first + rows.count, keys.count);
    a.mask = cut(ex, belay_slice(ex, a.mask, AXIS_BATCH, sequence, 1, 1), rows);
    a.mask = belay_slice(ex, a.mask, AXIS_ELEMENT, 0, keys.count, 1);
  }
  a.query = cut(ex, a.query, queries);
  a.out = cut(ex, a.out, queries);
  a.log_sum = cut(ex, a.log_sum, queries);
  if (a.pages) {
    a.pages = belay_slice(ex, a.pages, 0, sequence, 1, 1);
    return record(ex, &a, belay_host_tensor(ex, ACL_INT64, BELAY_SHAPE(1), &keys.count));
  }
  a.key = cut(ex, a.key, keys);
  a.key_rope = cut(ex, a.key_rope, keys);
  a.value = cut(ex, a.value, keys);
  return record(ex, &a, NULL);
}

// Each sequence is a task, since each may have its own part of the mask. So the lengths pick the
// plan, which costs little beside a prompt's attention.
belay_status belay_atb_attend_sequences(belay_executor *ex, belay_atb_attention attention,
                                        belay_ints query_lengths, belay_ints key_lengths) {
  belay_atb_attention *a = &attention;
  const int64_t sequences = query_lengths.count;
  BELAY_TRY(belay_expect_count(key_lengths, sequences, sequences));
  BELAY_TRY(view_operands(ex, a, sequences));
  BELAY_TRY(view_mask(ex, a, sequences));
  BELAY_TRY(expect_total(query_lengths, a->query));
  BELAY_TRY(a->pages ? belay_expect_each(
                           key_lengths, 0,
                           belay_tensor_dim(a->key, AXIS_TOKEN) * belay_tensor_dim(a->pages, 1))
                     : expect_total(key_lengths, a->key));
  tokens queries = {0};
  tokens keys = {0};
  for (int64_t i = 0; i < sequences; ++i) {
    queries = (tokens){queries.first + queries.count, query_lengths.values[i]};
    keys = (tokens){keys.first + keys.count, key_lengths.values[i]};
    BELAY_TRY(attend_sequence(ex, attention, i, queries, keys));
  }
  return BELAY_OK;
}
