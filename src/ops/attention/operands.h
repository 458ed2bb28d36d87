// Checks the arguments of attention, and turns them into what its kernels take.
#ifndef BELAY_OPS_ATTENTION_OPERANDS_H_
#define BELAY_OPS_ATTENTION_OPERANDS_H_

#include "kernels/attention/kernels.h"
#include "ops/attention/layout.h"

typedef struct belay_attention_operands {
  belay_attention_form form;
  int64_t batch;  // 1 if packed
  int64_t sequences, heads, key_heads, queries;
  int64_t keys;                // with pages, the most that a sequence can have
  int64_t depth, value_depth;  // without the rope
  const belay_tensor *inputs[BELAY_ATTENTION_GRADIENT + 1];  // filled up to the dropout bits
  const belay_tensor *sink;                                  // as [1, head, 1, 1]
  const belay_tensor *out;
  belay_attention_params params;
} belay_attention_operands;

belay_status belay_attention_prepare(belay_executor *ex, const belay_attention *attention,
                                     belay_attention_operands *out_operands);

// Views the argument `x` as [batch, head, token, element], which must be the shape of `model`.
const belay_tensor *belay_attention_view_like(belay_executor *ex, const belay_tensor *x,
                                              belay_attention_layout layout,
                                              const belay_tensor *model);

#endif  // BELAY_OPS_ATTENTION_OPERANDS_H_
