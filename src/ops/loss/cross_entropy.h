// The plans of the fused cross-entropy losses.
#ifndef BELAY_OPS_LOSS_CROSS_ENTROPY_H_
#define BELAY_OPS_LOSS_CROSS_ENTROPY_H_

#include "belay/compose.h"

// ---- cross_entropy.c. The meanings are PyTorch's.

typedef struct belay_cross_entropy {
  const belay_tensor *target, *weight;  // the second is optional
  const char *reduction;
  int64_t ignored_class;
  double smoothing;
} belay_cross_entropy;

belay_status belay_plan_cross_entropy(belay_executor *ex, const belay_tensor *x,
                                      belay_cross_entropy loss, const belay_tensor *out,
                                      const belay_tensor *out_log_probabilities);
belay_status belay_plan_cross_entropy_backward(belay_executor *ex, const belay_tensor *gradient,
                                               const belay_tensor *log_probabilities,
                                               belay_cross_entropy loss, const belay_tensor *out);

// ---- vocabulary.c. Each rank has a share of the vocabulary, and the meanings are Megatron's.

// What a rank knows of each token's logits, which are input x weight^T.
typedef struct belay_logit_summary {
  const belay_tensor *largest;
  const belay_tensor *sum;        // of exp(logit - largest)
  const belay_tensor *predicted;  // the target's logit less the largest, or 0 if it is elsewhere
  const belay_tensor *elsewhere;  // a bit for each token, from the lowest of each byte
  const belay_tensor *target;     // within the share, or 0
} belay_logit_summary;

// `out_logits` is optional.
belay_status belay_plan_summarize_logits(belay_executor *ex, const belay_tensor *input,
                                         const belay_tensor *weight, const belay_tensor *target,
                                         int64_t first, int64_t end, belay_logit_summary out,
                                         const belay_tensor *out_logits);
belay_status belay_plan_summary_loss(belay_executor *ex, belay_logit_summary summary,
                                     const belay_tensor *logits, const belay_tensor *out,
                                     const belay_tensor *out_softmax);
// `softmax` may stand in for the largest logits and their sums.
belay_status belay_plan_summary_loss_backward(belay_executor *ex, const belay_tensor *gradient,
                                              const belay_tensor *input, const belay_tensor *weight,
                                              belay_logit_summary summary,
                                              const belay_tensor *softmax, belay_tensors outputs);

#endif  // BELAY_OPS_LOSS_CROSS_ENTROPY_H_
