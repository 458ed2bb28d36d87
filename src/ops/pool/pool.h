// Plans of the pooling operators. Inputs have a channel dimension, and may have a batch before it.
#ifndef BELAY_OPS_POOL_POOL_H_
#define BELAY_OPS_POOL_POOL_H_

#include "ops/conv/window.h"

typedef struct belay_pooling {
  belay_window_args window;  // an empty stride means the kernel's size
  bool counts_padding;
  int64_t divisor;

  // Adaptive pooling takes only the rank from `window`. Its gradients need no `output_size`.
  bool adaptive;
  belay_ints output_size;
} belay_pooling;

belay_status belay_plan_average_pool(belay_executor *ex, const belay_pooling *pooling,
                                     const belay_tensor *self, const belay_tensor *out);
belay_status belay_plan_average_pool_backward(belay_executor *ex, const belay_pooling *pooling,
                                              const belay_tensor *grad, const belay_tensor *self,
                                              const belay_tensor *out);

// `indices` may be absent. If it is int8, it is a dense buffer that only the gradient can read.
belay_status belay_plan_max_pool(belay_executor *ex, const belay_pooling *pooling,
                                 const belay_tensor *self, const belay_tensor *out,
                                 const belay_tensor *indices);
belay_status belay_plan_max_pool_backward(belay_executor *ex, const belay_pooling *pooling,
                                          const belay_tensor *grad, const belay_tensor *self,
                                          const belay_tensor *indices, const belay_tensor *out);

belay_status belay_plan_max_unpool(belay_executor *ex, int64_t rank, const belay_tensor *self,
                                   const belay_tensor *indices, belay_ints output_size,
                                   const belay_tensor *out);

#endif  // BELAY_OPS_POOL_POOL_H_
