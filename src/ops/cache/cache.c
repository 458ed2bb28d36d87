#include "ops/cache/cache.h"

#include <inttypes.h>
#include <string.h>

#include "base/arith.h"
#include "base/chip.h"
#include "belay/expect.h"
#include "executor/format.h"
#include "kernels/cache/paged.h"

belay_status belay_read_cache_mode(const char *mode, bool *out_has_runs) {
  *out_has_runs = mode && strcmp(mode, "PA_NZ") == 0;
  if (!mode || *out_has_runs || strcmp(mode, "Norm") == 0) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT, "cacheMode is \"%s\", but must be Norm or PA_NZ", mode);
}

// A view of `cache` as the kernels take it.
static const belay_tensor *by_slot(belay_executor *ex, const belay_tensor *cache, bool has_runs) {
  if (belay_tensor_is_tiled(cache)) {
    bool is_transposed;
    const belay_tensor *runs = has_runs ? belay_as_runs(ex, cache, &is_transposed) : NULL;
    if (belay_executor_status(ex)) return NULL;
    if (!runs || is_transposed || belay_tensor_dim(runs, -1) != belay_tensor_dim(cache, -1))
      return belay_executor_fail(
          ex, belay_fail(BELAY_INVALID_ARGUMENT,
                         "%s has shape %s in FRACTAL_NZ, so cacheMode must be PA_NZ, and its last "
                         "dimension one run of a tile",
                         belay_tensor_name(cache), belay_shape_text(&cache->shape).text));
    cache = belay_select(ex, runs, 2, 0);
  }
  if (has_runs) return belay_transpose(ex, cache, 1, 2);
  return cache->shape.rank == 3 ? belay_unsqueeze(ex, cache, 2) : cache;
}

// The kernels' operands: the tokens' slots, and then views of keys and of values.
typedef struct operands {
  const belay_tensor *tokens[3], *caches[3];
  int64_t count;
} operands;

static belay_status add_pair(belay_executor *ex, operands *o, const belay_tensor *tokens,
                             const belay_tensor *cache, bool has_runs) {
  BELAY_TRY(belay_expect_rank(tokens, 2, 3));
  BELAY_TRY(belay_expect_rank(cache, has_runs ? 4 : 3, 4));
  BELAY_TRY(belay_expect_same_dtype(tokens, cache));
  const belay_tensor *view = by_slot(ex, cache, has_runs);
  BELAY_TRY(belay_executor_status(ex));
  const int64_t *dims = view->shape.dims;
  const int64_t width = belay_dims_product(tokens->shape.dims + 1, tokens->shape.rank - 1);
  const int64_t *first = o->count ? o->caches[1]->shape.dims : dims;
  if (belay_dims_product(dims, 4) == 0 || width != dims[2] * dims[3] || dims[0] != first[0] ||
      dims[1] != first[1])
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s has shape %s, but must hold %" PRId64 " blocks of %" PRId64
                      " tokens of %" PRId64 " elements, as in %s, and not be empty",
                      belay_tensor_name(cache), belay_shape_text(&cache->shape).text, first[0],
                      first[1], width, belay_tensor_name(tokens));
  belay_shape shape = tokens->shape;
  if (o->count) shape.dims[0] = o->tokens[1]->shape.dims[0];
  BELAY_TRY(belay_expect_shape(tokens, &shape));
  ++o->count;
  o->tokens[o->count] = belay_reshape(ex, tokens, BELAY_SHAPE(shape.dims[0], dims[2], dims[3]));
  o->caches[o->count] = view;
  return belay_executor_status(ex);
}

static belay_status operands_init(belay_executor *ex, operands *o, belay_kv_cache cache) {
  *o = (operands){0};
  BELAY_TRY(add_pair(ex, o, cache.key, cache.key_cache, cache.has_runs));
  return cache.value ? add_pair(ex, o, cache.value, cache.value_cache, cache.has_runs) : BELAY_OK;
}

