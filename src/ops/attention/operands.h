// Checks the arguments of attention, and turns them into what its kernels take.
#ifndef BELAY_OPS_ATTENTION_OPERANDS_H_
#define BELAY_OPS_ATTENTION_OPERANDS_H_

#include "kernels/attention/kernels.h"
#include "ops/attention/attention.h"

// The order of the dimensions of a tensor, a letter each: Batch, Sequence, head Number and head
// Dimension. H is N and D together. T holds the tokens of all sequences, one after another.
typedef struct belay_attention_layout {
  char letters[5];
} belay_attention_layout;

typedef struct belay_attention_operands {
  belay_attention_layout layout, out_layout;
  bool packed;                                               // the layout has T
  int64_t batch, heads, key_heads, queries, keys;            // the batch of a packed layout is 1
  const belay_tensor *inputs[BELAY_ATTENTION_GRADIENT + 1];  // filled up to the dropout bits
  const belay_tensor *out;
  belay_attention_params params;
} belay_attention_operands;

belay_status belay_attention_prepare(belay_executor *ex, const belay_attention *attention,
                                     bool training, belay_attention_operands *out_operands);

// Views the argument `x` as [batch, head, token, element], which must be the shape of `model`.
const belay_tensor *belay_attention_view_like(belay_executor *ex, const belay_tensor *x,
                                              belay_attention_layout layout,
                                              const belay_tensor *model);

#endif  // BELAY_OPS_ATTENTION_OPERANDS_H_
