// Attention to the keys that a selection or a mask of blocks names.
#include "ops/attention/sparse.h"

#include <inttypes.h>
#include <string.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "kernels/attention/sparse.h"
#include "ops/attention/chip_rules.h"
#include "ops/reduce/plans.h"

static belay_status widen_lengths(belay_executor *ex, const belay_tensor **lengths) {
  BELAY_TRY(belay_expect_rank(*lengths, 1, 1));
  if (!*lengths || (*lengths)->dtype == ACL_INT64) return BELAY_OK;
  belay_tensor *wide = belay_temporary(ex, ACL_INT64, &(*lengths)->shape);
  BELAY_TRY(belay_copy(ex, wide, *lengths));
  wide->name = (*lengths)->name;
  *lengths = wide;
  return BELAY_OK;
}

belay_status belay_sparse_complete(belay_executor *ex, belay_attention *attention,
                                   const char *key_layout) {
  belay_attention *a = attention;
  const bool packed = strcmp(a->layout, "TND") == 0;
  if (!packed && strcmp(a->layout, "BSND") != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "the query's layout is \"%.32s\", but must be BSND or TND", a->layout);
  const char *wanted = a->pages ? "PA_BSND" : a->layout;
  if (key_layout && strcmp(key_layout, wanted) != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "the key's layout is \"%.32s\", but must be %s since blockTable is %s",
                      key_layout, wanted, a->pages ? "given" : "null");
  if (a->sparse_mode != BELAY_SPARSE_DEFAULT && a->sparse_mode != BELAY_SPARSE_END_CAUSAL)
    return belay_fail(BELAY_INVALID_ARGUMENT, "sparseMode is %" PRId64 ", but must be 0 or 3",
                      a->sparse_mode);
  const int64_t key_rank = packed && !a->pages ? 3 : 4;
  BELAY_TRY(belay_expect_rank(a->query, packed ? 3 : 4, packed ? 3 : 4));
  BELAY_TRY(belay_expect_rank(a->key, key_rank, key_rank));
  a->kind = BELAY_SPARSE_ATTENTION;
  a->heads = belay_tensor_dim(a->query, -2);
  a->page_layout = "BSND";
  a->page_keys = a->key->shape.dims[1];
  if (a->pages)
    BELAY_TRY(belay_attention_judge_size("the size of a page", a->page_keys, 16, 1024, 16));
  BELAY_TRY(widen_lengths(ex, &a->query_lengths));
  return widen_lengths(ex, &a->key_lengths);
}

belay_status belay_sparse_prepare(belay_executor *ex, const belay_attention *attention,
                                  belay_attention_operands *out_operands) {
  BELAY_TRY(belay_attention_prepare(ex, attention, out_operands));
  out_operands->is_extended = true;
  return belay_attention_check_group(out_operands);
}

belay_status belay_plan_combined_attention(belay_executor *ex, belay_attention attention,
                                           int64_t rope, int64_t tile) {
  const belay_tensor *query = attention.query;
  const belay_tensor *cache = attention.key;
  const int64_t whole = belay_tensor_dim(query, -1);
  BELAY_TRY(belay_expect_range("the head size of query", whole, 1, BELAY_ATTENTION_MAX_HEAD_SIZE));
  BELAY_TRY(belay_expect_range("ropeHeadDim", rope, 0, whole - 1));
  const int64_t depth = whole - rope;
  BELAY_TRY(belay_expect_range("tileSize", tile, 1, depth));
  const int64_t rope_bytes = rope * belay_dtype_size(query->dtype);
  const int64_t scale_bytes = depth / tile * (int64_t)sizeof(float);
  if (depth % tile != 0 || belay_tensor_dim(cache, -1) != depth + rope_bytes + scale_bytes)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "key has shape %s, but a row must have %" PRId64
                      " levels, in whole tiles of %" PRId64 ", and %" PRId64
                      " bytes of rope and %" PRId64 " of scales",
                      belay_shape_text(&cache->shape).text, depth, tile, rope_bytes, scale_bytes);
  attention.query = belay_slice(ex, query, -1, 0, depth, 1);
  attention.key = attention.value = belay_slice(ex, cache, -1, 0, depth, 1);
  // These stand in for the scales in the rows.
  attention.key_levels.scale = attention.value_levels.scale = belay_real(ex, 1);
  BELAY_TRY(belay_executor_status(ex));
  belay_attention_operands o;
  BELAY_TRY(belay_sparse_prepare(ex, &attention, &o));

  const belay_tensor **in = o.inputs;
  belay_shape rows = in[BELAY_ATTENTION_KEY]->shape;
  rows.dims[AXIS_ELEMENT] = belay_tensor_dim(cache, -1);
  cache = belay_attention_view(ex, cache, o.form.key, &rows);
  in[BELAY_ATTENTION_QUERY] = belay_attention_view(ex, query, o.form.query,
                                                   BELAY_SHAPE(o.batch, o.heads, o.queries, whole));
  in[BELAY_ATTENTION_KEY_TAIL] = belay_slice(ex, cache, -1, depth, rope_bytes, 1);
  in[BELAY_ATTENTION_KEY_SCALE] = in[BELAY_ATTENTION_VALUE_SCALE] =
      belay_slice(ex, cache, -1, depth + rope_bytes, scale_bytes, 1);
  o.params.paged_scales = 3;
  o.params.is_combined = true;
  o.params.tail_type = query->dtype;
  return belay_attention_run(ex, &o, NULL);
}