belay_status belay_plan_write_cache(belay_executor *ex, belay_kv_cache cache,
                                    const belay_tensor *slots) {
  operands o;
  BELAY_TRY(operands_init(ex, &o, cache));
  BELAY_TRY(belay_expect_dtype(slots, BELAY_INDICES));
  BELAY_TRY(belay_expect_shape(slots, BELAY_SHAPE(cache.key->shape.dims[0])));
  o.tokens[0] = slots;
  return belay_record(ex, &belay_kernel_write_cache, .inputs = {o.tokens, 1 + o.count, NULL},
                      .outputs = {o.caches + 1, o.count, NULL});
}

belay_status belay_plan_read_cache(belay_executor *ex, belay_kv_cache cache,
                                   const belay_tensor *table, const belay_tensor *lengths,
                                   const belay_tensor *starts, bool has_totals) {
  BELAY_TRY(belay_expect_rank(table, 2, 2));
  BELAY_TRY(belay_expect_shape(lengths, BELAY_SHAPE(table->shape.dims[0] + has_totals)));
  BELAY_TRY(belay_expect_shape(starts, BELAY_SHAPE(table->shape.dims[0])));
  // The kernel writes through reshaped views, which only dense tensors are sure to have.
  const belay_tensor *const targets[] = {cache.key, cache.value};
  cache.key = belay_contiguous(ex, cache.key);
  cache.value = belay_contiguous(ex, cache.value);
  BELAY_TRY(belay_executor_status(ex));
  operands o;
  BELAY_TRY(operands_init(ex, &o, cache));
  const belay_paging paging = {o.caches[1]->shape.dims[0], o.caches[1]->shape.dims[1], has_totals};
  o.caches[0] = belay_temporary(ex, ACL_INT64, BELAY_SHAPE(cache.key->shape.dims[0]));
  belay_record(ex, &belay_kernel_list_slots, .inputs = BELAY_TENSORS(table, lengths, starts),
               .outputs = {o.caches, 1, NULL}, BELAY_PARAMS(paging));
  belay_record(ex, &belay_kernel_read_cache, .inputs = {o.caches, 1 + o.count, NULL},
               .outputs = {o.tokens + 1, o.count, NULL});
  if (cache.key != targets[0]) BELAY_TRY(belay_copy(ex, targets[0], cache.key));
  if (cache.value != targets[1]) BELAY_TRY(belay_copy(ex, targets[1], cache.value));
  return belay_executor_status(ex);
}

belay_status belay_plan_advance_step(belay_executor *ex, const belay_batch_step *s) {
  const int64_t count = s->sequence_count;
  BELAY_TRY(belay_expect_range("numSeqs", count, 1, INT32_MAX));
  BELAY_TRY(belay_expect_range("numQueries", s->query_count, s->drafts ? count : 1, count));
  BELAY_TRY(belay_expect_rank(s->table, 2, 2));
  BELAY_TRY(belay_expect_shape(s->table, BELAY_SHAPE(count, s->table->shape.dims[1])));
  BELAY_TRY(belay_expect_range("blockSize", s->block_size, 1,
                               INT64_MAX / belay_max(s->table->shape.dims[1], 1)));
  BELAY_TRY(belay_expect_rank(s->drafts, 2, 2));
  const int64_t draft_count = s->drafts ? s->drafts->shape.dims[1] : 0;
  BELAY_TRY(belay_expect_shape(s->drafts, BELAY_SHAPE(count, draft_count)));
  BELAY_TRY(belay_expect_shape(s->accepted, BELAY_SHAPE(count)));
  BELAY_TRY(belay_expect_shape(s->sampled, BELAY_SHAPE(s->query_count, 1 + draft_count)));
  const belay_tensors batch = BELAY_TENSORS(s->tokens, s->positions, s->lengths, s->slots);
  for (int64_t i = 0; i < batch.count; ++i)
    BELAY_TRY(belay_expect_shape(batch.items[i], BELAY_SHAPE(count * (1 + draft_count))));
  const belay_step_params params = {s->block_size, belay_chip_value(BELAY_FACT_VECTOR_CORES)};
  return belay_record(ex, &belay_kernel_advance_step,
                      .inputs = BELAY_TENSORS(s->sampled, s->table, s->drafts, s->accepted),
                      .outputs = batch,
                      .scratch = BELAY_TENSORS(belay_temporary(ex, ACL_INT64, &s->sampled->shape)),
                      BELAY_PARAMS(params));
}
