// The plans of products that come with more work: a layout, an activation, or quantizing.
#ifndef BELAY_OPS_MATMUL_FUSED_H_
#define BELAY_OPS_MATMUL_FUSED_H_

#include "ops/conv/conv.h"
#include "ops/matmul/integers.h"

// ---- fused.c

belay_status belay_plan_gemm(belay_executor *ex, belay_product product, int64_t transposes_a,
                             int64_t transposes_b, const belay_tensor *out);

belay_status belay_plan_fused_product(belay_executor *ex, belay_product product,
                                      const belay_tensor *x3, const char *type,
                                      const belay_tensor *out);

belay_status belay_plan_activated_product(belay_executor *ex, belay_integer_product p,
                                          const char *type, const belay_tensor *out);

// A batch of products whose three dimensions may lie in any order.
typedef struct belay_permuted_product {
  const belay_tensor *a, *b;
  belay_ints a_order, b_order, out_order;
  int64_t split;  // the parts into which the result's last two dimensions are cut
  const belay_tensor *a_scale, *b_scale, *out_scale;  // optional
  int64_t group_size;
} belay_permuted_product;

belay_status belay_plan_permuted_product(belay_executor *ex, belay_permuted_product p,
                                         const belay_tensor *out);

belay_status belay_plan_accumulated_product(belay_executor *ex, belay_integer_product p,
                                            const belay_tensor *sums);

belay_status belay_plan_summed_products(belay_executor *ex, belay_integer_product p,
                                        belay_ints dims, const belay_tensor *out);

// `p` has the MX scales, and these are for longer blocks of the depth.
typedef struct belay_outer_scales {
  const belay_tensor *a, *b;
  int64_t block, inner_block;
} belay_outer_scales;

belay_status belay_plan_two_level_product(belay_executor *ex, belay_integer_product p,
                                          belay_outer_scales outer, const belay_tensor *out);

belay_status belay_plan_quantized_convolution(belay_executor *ex, belay_convolution convolution,
                                              const belay_tensor *bias, const belay_tensor *scale,
                                              const char *round_mode, const belay_tensor *out);

// ---- layers.c

// Quantizes `x`, times the optional `smoothing`, to int8, and multiplies that by the weights.
typedef struct belay_quantizing_product {
  const belay_tensor *x, *weight, *weight_scale;
  const belay_tensor *x_scale, *smoothing;
  const char *mode;
  bool transposes_weight;
  const belay_tensor *group_ends;  // optional
} belay_quantizing_product;

belay_status belay_plan_quantizing_product(belay_executor *ex, belay_quantizing_product p,
                                           const belay_tensor *out);

typedef struct belay_feed_forward {
  const belay_tensor *x;
  belay_weight weights[2];
  const belay_tensor *sum_scales[2];   // if x is int8, in place of the weights' own
  const belay_tensor *scale, *offset;  // that make the hidden values int8
  const char *activation;
  const belay_tensor *tokens;  // of each expert; empty if there are none
  bool lists_ends;
} belay_feed_forward;

belay_status belay_check_expert_tokens(belay_ints tokens, bool lists_ends, const belay_tensor *x);
belay_status belay_plan_feed_forward(belay_executor *ex, belay_feed_forward f,
                                     const belay_tensor *out);

typedef struct belay_lora {
  const belay_tensor *y, *x, *up, *indices, *down;  // `down` is optional
  int64_t layer;
  const belay_tensor *scale;
  int64_t first_column, columns;
} belay_lora;

belay_status belay_plan_lora(belay_executor *ex, belay_lora lora, const belay_tensor *out);

// ---- experts.c

// The product of rows that are sorted by expert.
typedef struct belay_experts {
  const belay_tensor *x, *x_scale;
  belay_weight weight;  // stacks
  belay_groups groups;
} belay_experts;

// Weights that may be given as their tiles, [groups, n / C0, k / 16, 16, C0], as matrices.
const belay_tensor *belay_matrices_of_tiles(belay_executor *ex, const belay_tensor *weight);

typedef struct belay_finalizing {
  const belay_tensor *offset, *weights, *rows;  // the first two are optional
  const belay_tensor *shared;                   // optional
  const belay_tensor *shared_weight;
  int64_t first_shared_row;
} belay_finalizing;

belay_status belay_plan_experts_and_sum(belay_executor *ex, belay_experts e, belay_finalizing f,
                                        const belay_tensor *out);

// Sets the weight from lists of one tensor. `assist` may be empty.
belay_status belay_read_expert_lists(belay_tensors values, belay_tensors scale,
                                     belay_tensors assist, belay_weight *out_weight);

belay_status belay_plan_experts_and_swiglu(belay_executor *ex, belay_experts e,
                                           const belay_tensor *smoothing, int64_t quant_mode,
                                           const belay_tensor *out, const belay_tensor *out_scale);

belay_status belay_plan_weight_gradients(belay_executor *ex, belay_experts e, bool transposes_x,
                                         bool transposes_weight, const belay_tensor *sums);

#endif  // BELAY_OPS_MATMUL_FUSED_H_
