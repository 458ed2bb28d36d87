// Native sparse attention: compresses windows of keys, attends to those, and so chooses blocks.
#include <inttypes.h>
#include <string.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "kernels/attention/sequences.h"
#include "kernels/attention/sparse.h"
#include "kernels/formulas/logic.h"
#include "kernels/formulas/rounding.h"
#include "ops/attention/chip_rules.h"
#include "ops/attention/sparse.h"
#include "ops/cache/cache.h"
#include "ops/index/index.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape.h"
#include "ops/shorthand.h"

// Phase one lists where the windows start.
#define MAX_WINDOWS (1 << 22)
#define MAX_WINDOW (1 << 16)

static belay_status check_window(int64_t size, int64_t stride) {
  BELAY_TRY(belay_expect_range("compressBlockSize", size, 1, MAX_WINDOW));
  BELAY_TRY(belay_expect_range("compressStride", stride, 1, MAX_WINDOW));
  BELAY_TRY(belay_attention_judge_size("compressBlockSize", size, 16, 128, 16));
  return belay_attention_judge_size("compressStride", stride, 16, size, 16);
}

belay_status belay_expect_packed(const char *layout) {
  if (!layout || strcmp(layout, "TND") == 0) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT, "the layout is \"%.32s\", but must be TND", layout);
}

belay_status belay_expect_entries(const belay_tensor *selection, int64_t count) {
  BELAY_TRY(belay_expect_rank(selection, 3, 4));
  const int64_t entries = belay_tensor_dim(selection, -1);
  return belay_expect_range("the count of selected blocks", count, entries, entries);
}

static belay_status check_compression(belay_compression c, int64_t rank) {
  BELAY_TRY(belay_expect_packed(c.layout));
  BELAY_TRY(check_window(c.size, c.stride));
  BELAY_TRY(belay_expect_rank(c.input, rank, rank));
  return belay_expect_shape(c.weight, BELAY_SHAPE(c.size, belay_tensor_dim(c.input, -2)));
}

// The tokens of the windows that begin at `starts`: [windows, size].
static const belay_tensor *rows_from(belay_executor *ex, const belay_tensor *starts, int64_t size) {
  return belay_map(ex, &belay_formula_add, ACL_INT64, belay_unsqueeze(ex, starts, 1),
                   belay_arange(ex, ACL_INT64, size));
}

// `model` has a row for each window.
static belay_status list_rows(belay_executor *ex, belay_compression c, belay_ints totals,
                              const belay_tensor *model, const belay_tensor **out_rows) {
  BELAY_TRY(check_compression(c, 3));
  const int64_t *dims = c.input->shape.dims;
  BELAY_TRY(belay_attention_check_totals(totals, dims[0]));
  const attention_lengths lengths = {totals.values, totals.count, dims[0], true};
  int64_t count = 0;
  for (int64_t i = 0; i < totals.count; ++i) {
    const int64_t tokens = attention_tokens_of(lengths, i).used;
    count += tokens < c.size ? 0 : (tokens - c.size) / c.stride + 1;
  }
  BELAY_TRY(belay_expect_range("the number of windows", count, 0, MAX_WINDOWS));
  BELAY_TRY(belay_expect_shape(model, BELAY_SHAPE(count, dims[1], dims[2])));
  const belay_tensor *starts = belay_host_tensor(ex, ACL_INT64, BELAY_SHAPE(count), NULL);
  BELAY_TRY(belay_executor_status(ex));
  int64_t *next = belay_tensor_data(starts);
  for (int64_t i = 0; i < totals.count; ++i) {
    const attention_tokens own = attention_tokens_of(lengths, i);
    for (int64_t at = 0; at + c.size <= own.used; at += c.stride) *next++ = own.first + at;
  }
  *out_rows = rows_from(ex, starts, c.size);
  return belay_executor_status(ex);
}

// `windows` is [windows, size, heads, elements].
static const belay_tensor *compress(belay_executor *ex, const belay_tensor *windows,
                                    const belay_tensor *weight, aclDataType dtype) {
  const belay_tensor *terms = belay_f32(ex, mul, windows, belay_unsqueeze(ex, weight, 2));
  return belay_reduce_sum(ex, terms, BELAY_DIM(1), false, dtype);
}

belay_status belay_plan_compress(belay_executor *ex, belay_compression compression,
                                 belay_ints totals, const belay_tensor *out) {
  const belay_tensor *rows = NULL;
  BELAY_TRY(list_rows(ex, compression, totals, out, &rows));
  return belay_assign(ex, out,
                      compress(ex, belay_index_select(ex, compression.input, 0, rows),
                               compression.weight, out->dtype));
}