static belay_status add_up(belay_executor *ex, const belay_tensor **lengths) {
  if (!*lengths || belay_tensor_numel(*lengths) == 0) return BELAY_OK;
  belay_tensor *totals = belay_temporary(ex, ACL_INT64, &(*lengths)->shape);
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_plan_scan(ex, BELAY_REDUCE_SUM, *lengths, 0, ACL_INT64, totals));
  totals->name = (*lengths)->name;
  *lengths = totals;
  return BELAY_OK;
}

// `dim` of the mask must have a block for each of `tokens`.
static belay_status check_cover(const belay_tensor *blocks, int dim, int64_t size, int64_t tokens) {
  if (belay_ceil_div(tokens, size) <= blocks->shape.dims[dim]) return BELAY_OK;
  return belay_fail(
      BELAY_INVALID_ARGUMENT,
      "blockSparseMask has shape %s, but its blocks of %" PRId64 " must cover %" PRId64 " %s",
      belay_shape_text(&blocks->shape).text, size, tokens, dim == AXIS_TOKEN ? "queries" : "keys");
}

belay_status belay_blocks_complete(belay_executor *ex, belay_attention *attention,
                                   const char *key_layout, belay_ints block_shape) {
  belay_attention *a = attention;
  const bool packed = strcmp(a->layout, "TND") == 0;
  if ((!packed && strcmp(a->layout, "BNSD") != 0) || strcmp(a->layout, key_layout) != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "the layouts are \"%.32s\" and \"%.32s\", but must both be TND or BNSD",
                      a->layout, key_layout);
  BELAY_TRY(belay_expect_count(block_shape, 2, BELAY_MAX_RANK));
  BELAY_TRY(belay_expect_each(block_shape, 1, INT32_MAX));
  BELAY_TRY(belay_expect_rank(a->query, packed ? 3 : 4, packed ? 3 : 4));
  a->kind = BELAY_SPARSE_ATTENTION;
  a->heads = a->query->shape.dims[1];
  a->block_queries = block_shape.values[0];
  a->block_keys = block_shape.values[1];
  BELAY_TRY(belay_attention_judge_size("blockShape[1]", a->block_keys, 128, INT32_MAX, 128));
  BELAY_TRY(
      belay_attention_judge_size("the head size", belay_tensor_dim(a->query, -1), 64, 128, 64));
  if (!packed) return BELAY_OK;
  BELAY_TRY(add_up(ex, &a->query_lengths));
  return add_up(ex, &a->key_lengths);
}

belay_status belay_check_blocks(belay_attention attention, belay_ints block_shape,
                                belay_ints query_lengths, belay_ints key_lengths) {
  const bool packed = attention.query->shape.rank == 3;
  for (int i = 0; i < 2; ++i) {
    const belay_ints lengths = i ? key_lengths : query_lengths;
    const belay_tensor *x = i ? attention.key : attention.query;
    const int64_t tokens = x->shape.dims[packed ? 0 : AXIS_TOKEN];
    BELAY_TRY(belay_expect_each(lengths, 0, tokens));
    int64_t longest = lengths.count > 0 ? 0 : tokens;
    int64_t total = 0;
    for (int64_t s = 0; s < lengths.count; ++s) {
      longest = belay_max(longest, lengths.values[s]);
      total += lengths.values[s];
    }
    if (packed && total > tokens)
      return belay_fail(BELAY_INVALID_ARGUMENT,
                        "%s adds up to %" PRId64 ", but %s has %" PRId64
                        " tokens, and these are plain lengths",
                        lengths.name, total, i ? "key" : "query", tokens);
    BELAY_TRY(check_cover(attention.blocks, AXIS_TOKEN + i, block_shape.values[i], longest));
  }
  return BELAY_OK;
}
