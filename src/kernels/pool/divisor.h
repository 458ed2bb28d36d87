// The windows of a pooling, and what each average is divided by. GPU kernels include this too.
#ifndef BELAY_KERNELS_POOL_DIVISOR_H_
#define BELAY_KERNELS_POOL_DIVISOR_H_

#include "kernels/conv/window.h"

typedef struct belay_pool {
  belay_window window;
  int64_t divisor;  // of an average; 0 for the number of taps
  bool counts_padding;
} belay_pool;

// What one axis contributes to the divisor of an average with `taps` inside the input.
static inline int64_t belay_pool_extent(const belay_pool *pool, int a, int64_t output,
                                        belay_span taps) {
  const belay_axis *axis = &pool->window.axes[a];
  if (!pool->counts_padding) return taps.count;
  return belay_min(axis->kernel, axis->pad + axis->input + axis->pad_after - output * axis->stride);
}

static inline int64_t belay_pool_divisor(const belay_pool *pool, const belay_window_row *row,
                                         int64_t column, belay_span taps) {
  if (pool->divisor) return pool->divisor;
  return belay_pool_extent(pool, BELAY_DEPTH, row->index[0], row->taps[0]) *
         belay_pool_extent(pool, BELAY_HEIGHT, row->index[1], row->taps[1]) *
         belay_pool_extent(pool, BELAY_WIDTH, column, taps);
}

#endif  // BELAY_KERNELS_POOL_DIVISOR_H_
