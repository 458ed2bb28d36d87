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
  const belay_tensor *inputs[BELAY_ATTENTION_INPUTS];
  bool is_extended;                                         // the kernels need all of those
  const belay_tensor *sink;                                 // as [1, head, 1, 1]
  const belay_tensor *out;                                  // absent if that of the call is
  const belay_tensor *out_factor, *out_scale, *out_offset;  // optional; they broadcast to it
  belay_attention_params params;
} belay_attention_operands;

belay_status belay_attention_prepare(belay_executor *ex, const belay_attention *attention,
                                     belay_attention_operands *out_operands);

// Views the argument `x` as [batch, head, token, element], which must be `shape`.
const belay_tensor *belay_attention_view(belay_executor *ex, const belay_tensor *x,
                                         belay_attention_layout layout, const belay_shape *shape);

// The same with the shape of `model`.
const belay_tensor *belay_attention_view_like(belay_executor *ex, const belay_tensor *x,
                                              belay_attention_layout layout,
                                              const belay_tensor *model);

// The inputs for a kernel, of which a plain call has the first `count`.
static inline belay_tensors belay_attention_inputs(const belay_attention_operands *operands,
                                                   int64_t count) {
  return (belay_tensors){operands->inputs, operands->is_extended ? BELAY_ATTENTION_INPUTS : count,
                         NULL};
}

// ---- The steps of belay_attention_prepare that have files of their own

// levels.c: the scales of quantized operands.
belay_status belay_attention_set_levels(belay_executor *ex, const belay_attention *attention,
                                        belay_attention_operands *operands);

// For the kernels of kernels/attention/sparse.h.
belay_status belay_attention_check_group(const belay_attention_operands *operands);

// scores.c: what hides scores or adds to them, and dropout.
belay_status belay_attention_set_scores(belay_executor *ex, const belay_attention *attention,
                                        belay_attention_operands *operands);

#endif  // BELAY_OPS_ATTENTION_OPERANDS_H_
