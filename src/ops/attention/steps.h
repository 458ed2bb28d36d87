// The steps that the plans of attention share. Each follows the rules of belay/compose.h.
#ifndef BELAY_OPS_ATTENTION_STEPS_H_
#define BELAY_OPS_ATTENTION_STEPS_H_

#include "ops/attention/operands.h"

// The interface repeats each statistic of training this many times.
#define BELAY_STATISTIC_COPIES 8

// Of each row of scores: the largest, and the sum of exp(score - largest).
typedef struct belay_attention_statistics {
  const belay_tensor *largest, *sum;
} belay_attention_statistics;

// exp(score - largest) / sum, where the sum may be absent.
const belay_tensor *belay_attention_weight(belay_executor *ex, const belay_tensor *score,
                                           belay_attention_statistics row);

const belay_tensor *belay_attention_log_sum(belay_executor *ex, belay_attention_statistics row);

// Writes the output. `out_statistics`, which may be null, gets [batch, head, token, 1].
belay_status belay_attention_run(belay_executor *ex, const belay_attention_operands *operands,
                                 belay_attention_statistics *out_statistics);

// belay_plan_attention_training, for a plan that goes on from there.
belay_status belay_attention_train(belay_executor *ex, const belay_attention *attention,
                                   belay_attention_operands *out_operands,
                                   belay_attention_statistics *out_statistics);

// Moves a statistic between a row of tokens for each head, and a block [head, token] for each
// packed sequence in turn. The result has the shape [1, heads, tokens, 1].
const belay_tensor *belay_attention_regroup(belay_executor *ex, const belay_tensor *totals,
                                            const belay_tensor *x, int64_t heads, int64_t tokens,
                                            bool to_sequences);

static inline belay_shape belay_attention_grouped_shape(const belay_attention_operands *o) {
  const int64_t group = o->heads / o->key_heads;
  return o->form.packed ? *BELAY_SHAPE(o->key_heads, o->queries, group)
                        : *BELAY_SHAPE(o->batch, o->key_heads, o->queries, group);
}

// The argument `x`, a statistic in BELAY_STATISTICS_GROUPED, as [batch, head, token, 1].
const belay_tensor *belay_attention_ungroup(belay_executor *ex,
                                            const belay_attention_operands *operands,
                                            const belay_tensor *x);

// Room for a backward kernel's sums of a gradient that has `depth` elements for each key.
const belay_tensor *belay_attention_sums(belay_executor *ex,
                                         const belay_attention_operands *operands, int64_t depth);

// The gradient in `depth` of their columns.
const belay_tensor *belay_attention_total(belay_executor *ex, const belay_tensor *sums,
                                          int64_t first, int64_t depth);

#endif  // BELAY_OPS_ATTENTION_STEPS_H_
