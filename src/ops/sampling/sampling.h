// The plans of the operators that sample a language model's next token.
#ifndef BELAY_OPS_SAMPLING_SAMPLING_H_
#define BELAY_OPS_SAMPLING_SAMPLING_H_

#include "belay/compose.h"

belay_status belay_plan_top_k_top_p(belay_executor *ex, const belay_tensor *logits,
                                    const belay_tensor *p, const belay_tensor *k,
                                    const belay_tensor *out);

typedef struct belay_sampling {
  const belay_tensor *scores, *k, *p;
  const belay_tensor *noise, *min_p;  // optional
  double eps;
  int64_t largest_k;
  bool has_logits;
  const belay_tensor *choice;
  const belay_tensor *kept_scores, *tokens, *probabilities;
  bool wants_scores, wants_lists;
} belay_sampling;

belay_status belay_plan_sample(belay_executor *ex, belay_sampling sampling);

#endif  // BELAY_OPS_SAMPLING_SAMPLING_H_
