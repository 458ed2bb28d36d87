// The plans of the operators for a mixture of experts on one device.
#ifndef BELAY_OPS_MOE_PLANS_H_
#define BELAY_OPS_MOE_PLANS_H_

#include "ops/moe/moe.h"
#include "ops/outputs.h"

// ---- gating.c

// How scores become weights.
typedef struct belay_gate_rule {
  int64_t renorm, norm_type;
  double scale, eps;
} belay_gate_rule;

typedef struct belay_gating {
  const belay_tensor *x, *bias;
  int64_t k, kept_groups, group_count, group_mode;
  belay_gate_rule rule;
  const belay_tensor *weights, *experts, *scores;
} belay_gating;

belay_status belay_plan_gating(belay_executor *ex, const belay_gating *gating);
belay_status belay_plan_gating_backward(belay_executor *ex, const belay_tensor *scores,
                                        const belay_tensor *gradient, const belay_tensor *experts,
                                        belay_gate_rule rule, const belay_tensor *out);

typedef struct belay_softmax_gating {
  const belay_tensor *x, *finished;
  int64_t k;
  bool chooses_first;
  const belay_tensor *weights, *experts;
  const belay_tensor *row_numbers, *probabilities;  // optional
} belay_softmax_gating;

belay_status belay_plan_softmax_gating(belay_executor *ex, const belay_softmax_gating *gating);

typedef struct belay_expert_update {
  const belay_tensor *experts, *table, *weights, *thresholds, *mask;
  int64_t rank, rank_count, mode;
  const belay_tensor *out_experts, *out_mask;
} belay_expert_update;

belay_status belay_plan_update_experts(belay_executor *ex, const belay_expert_update *update);

// ---- routing.c

enum { BELAY_ROUTING_UNQUANTIZED = -1 };

typedef struct belay_routing {
  const belay_tensor *x, *experts, *scale, *offset;
  int64_t active_count, capacity, expert_count, pads, quant_mode;
  belay_ints range;
  int64_t lists_order;  // in `index`, and not the row of each slot
  int64_t count_form;
  const belay_tensor *rows, *index, *counts, *scales;
} belay_routing;

belay_status belay_plan_routing(belay_executor *ex, const belay_routing *routing);

// The same for the second version, which has one output for counts with padding and one without.
belay_status belay_plan_routing_v2(belay_executor *ex, belay_routing routing, int64_t count_flag,
                                   bool counts_before_capacity,
                                   const belay_tensor *out_before_capacity);

belay_status belay_plan_numbered_routing(belay_executor *ex, const belay_tensor *x,
                                         const belay_tensor *numbers, const belay_tensor *experts,
                                         int64_t active_count, belay_tensors outputs);
belay_status belay_plan_expert_ends(belay_executor *ex, const belay_tensor *experts,
                                    int64_t expert_count, const belay_tensor *out);
belay_status belay_plan_rerouting(belay_executor *ex, const belay_tensor *tokens,
                                  const belay_tensor *counts, const belay_tensor *scales,
                                  belay_tensors outputs);

typedef struct belay_finalizing {
  const belay_tensor *rows, *index;
  const belay_tensor *skip1, *skip2, *bias, *weights, *experts;  // optional
  int64_t mode;
} belay_finalizing;

belay_status belay_plan_finalize_routing(belay_executor *ex, const belay_finalizing *finalizing,
                                         const belay_tensor *out);

// belay_take_rows of a matrix, with `shape` for the dimensions before the last.
const belay_tensor *belay_routed_rows(belay_executor *ex, const belay_tensor *x,
                                      const belay_tensor *tokens, belay_shape shape);

// ---- quantized.c

// Writes those rows of a routing that has a quantMode, and their scales.
belay_status belay_plan_quantized_rows(belay_executor *ex, const belay_routing *routing,
                                       belay_slot_params params, const belay_tensor *tokens,
                                       const belay_shape *shape);

// ---- permute.c

belay_status belay_plan_token_permute(belay_executor *ex, const belay_tensor *tokens,
                                      const belay_tensor *experts, int64_t row_count,
                                      const belay_tensor *out_rows, const belay_tensor *out_index);

// `weights` is optional, and gives `k` if it is there.
belay_status belay_plan_unpermute(belay_executor *ex, const belay_tensor *rows,
                                  const belay_tensor *index, const belay_tensor *weights, int64_t k,
                                  const belay_tensor *out);
belay_status belay_plan_unpermute_backward(belay_executor *ex, const belay_tensor *rows,
                                           const belay_tensor *gradient, const belay_tensor *index,
                                           const belay_tensor *weights,
                                           const belay_tensor *out_rows,
                                           const belay_tensor *out_weights);

// Routes that a map gives. With padding `index` has the token of each row, and every expert has as
// many rows. Without, it has the row of each slot, and every token has as many experts.
typedef struct belay_routing_map {
  const belay_tensor *map, *index;
  const belay_tensor *weights;  // optional: [tokens, experts]
  bool pads;
} belay_routing_map;

// Here `index` is an output.
belay_status belay_plan_mapped_permute(belay_executor *ex, const belay_tensor *tokens,
                                       belay_routing_map routing, int64_t row_count,
                                       const belay_tensor *out_rows,
                                       const belay_tensor *out_weights);
// `shape` is that of the map, and `weights` the gradient of those of the rows.
belay_status belay_plan_mapped_permute_backward(belay_executor *ex, const belay_tensor *gradient,
                                                belay_routing_map routing, const belay_shape *shape,
                                                const belay_tensor *out_tokens,
                                                const belay_tensor *out_weights);
belay_status belay_plan_mapped_unpermute(belay_executor *ex, const belay_tensor *rows,
                                         belay_routing_map routing, belay_ints shape,
                                         belay_tensors outputs);
// With padding, `index` lists the rows in the order of their tokens, and `tokens` those tokens.
belay_status belay_plan_mapped_unpermute_backward(belay_executor *ex, const belay_tensor *gradient,
                                                  belay_routing_map routing,
                                                  const belay_tensor *tokens,
                                                  const belay_tensor *rows, belay_ints shape,
                                                  belay_tensors outputs);

#endif  // BELAY_OPS_MOE_PLANS_H_
