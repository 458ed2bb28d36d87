// Joins the results of attention to separate parts of the keys.
#ifndef BELAY_OPS_ATTENTION_MERGE_H_
#define BELAY_OPS_ATTENTION_MERGE_H_

#include "ops/attention/steps.h"

// The statistics broadcast to `out`. Without a sum, `largest` is the logarithm of the whole one.
typedef struct belay_attention_part {
  const belay_tensor *out;
  belay_attention_statistics rows;
} belay_attention_part;

// For composing: the whole of one or more parts, in float32. A row without keys gives zeros.
belay_attention_part belay_merge_attention(belay_executor *ex, const belay_attention_part *parts,
                                           int64_t count);

// Outputs are [rows, size], with a log-sum-exp for each row. `log_sum` may be absent.
belay_status belay_plan_attention_update(belay_executor *ex, belay_tensors log_sums,
                                         belay_tensors outs, const belay_tensor *out,
                                         const belay_tensor *log_sum);

// Two parts and their whole, as training gives them in `layout`.
belay_status belay_plan_ring_update(belay_executor *ex, const belay_attention_part parts[3],
                                    const belay_tensor *totals, const char *layout,
                                    const char *statistics_layout);

#endif  // BELAY_OPS_ATTENTION_MERGE_H_