belay_status belay_plan_compress_backward(belay_executor *ex, belay_compression compression,
                                          belay_ints totals, const belay_tensor *dy,
                                          const belay_tensor *input_gradient,
                                          const belay_tensor *weight_gradient) {
  const belay_compression c = compression;
  const belay_tensor *rows = NULL;
  BELAY_TRY(list_rows(ex, c, totals, dy, &rows));
  const int64_t *dims = dy->shape.dims;
  dy = belay_unsqueeze(ex, dy, 1);
  const belay_tensor *shares = belay_f32(ex, mul, dy, belay_unsqueeze(ex, c.weight, 2));
  shares = belay_reshape(ex, shares, BELAY_SHAPE(dims[0] * c.size, dims[1], dims[2]));
  const belay_tensor *zeros = belay_full(ex, ACL_FLOAT, &c.input->shape, belay_real(ex, 0));
  BELAY_TRY(belay_assign(ex, input_gradient,
                         belay_index_add(ex, zeros, 0, belay_flatten(ex, rows), shares)));
  const belay_tensor *terms = belay_f32(ex, mul, dy, belay_index_select(ex, c.input, 0, rows));
  return belay_assign(ex, weight_gradient,
                      belay_reduce_sum(ex, terms, BELAY_DIM(0) | BELAY_DIM(3), false, ACL_FLOAT));
}

static const belay_tensor *with(belay_executor *ex, const belay_formula *formula,
                                const belay_tensor *x, int64_t number) {
  return belay_map(ex, formula, ACL_INT64, x, belay_integer(ex, number));
}

static const belay_tensor *only_if(belay_executor *ex, const belay_tensor *condition,
                                   const belay_tensor *x, int64_t otherwise) {
  return belay_map(ex, &belay_formula_where, ACL_INT64, condition, x, belay_integer(ex, otherwise));
}

belay_status belay_plan_compress_step(belay_executor *ex, belay_compression compression,
                                      const belay_tensor *lengths, const belay_tensor *pages,
                                      int64_t page_keys, const belay_tensor *slots,
                                      const belay_tensor *cache) {
  const belay_compression c = compression;
  BELAY_TRY(check_compression(c, 4));
  const int64_t *dims = c.input->shape.dims;
  BELAY_TRY(belay_expect_range("pageBlockSize", page_keys, belay_max(1, dims[1]), dims[1]));
  BELAY_TRY(belay_expect_rank(pages, 2, 2));
  BELAY_TRY(belay_expect_rank(cache, 3, 3));
  const int64_t sequences = pages->shape.dims[0];
  BELAY_TRY(belay_expect_shape(slots, BELAY_SHAPE(sequences)));
  BELAY_TRY(belay_expect_numel(lengths, sequences));
  BELAY_TRY(belay_expect_shape(cache, BELAY_SHAPE(cache->shape.dims[0], dims[2], dims[3])));
  BELAY_TRY(belay_expect_range("the elements of input", belay_tensor_numel(c.input), 1, INT64_MAX));

  const belay_tensor *starts = with(ex, &belay_formula_sub, lengths, c.size);
  const belay_tensor *is_due = belay_map(
      ex, &belay_formula_logical_and, ACL_INT64, with(ex, &belay_formula_ge, starts, 0),
      with(ex, &belay_formula_eq, with(ex, &belay_formula_remainder, starts, c.stride), 0));
  // The other sequences read the first row of the cache, and store nothing.
  const belay_tensor *by_row = belay_unsqueeze(ex, is_due, 1);
  const belay_tensor *tokens = only_if(ex, by_row, rows_from(ex, starts, c.size), 0);
  const belay_tensor *page =
      belay_gather(ex, pages, 1, with(ex, &belay_formula_div_floor, tokens, page_keys));
  const belay_tensor *rows = belay_map(ex, &belay_formula_add_scaled, ACL_INT64,
                                       with(ex, &belay_formula_remainder, tokens, page_keys),
                                       only_if(ex, by_row, page, 0), belay_integer(ex, page_keys));
  const belay_tensor *input =
      belay_reshape(ex, c.input, BELAY_SHAPE(dims[0] * dims[1], dims[2], dims[3]));
  const belay_kv_cache write = {
      .key = compress(ex, belay_index_select(ex, input, 0, rows), c.weight, cache->dtype),
      .key_cache = belay_unsqueeze(ex, cache, 1)};
  slots = only_if(ex, is_due, slots, -1);
  BELAY_TRY(belay_executor_status(ex));
  return belay_plan_write_cache(ex, write, slots);
}

