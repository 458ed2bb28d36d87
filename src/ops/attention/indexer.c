// The indexer, which scores keys cheaply so that attention can select among them.
#include <inttypes.h>

#include "belay/expect.h"
#include "kernels/attention/sparse.h"
#include "ops/attention/chip_rules.h"
#include "ops/attention/sparse.h"
#include "ops/reduce/reduce.h"

// The argument `x` has the shape of the query or the key, but for the last dimension.
static const belay_tensor *by_row(belay_executor *ex, const belay_tensor *x,
                                  belay_attention_layout layout, const belay_tensor *model) {
  const int64_t *dims = model->shape.dims;
  return belay_attention_view(ex, belay_unsqueeze(ex, x, x->shape.rank), layout,
                              BELAY_SHAPE(dims[0], dims[1], dims[2], 1));
}

static belay_status prepare(belay_executor *ex, belay_indexer *indexer,
                            belay_attention_operands *o) {
  belay_attention *a = &indexer->attention;
  a->value = a->key;
  if (indexer->key_scale) a->key_levels.scale = a->value_levels.scale = belay_real(ex, 1);
  BELAY_TRY(belay_sparse_complete(ex, a, indexer->key_layout));
  BELAY_TRY(belay_sparse_prepare(ex, a, o));
  BELAY_TRY(belay_attention_judge_size("the head size of the indexer", o->depth, 128, 128, 1));
  BELAY_TRY(belay_attention_judge_size("the indexer's query heads", o->heads, 1, 64, 1));
  BELAY_TRY(belay_attention_judge_size("the indexer's key heads", o->key_heads, 1, 1, 1));
  const belay_tensor **in = o->inputs;
  in[BELAY_ATTENTION_WEIGHTS] =
      by_row(ex, indexer->weights, o->form.query, in[BELAY_ATTENTION_QUERY]);
  if (indexer->key_scale) {
    in[BELAY_ATTENTION_KEY_SCALE] =
        by_row(ex, indexer->key_scale, o->form.key, in[BELAY_ATTENTION_KEY]);
    o->params.paged_scales = 1;
  }
  return belay_executor_status(ex);
}

static const belay_tensor *by_entry(belay_executor *ex, const belay_attention_operands *o,
                                    const belay_tensor *x, int64_t count) {
  return x ? belay_attention_view(ex, x, o->form.query,
                                  BELAY_SHAPE(o->batch, o->key_heads, o->queries, count))
           : NULL;
}

belay_status belay_plan_indexer(belay_executor *ex, belay_indexer indexer, int64_t count,
                                const belay_tensor *entries, const belay_tensor *scores) {
  belay_attention_operands o;
  BELAY_TRY(prepare(ex, &indexer, &o));
  BELAY_TRY(belay_expect_range("sparseCount", count, 1, BELAY_SPARSE_MAX_ENTRIES));
  return belay_record(
      ex, &belay_kernel_indexer, BELAY_PARAMS(o.params),
      .inputs = belay_attention_inputs(&o, BELAY_ATTENTION_INPUTS),
      .outputs = BELAY_TENSORS(by_entry(ex, &o, entries, count), by_entry(ex, &o, scores, count)));
}

// The argument `x`, which may be absent, is [batch, key head, token], with no batch if packed.
static const belay_tensor *statistic(belay_executor *ex, const belay_attention_operands *o,
                                     const belay_tensor *x) {
  if (!x) return NULL;
  return belay_attention_view(
      ex, belay_unsqueeze(ex, x, x->shape.rank),
      o->form.packed ? (belay_attention_layout){"NTD"} : (belay_attention_layout){"BNSD"},
      BELAY_SHAPE(o->batch, o->key_heads, o->queries, 1));
}

belay_status belay_plan_indexer_statistics(belay_executor *ex, belay_indexer indexer) {
  belay_attention_operands o;
  BELAY_TRY(prepare(ex, &indexer, &o));
  return belay_record(ex, &belay_kernel_indexer_statistics, BELAY_PARAMS(o.params),
                      .inputs = belay_attention_inputs(&o, BELAY_ATTENTION_INPUTS),
                      .outputs = BELAY_TENSORS(statistic(ex, &o, indexer.attention.largest),
                                               statistic(ex, &o, indexer.attention.sum)));
}

