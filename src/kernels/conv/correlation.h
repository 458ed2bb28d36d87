// The gradient of the weights, one pair of channels at a time, for *.isa.c files.
#ifndef BELAY_KERNELS_CONV_CORRELATION_H_
#define BELAY_KERNELS_CONV_CORRELATION_H_

#include "kernels/conv/conv_f32.h"
#include "kernels/vector/vector.h"

// The sums over the pixels for each tap.
typedef struct correlation {
  vf32 *lanes;
  double *totals;
  int64_t taps, terms;
} correlation;

static inline void correlation_flush(correlation *sums) {
  for (int64_t t = 0; t < sums->taps; ++t) {
    sums->totals[t] += vf32_sum(sums->lanes[t]);
    sums->lanes[t] = vf32_zero();
  }
  sums->terms = 0;
}

// Follows each addition to the lanes, which move into doubles before their error grows.
static inline void correlation_count(correlation *sums) {
  enum { CHAIN_MAX = 128 };
  if (++sums->terms == CHAIN_MAX) correlation_flush(sums);
}

// Adds the products of a plane of x with one of y.
typedef void correlation_fn(const belay_conv_job *job, int64_t x_plane, int64_t y_plane,
                            correlation *sums);

typedef struct correlation_job {
  const belay_conv_job *job;
  correlation_fn *add;
} correlation_job;

static inline belay_status correlation_pairs(void *context, int64_t begin, int64_t end) {
  const correlation_job *work = context;
  const belay_conv_job *job = work->job;
  const belay_conv *conv = &job->conv;
  correlation sums = {.taps = belay_window_taps(&conv->window)};
  const size_t size_bytes = (size_t)sums.taps * (sizeof(vf32) + sizeof(double));
  sums.lanes = belay_scratch_push(size_bytes);
  if (!sums.lanes) return BELAY_OUT_OF_MEMORY;
  sums.totals = (double *)(sums.lanes + sums.taps);
  for (int64_t pair = begin; pair < end; ++pair) {
    const int64_t output = pair / conv->inputs;
    const int64_t input = output / conv->outputs * conv->inputs + pair % conv->inputs;
    memset(sums.lanes, 0, size_bytes);
    for (int64_t image = 0; image < conv->batch; ++image) {
      work->add(job, image * conv->groups * conv->inputs + input,
                image * conv->groups * conv->outputs + output, &sums);
    }
    correlation_flush(&sums);
    for (int64_t t = 0; t < sums.taps; ++t) job->w[pair * sums.taps + t] = (float)sums.totals[t];
  }
  belay_scratch_pop(sums.lanes);
  return BELAY_OK;
}

static inline belay_status correlation_run(const belay_conv_job *job, correlation_fn *add) {
  const belay_conv *conv = &job->conv;
  const int64_t rows = belay_min(conv->batch * belay_window_rows(&conv->window), 1 << 16);
  const int64_t vectors = belay_ceil_div(conv->window.axes[BELAY_WIDTH].output, VF32_LANES);
  return belay_parallel_for(conv->groups * conv->outputs * conv->inputs,
                            belay_grain(rows * vectors * (belay_conv_depth(conv) + VF32_LANES)),
                            correlation_pairs, &(correlation_job){job, add});
}

#endif  // BELAY_KERNELS_CONV_CORRELATION_H_
