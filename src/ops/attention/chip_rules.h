// What chips refuse, or get wrong, of the attention and rotary embedding that belay can compute.
#ifndef BELAY_OPS_ATTENTION_CHIP_RULES_H_
#define BELAY_OPS_ATTENTION_CHIP_RULES_H_

#include "ops/attention/operands.h"
#include "ops/attention/rotary.h"

// Once the sizes of the query, the key and the value are known.
belay_status belay_attention_judge(const belay_attention *attention,
                                   const belay_attention_operands *operands);

// Gives a chip's own code to a wrong number of lengths, which belay cannot take either.
belay_status belay_attention_judge_count(const belay_attention *attention, const char *clause);

// For the values of lengths: running totals over `tokens`, and the most keys of a sequence.
belay_status belay_attention_judge_totals(const belay_attention *attention, belay_ints totals,
                                          int64_t tokens);
belay_status belay_attention_judge_longest(const belay_attention *attention,
                                           const belay_attention_form *form, int64_t keys);

// A finding unless a size that op-plugin's pages fix is from `least` to `most`, in steps of `step`.
belay_status belay_attention_judge_size(const char *what, int64_t size, int64_t least, int64_t most,
                                        int64_t step);

belay_status belay_rotary_judge(const belay_tensor *x, belay_rotation rotation);
belay_status belay_rotary_judge_table(const belay_tensor *table, int64_t head_size,
                                      belay_tensors inputs);
belay_status belay_rotary_judge_pair(const belay_tensor *query, const belay_tensor *key,
                                     belay_rotation rotation, int64_t layout);

#endif  // BELAY_OPS_ATTENTION_CHIP_RULES_H_
