// The kernels that narrow a model's scores to its likely tokens, and pick one.
//
// Scores are [rows, vocabulary] in float32, float16 or bfloat16. The settings have one value for
// each row: k in int32, and the others in float32. The scratch is int32 [threads, words,
// vocabulary].
#ifndef BELAY_KERNELS_SAMPLING_SAMPLING_H_
#define BELAY_KERNELS_SAMPLING_SAMPLING_H_

#include "belay/kernel.h"

enum { BELAY_FILTER_WORDS = 5, BELAY_SAMPLE_WORDS = 14 };

enum {
  BELAY_SAMPLING_SCORES,
  BELAY_SAMPLING_K,
  BELAY_SAMPLING_P,
  BELAY_SAMPLING_MIN_P,
  BELAY_SAMPLING_NOISE,  // float32 [rows, vocabulary]
};

// Inputs: up to p, of which both settings are optional. Output: the scores, with minus infinity for
// those below the k-th largest, and then for the smallest whose probabilities sum to at most 1 - p.
extern const belay_kernel belay_kernel_top_k_top_p;

typedef struct belay_sample_params {
  int64_t largest_k;  // a k above it is ignored, like one below 1
  float eps;
  uint32_t has_logits;  // or else the scores are probabilities
} belay_sample_params;

enum {
  BELAY_SAMPLE_CHOICE,         // int64 [rows]
  BELAY_SAMPLE_SCORES,         // optional, float32: the scores of what is left, in their places
  BELAY_SAMPLE_TOKENS,         // optional, int64: what is left, and then zeros
  BELAY_SAMPLE_PROBABILITIES,  // float32, with those: their probabilities, and then zeros
};

// Keeps the k largest scores; of those, the fewest whose probabilities reach p; and of those, the
// ones of at least min_p times the largest probability. The choice has the largest probability,
// once the n-th that is left has been divided by the n-th noise. The last two inputs are optional.
extern const belay_kernel belay_kernel_sample_tokens;

#endif  // BELAY_KERNELS_SAMPLING_SAMPLING_H_
