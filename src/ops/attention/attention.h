// The plans of the attention operators, which differ mostly in how they spell their arguments.
#ifndef BELAY_OPS_ATTENTION_ATTENTION_H_
#define BELAY_OPS_ATTENTION_ATTENTION_H_

#include "belay/compose.h"
#include "ops/random/random.h"

// The values of the argument sparseMode.
typedef enum belay_sparse_mode {
  BELAY_SPARSE_DEFAULT,     // the mask, if there is one, and then also the window
  BELAY_SPARSE_MASK,        // the mask alone
  BELAY_SPARSE_CAUSAL,      // the first query and key align
  BELAY_SPARSE_END_CAUSAL,  // the last query and key align
  BELAY_SPARSE_BAND,        // the window, with the last query and key aligned
} belay_sparse_mode;

typedef struct belay_attention {
  const belay_tensor *query, *key, *value;
  const belay_tensor *bias, *mask;  // optional
  const char *layout;               // such as "BSND", or "BNSD_BSND" where the output differs
  int64_t heads;
  int64_t key_heads;  // 0 takes it from the shapes
  double scale;
  int64_t sparse_mode;
  int64_t before, after;  // the window

  // For inference. Optional.
  belay_ints query_lengths, key_lengths;

  // For training.
  bool scales_bias;  // the bias is added before the scale is applied
  const belay_tensor *keep_bits;
  belay_generator generator;  // optional: draws the bits if they are not given
  double keep_probability;

  const belay_tensor *out;  // in a backward plan, as the forward one left it
  const belay_tensor *largest, *sum;
} belay_attention;

// `log_sum` is the optional output for the logarithm of each row's sum of exponentials.
belay_status belay_plan_attention_inference(belay_executor *ex, belay_attention attention,
                                            const belay_tensor *log_sum);

// The same, with the key and the value each in a list of one.
belay_status belay_plan_attention_lists(belay_executor *ex, belay_attention attention,
                                        belay_tensors keys, belay_tensors values,
                                        const belay_tensor *log_sum);

belay_status belay_plan_attention_training(belay_executor *ex, belay_attention attention);

typedef struct belay_attention_gradients {
  const belay_tensor *query, *key, *value;
  const belay_tensor *bias;  // optional
} belay_attention_gradients;

belay_status belay_plan_attention_backward(belay_executor *ex, belay_attention attention,
                                           const belay_tensor *dy,
                                           belay_attention_gradients gradients);

// Splits qkv + bias, of shape [batch, token, 3 * heads * size], into three outputs of shape
// [batch, heads, token, size], and divides the first by sqrt(size).
belay_status belay_plan_split_qkv(belay_executor *ex, const belay_tensor *qkv,
                                  const belay_tensor *bias, int64_t heads, belay_tensors outputs);

#endif  // BELAY_OPS_ATTENTION_ATTENTION_H_
