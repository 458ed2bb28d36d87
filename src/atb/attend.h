// Attention as ATB's operations spell it, onto belay's attention kernel.
#ifndef BELAY_ATB_ATTEND_H_
#define BELAY_ATB_ATTEND_H_

#include "belay/compose.h"

typedef enum belay_atb_masking {
  BELAY_ATB_UNMASKED,
  BELAY_ATB_CAUSAL,      // the first query and key align; a mask only stands for the triangle
  BELAY_ATB_END_CAUSAL,  // likewise, the last
  BELAY_ATB_SQUARE,      // [sequence?, query, key]. In bfloat16 it holds 1 where it hides
  BELAY_ATB_BY_HEAD,     // [sequence?, head, query, key]
  BELAY_ATB_BY_TOKEN,    // [token, key]
} belay_atb_masking;

typedef struct belay_atb_attention {
  // Each ends in [heads, size] or [heads * size]. Before that comes [tokens], or for the keys and
  // values of a cache [blocks, tokens].
  const belay_tensor *query, *key, *value, *out;
  int64_t heads;
  int64_t key_heads;  // 0 stands for `heads`
  double scale;
  belay_atb_masking masking;

  // Optional.
  const belay_tensor *query_rope, *key_rope;  // more elements of each head
  const belay_tensor *pages;
  const belay_tensor *mask;     // added to the scores
  const belay_tensor *log_sum;  // output [tokens, heads]: of the exponentials of each row's scores
} belay_atb_attention;

// One query for each row of `pages`. `key_lengths` is a slot, for belay_atb_check_steps to check.
belay_status belay_atb_attend_steps(belay_executor *ex, belay_atb_attention attention,
                                    const belay_tensor *key_lengths);

// Of `attention` it needs the key, the pages and the mask.
belay_status belay_atb_check_steps(belay_atb_attention attention, belay_ints key_lengths);

// Sequences of any lengths, end to end. Tokens after the last are left alone.
belay_status belay_atb_attend_sequences(belay_executor *ex, belay_atb_attention attention,
                                        belay_ints query_lengths, belay_ints key_lengths);

#endif  // BELAY_ATB_ATTEND_H_
