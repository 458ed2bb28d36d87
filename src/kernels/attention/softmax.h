// The steps of a softmax whose scores arrive a block at a time. For *.isa.c files.
#ifndef BELAY_KERNELS_ATTENTION_SOFTMAX_H_
#define BELAY_KERNELS_ATTENTION_SOFTMAX_H_

#include <math.h>

#include "kernels/attention/head.h"
#include "kernels/vector/vector.h"

// A hidden key stays hidden even if it holds NaN, as the unused part of a cache may.
BELAY_INLINE vf32 attention_biased(vf32 score, vf32 bias, vf32 bias_scale) {
  return vf32_select(bias == -INFINITY, bias, vf32_fma(bias, bias_scale, score));
}

// What to subtract from the scores. A row that has seen no key must not give infinity - infinity.
BELAY_INLINE vf32 attention_shift(vf32 largest) {
  return vf32_select(largest == -INFINITY, vf32_zero(), largest);
}

// What turns exponentials into weights: zero for a row that has seen no key.
BELAY_INLINE vf32 attention_share(vf32 sum) { return vf32_select(sum == 0, vf32_zero(), 1 / sum); }

// Cuts buffers out of one block of scratch memory. A first round, with a null `memory`, sizes it.
typedef struct attention_buffers {
  float *memory;
  int64_t used;
} attention_buffers;

static inline float *attention_take(attention_buffers *buffers, int64_t count) {
  float *start = buffers->memory ? buffers->memory + buffers->used : NULL;
  buffers->used += belay_round_up(count, 16);
  return start;
}

// Sets up a thread's `worker` for a `job`, taking its buffers.
typedef void attention_lay_out_fn(void *worker, const void *job, attention_buffers *buffers);

// Runs both rounds. Gives the memory to pop, or null, with the message set, if there is none.
static inline void *attention_buffers_push(attention_lay_out_fn *lay_out, void *worker,
                                           const void *job) {
  attention_buffers buffers = {0};
  lay_out(worker, job, &buffers);
  buffers = (attention_buffers){belay_scratch_push((size_t)buffers.used * sizeof(float)), 0};
  if (buffers.memory) lay_out(worker, job, &buffers);
  return buffers.memory;
}

#endif  // BELAY_KERNELS_ATTENTION_SOFTMAX_H_