static belay_status differentiate(belay_executor *ex, const belay_attention_operands *o,
                                  belay_indexer_gradients gradients, const belay_tensor *losses) {
  const belay_tensor *query = o->inputs[BELAY_ATTENTION_QUERY];
  const belay_tensor *sums = belay_attention_sums(ex, o, o->depth);
  BELAY_TRY(belay_record(
      ex, &belay_kernel_indexer_backward, BELAY_PARAMS(o->params),
      .inputs = belay_attention_inputs(o, BELAY_ATTENTION_INPUTS),
      .outputs = BELAY_TENSORS(belay_attention_view_like(ex, gradients.query, o->form.query, query),
                               sums, by_row(ex, gradients.weights, o->form.query, query), losses)));
  const belay_tensor *total = belay_attention_total(ex, sums, 0, o->depth);
  return belay_assign(ex, belay_attention_view_like(ex, gradients.key, o->form.key, total), total);
}

belay_status belay_plan_indexer_backward(belay_executor *ex, belay_indexer indexer,
                                         const belay_tensor *dy,
                                         belay_indexer_gradients gradients) {
  // With one key head, torch-npu's tests leave its dimension out.
  const belay_tensor **selection = &indexer.attention.selection;
  const int64_t rank = indexer.attention.query->shape.rank;
  if (rank > 2 && (*selection)->shape.rank == rank - 1)
    *selection = belay_unsqueeze(ex, *selection, rank - 2);
  if (rank > 2 && dy->shape.rank == rank - 1) dy = belay_unsqueeze(ex, dy, rank - 2);
  BELAY_TRY(belay_executor_status(ex));
  belay_attention_operands o;
  BELAY_TRY(prepare(ex, &indexer, &o));
  o.inputs[BELAY_ATTENTION_GRADIENT] = by_entry(ex, &o, dy, belay_tensor_dim(*selection, -1));
  o.params.after = BELAY_ATTENTION_UNBOUNDED;  // the selection has already followed the mode
  return differentiate(ex, &o, gradients, NULL);
}

belay_status belay_plan_indexer_loss(belay_executor *ex, belay_indexer indexer,
                                     belay_attention target, belay_indexer_gradients gradients,
                                     const belay_tensor *loss) {
  belay_attention_operands o;
  BELAY_TRY(prepare(ex, &indexer, &o));
  BELAY_TRY(belay_expect_range("the heads of keyIndex", o.key_heads, 1, 1));
  target.value = target.key;
  target.layout = indexer.attention.layout;
  target.query_lengths = indexer.attention.query_lengths;
  target.key_lengths = indexer.attention.key_lengths;
  belay_attention_operands t;
  BELAY_TRY(belay_sparse_complete(ex, &target, NULL));
  BELAY_TRY(belay_sparse_prepare(ex, &target, &t));
  if (t.batch != o.batch || t.queries != o.queries || t.keys != o.keys)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "query and key have %" PRId64 " batches of %" PRId64 " and %" PRId64
                      " tokens, but must have the indexer's %" PRId64 " of %" PRId64
                      " and %" PRId64,
                      t.batch, t.queries, t.keys, o.batch, o.queries, o.keys);
  const belay_tensor **in = o.inputs;
  in[BELAY_ATTENTION_TARGET_QUERY] = t.inputs[BELAY_ATTENTION_QUERY];
  in[BELAY_ATTENTION_TARGET_KEY] = t.inputs[BELAY_ATTENTION_KEY];
  in[BELAY_ATTENTION_TARGET_TAIL] = t.inputs[BELAY_ATTENTION_KEY_TAIL];
  in[BELAY_ATTENTION_TARGET_LARGEST] = belay_attention_ungroup(ex, &t, target.largest);
  in[BELAY_ATTENTION_TARGET_SUM] = belay_attention_ungroup(ex, &t, target.sum);
  in[BELAY_ATTENTION_LARGEST] = statistic(ex, &o, indexer.attention.largest);
  in[BELAY_ATTENTION_SUM] = statistic(ex, &o, indexer.attention.sum);
  o.params.scale = t.params.scale;
  const belay_tensor *losses =
      belay_temporary(ex, ACL_FLOAT, BELAY_SHAPE(o.batch, 1, o.queries, 1));
  BELAY_TRY(differentiate(ex, &o, gradients, losses));
  return belay_assign(ex, loss, belay_reduce_sum(ex, losses, BELAY_ALL_DIMS, false, ACL_FLOAT));
}
