// Checks the values of attention's lengths, which no plan sees.
#include <inttypes.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "kernels/attention/sequences.h"
#include "ops/attention/chip_rules.h"

// The values that `sequences` sequences use.
static belay_ints used(belay_ints lengths, int64_t sequences) {
  lengths.count = belay_min(lengths.count, sequences);
  return lengths;
}

belay_status belay_attention_check_totals(belay_ints totals, int64_t tokens) {
  BELAY_TRY(belay_expect_each(totals, 0, tokens));
  int64_t count = totals.count;
  while (count > 0 && totals.values[count - 1] == 0) --count;
  for (int64_t i = 1; i < count; ++i)
    if (totals.values[i] < totals.values[i - 1])
      return belay_fail(BELAY_INVALID_ARGUMENT,
                        "%s[%" PRId64 "] is %" PRId64
                        ", but running totals must not fall, and "
                        "the one before is %" PRId64,
                        totals.name, i, totals.values[i], totals.values[i - 1]);
  return BELAY_OK;
}

static int64_t longest(attention_lengths lengths, int64_t sequences) {
  int64_t most = 0;
  for (int64_t i = 0; i < sequences; ++i)
    most = belay_max(most, attention_tokens_of(lengths, i).used);
  return most;
}

// The plan cannot know how much of a mask or a bias packed or paged sequences need.
static belay_status check_covers(const belay_tensor *x, const char *name, int64_t queries,
                                 int64_t keys) {
  if (!x) return BELAY_OK;
  const int64_t rows = belay_tensor_dim(x, -2);
  const int64_t columns = belay_tensor_dim(x, -1);
  if ((rows == 1 || rows >= queries) && (columns == 1 || columns >= keys)) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "%s has shape %s, but must cover the longest sequence, of %" PRId64
                    " queries and %" PRId64 " keys",
                    name, belay_shape_text(&x->shape).text, queries, keys);
}

static belay_status check_dropout(const belay_attention *a, attention_lengths queries,
                                  attention_lengths keys) {
  if (!a->keep_bits || !belay_attention_drops(a)) return BELAY_OK;
  int64_t scores = 0;  // of one head
  for (int64_t i = 0; i < queries.count; ++i)
    scores += attention_tokens_of(queries, i).used * attention_tokens_of(keys, i).used;
  const int64_t bytes = belay_tensor_numel(a->keep_bits);
  if (scores <= belay_min(bytes, INT64_MAX / 8) * 8 / a->heads) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "dropMask has %" PRId64 " bytes, but needs a bit for each of the %" PRId64
                    " scores of %" PRId64 " heads",
                    bytes, scores, a->heads);
}

static belay_status check_tree(const belay_tensor *tree, attention_lengths queries) {
  int64_t bytes = 0;
  for (int64_t i = 0; i < queries.count; ++i)
    bytes += attention_tokens_of(queries, i).used * attention_tokens_of(queries, i).used;
  if (belay_tensor_numel(tree) == bytes) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "attenMask has shape %s, but must have the %" PRId64
                    " bytes of a square for each sequence's queries",
                    belay_shape_text(&tree->shape).text, bytes);
}

static belay_status check_short_bias(const belay_tensor *bias, attention_lengths queries,
                                     attention_lengths keys) {
  for (int64_t i = 0; i < queries.count; ++i) {
    const int64_t rows = attention_tokens_of(queries, i).used;
    const int64_t columns = attention_tokens_of(keys, i).used;
    if (rows != columns || columns > belay_tensor_dim(bias, -1))
      return belay_fail(
          BELAY_INVALID_ARGUMENT,
          "sequence %" PRId64 " has %" PRId64 " queries and %" PRId64
          " keys, but pseShift, of shape %s, needs as many of each, and must cover them",
          i, rows, columns, belay_shape_text(&bias->shape).text);
  }
  return BELAY_OK;
}

belay_status belay_check_attention_lists(belay_attention attention, belay_tensors keys,
                                         belay_ints query_lengths, belay_ints key_lengths) {
  attention.key = keys.items[0];
  if (keys.count > 1 && key_lengths.count > 0) {
    belay_attention_form form;
    BELAY_TRY(belay_attention_form_of(&attention, &form));
    for (int64_t i = 0; i < keys.count; ++i)
      BELAY_TRY(belay_expect_range(key_lengths.name,
                                   key_lengths.values[key_lengths.count == 1 ? 0 : i], 0,
                                   belay_attention_extent(keys.items[i], form.key, "S")));
    key_lengths.count = 0;
  }
  return belay_check_attention(attention, query_lengths, key_lengths, (belay_ints){0});
}

belay_status belay_check_attention(belay_attention attention, belay_ints query_lengths,
                                   belay_ints key_lengths, belay_ints prefix) {
  if (query_lengths.count == 0 && key_lengths.count == 0 && prefix.count == 0) return BELAY_OK;
  const belay_attention *a = &attention;
  belay_attention_form form;
  BELAY_TRY(belay_attention_form_of(a, &form));
  if (form.one_query) query_lengths.count = 0;
  const attention_lengths queries = {query_lengths.values, query_lengths.count,
                                     belay_attention_extent(a->query, form.query, "ST"),
                                     form.packed};
  const attention_lengths keys = {
      key_lengths.values, key_lengths.count,
      belay_attention_extent(a->key, form.key, "ST") * (a->pages ? a->pages->shape.dims[1] : 1),
      form.packed && !a->pages};
  const int64_t sequences =
      form.packed ? queries.count : belay_attention_extent(a->query, form.query, "B");

  if (queries.are_totals) BELAY_TRY(belay_attention_judge_totals(a, query_lengths, queries.tokens));
  if (keys.are_totals) BELAY_TRY(belay_attention_judge_totals(a, key_lengths, keys.tokens));
  BELAY_TRY(queries.are_totals
                ? belay_attention_check_totals(query_lengths, queries.tokens)
                : belay_expect_each(used(query_lengths, sequences), 0, queries.tokens));
  BELAY_TRY(keys.are_totals ? belay_attention_check_totals(key_lengths, keys.tokens)
                            : belay_expect_each(used(key_lengths, sequences), 0, keys.tokens));
  if (form.mode == BELAY_SPARSE_PREFIX || form.mode == BELAY_SPARSE_PREFIX_MASK)
    BELAY_TRY(belay_expect_each(prefix, 0, keys.tokens));
  if (form.packed) BELAY_TRY(check_dropout(a, queries, keys));
  if (form.packed && form.tree) BELAY_TRY(check_tree(form.tree, queries));
  if (form.has_short_bias) {
    BELAY_TRY(check_short_bias(a->bias, queries, keys));
    attention.bias = NULL;
  }
  if (!(form.packed || a->pages) || !(form.mask || a->bias)) return BELAY_OK;

  const int64_t most_queries = longest(queries, sequences);
  const int64_t most_keys = longest(keys, sequences);
  BELAY_TRY(check_covers(form.mask, "attenMask", most_queries, most_keys));
  BELAY_TRY(check_covers(a->bias, "pseShift", most_queries, most_keys));
  return belay_attention_judge_longest(a, &form, most_keys);
}