belay_status belay_plan_compressed_attention(belay_executor *ex, belay_attention attention,
                                             belay_block_choice choice) {
  BELAY_TRY(check_window(choice.window, choice.stride));
  BELAY_TRY(belay_expect_range("selectBlockSize", choice.size, 1, MAX_WINDOW));
  BELAY_TRY(belay_expect_range("selectBlockCount", choice.count, 1, BELAY_SPARSE_MAX_ENTRIES));
  if (choice.window % choice.stride != 0 || choice.size % choice.stride != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "compressStride is %" PRId64 ", but must divide compressBlockSize, %" PRId64
                      ", and selectBlockSize, %" PRId64,
                      choice.stride, choice.window, choice.size);
  BELAY_TRY(belay_expect_rank(attention.mask, 2, 2));
  BELAY_TRY(belay_expect_rank(choice.forced, 2, 2));
  belay_attention_operands o;
  belay_attention_statistics rows;
  BELAY_TRY(belay_attention_train(ex, &attention, &o, &rows));
  BELAY_TRY(belay_attention_check_group(&o));
  o.is_extended = true;
  o.inputs[BELAY_ATTENTION_LARGEST] = rows.largest;
  o.inputs[BELAY_ATTENTION_SUM] = rows.sum;
  o.inputs[BELAY_ATTENTION_PATTERN] = choice.forced;
  const belay_importance_params params = {o.params, (int32_t)(choice.window / choice.stride),
                                          (int32_t)(choice.size / choice.stride),
                                          .is_generating = attention.pages != NULL};
  const belay_tensor *entries =
      belay_attention_view(ex, choice.entries, belay_attention_by_token(&o.form),
                           BELAY_SHAPE(o.batch, o.key_heads, o.queries, choice.count));
  return belay_record(ex, &belay_kernel_block_importance, BELAY_PARAMS(params),
                      .inputs = belay_attention_inputs(&o, BELAY_ATTENTION_INPUTS),
                      .outputs = BELAY_TENSORS(entries));
}

belay_status belay_check_block_counts(belay_block_choice choice, belay_ints query_totals,
                                      belay_ints key_totals, belay_ints block_totals) {
  BELAY_TRY(belay_expect_count(block_totals, key_totals.count, key_totals.count));
  BELAY_TRY(belay_attention_check_totals(block_totals, INT32_MAX));
  for (int64_t i = 0; i < key_totals.count; ++i) {
    int64_t used[3];
    const belay_ints totals[] = {query_totals, key_totals, block_totals};
    for (int k = 0; k < 3; ++k)
      used[k] =
          attention_tokens_of((attention_lengths){totals[k].values, totals[k].count, 0, true}, i)
              .used;
    const int64_t blocks = belay_ceil_div(used[1], choice.size / choice.stride);
    if (used[2] != blocks)
      return belay_fail(BELAY_INVALID_ARGUMENT,
                        "%s gives sequence %" PRId64 " %" PRId64 " blocks, but its %" PRId64
                        " compressed keys make %" PRId64,
                        block_totals.name, i, used[2], used[1], blocks);
    const belay_tensor *forced = choice.forced;
    if (forced && (forced->shape.dims[0] < used[0] || forced->shape.dims[1] < blocks))
      return belay_fail(BELAY_INVALID_ARGUMENT,
                        "topkMask has shape %s, but must cover %" PRId64 " queries and %" PRId64
                        " blocks",
                        belay_shape_text(&forced->shape).text, used[0], blocks);
  }
  return BELAY_OK;
}

belay_status belay_sparse_step(belay_executor *ex, belay_attention *attention,
                               const belay_tensor **entries) {
  belay_attention *a = attention;
  a->kind = BELAY_SPARSE_ATTENTION;
  a->page_layout = "BSND";
  if (strcmp(a->layout, "TND") == 0) {
    a->layout = "BSND";
    a->query = belay_unsqueeze(ex, a->query, 1);
    a->out = belay_unsqueeze(ex, a->out, 1);
  } else if (strcmp(a->layout, "BSND") != 0 && strcmp(a->layout, "BSH") != 0) {
    return belay_fail(BELAY_INVALID_ARGUMENT, "layout is \"%.32s\", but must be BSH, BSND or TND",
                      a->layout);
  }
  if ((*entries)->shape.rank == 3) *entries = belay_unsqueeze(ex, *entries, 1);
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_expect_rank(a->query, 3, 4));
  return belay_expect_range("the queries of a sequence", a->query->shape.dims[1], 1, 1);
}

belay_status belay_check_sparse_step(const belay_tensor *pages, int64_t page_keys,
                                     belay_ints lengths) {
  int64_t most = 0;
  return belay_expect_each(
      lengths, 0, belay_checked_mul(pages->shape.dims[1], page_keys, &most) ? most : INT64_MAX);
}
