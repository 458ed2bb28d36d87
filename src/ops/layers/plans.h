// The plans of a language model's layers that are neither attention nor plain products.
#ifndef BELAY_OPS_LAYERS_PLANS_H_
#define BELAY_OPS_LAYERS_PLANS_H_

#include "belay/compose.h"

// ---- delta_rule.c

typedef struct belay_delta_rule {
  const belay_tensor *query, *key, *value, *beta, *lengths;
  const belay_tensor *log_decay, *log_key_decay;  // optional, like `beta`
  const belay_tensor *blocks, *accepted;          // as for belay_kernel_delta_rule
  float scale;
} belay_delta_rule;

// `initial` is optional, and is then copied to `states`.
belay_status belay_plan_delta_rule(belay_executor *ex, const belay_delta_rule *rule,
                                   const belay_tensor *initial, const belay_tensor *states,
                                   const belay_tensor *out);

// ---- convolution.c

typedef struct belay_cached_convolution {
  const belay_tensor *x, *weight, *states;
  const belay_tensor *starts, *lines, *accepted, *computed;  // optional, like the next three
  const belay_tensor *first_block, *last_block, *read_block;
  int64_t padding_line, residual, block_size, mode;
} belay_cached_convolution;

belay_status belay_plan_cached_convolution(belay_executor *ex, const belay_cached_convolution *c,
                                           const belay_tensor *out);
belay_status belay_plan_masked_convolution(belay_executor *ex, const belay_tensor *x,
                                           const belay_tensor *weight, const belay_tensor *mask,
                                           const belay_tensor *out);
belay_status belay_plan_masked_convolution_backward(
    belay_executor *ex, const belay_tensor *gradient, const belay_tensor *x,
    const belay_tensor *weight, const belay_tensor *mask, belay_tensors outputs);

// ---- connections.c. Hyper-connections keep n streams: `x` is [..., n, D].

// The shares of the streams in a layer's input, of its output in them, and of each in each.
typedef struct belay_connections {
  const belay_tensor *pre, *post, *residual;
} belay_connections;

// What makes those from the streams. `gamma` is optional.
typedef struct belay_projection {
  const belay_tensor *x, *phi, *alpha, *gamma;
  double eps;                        // added to the shares in the input
  const belay_tensor *rstd, *mixed;  // what the forward pass saves, if they are there
} belay_projection;

belay_status belay_plan_connect(belay_executor *ex, belay_projection projection,
                                const belay_tensor *bias, double norm_eps, belay_connections out,
                                const belay_tensor *out_input);

// `slopes` has the gradient of the layer's input for its `pre`. `slope_of_x` is optional.
belay_status belay_plan_connect_backward(belay_executor *ex, belay_projection projection,
                                         belay_connections saved, belay_connections slopes,
                                         const belay_tensor *slope_of_x, belay_tensors outputs);

belay_status belay_plan_merge(belay_executor *ex, const belay_tensor *x, belay_connections shares,
                              const belay_tensor *output, const belay_tensor *out);
belay_status belay_plan_merge_backward(belay_executor *ex, const belay_tensor *gradient,
                                       const belay_tensor *x, belay_connections shares,
                                       const belay_tensor *output, belay_tensors outputs);

belay_status belay_plan_sinkhorn(belay_executor *ex, const belay_tensor *x, float eps,
                                 int64_t iteration_count, belay_tensors outputs);
belay_status belay_plan_sinkhorn_backward(belay_executor *ex, const belay_tensor *gradient,
                                          const belay_tensor *matrices, const belay_tensor *sums,
                                          const belay_tensor *out);

#endif  // BELAY_OPS_LAYERS_PLANS_H_
