// The plans of this family's operators.
#ifndef BELAY_OPS_MATMUL_PLANS_H_
#define BELAY_OPS_MATMUL_PLANS_H_

#include "ops/matmul/scaled.h"

// A product whose operands must have the given ranks.
belay_status belay_plan_product(belay_executor *ex, belay_product product, int64_t a_rank,
                                int64_t b_rank, const belay_tensor *out);

// The same for the sum of a batch of products, and for the outer product of two vectors.
belay_status belay_plan_batch_sum(belay_executor *ex, belay_product product,
                                  const belay_tensor *out);
belay_status belay_plan_outer(belay_executor *ex, belay_product product, const belay_tensor *out);

belay_status belay_plan_cross(belay_executor *ex, const belay_tensor *self,
                              const belay_tensor *other, int64_t dim, const belay_tensor *out);

// Element (p, j) is (integers[p, j] + offset) * scale. `offset` may be absent.
typedef struct belay_quantized_tensor {
  const belay_tensor *integers, *scale, *offset;
  int64_t group_size;  // the rows that share a scale; 0 for all
} belay_quantized_tensor;

// With `out_scale`, and perhaps `out_offset`, the result is quantized to int8.
belay_status belay_plan_requantized_product(belay_executor *ex, const belay_tensor *x,
                                            belay_quantized_tensor weight, const belay_tensor *bias,
                                            const belay_tensor *out_scale,
                                            const belay_tensor *out_offset,
                                            const belay_tensor *out);

static inline belay_status belay_plan_quantized_product(belay_executor *ex, const belay_tensor *x,
                                                        belay_quantized_tensor weight,
                                                        const belay_tensor *bias,
                                                        const belay_tensor *out) {
  return belay_plan_requantized_product(ex, x, weight, bias, NULL, NULL, out);
}

// A list holds one tensor for each group, or one for all of them.
typedef struct belay_grouped_product {
  belay_tensors x, weight, bias, y;
  const belay_tensor *group_list;  // optional
  int64_t split_item, group_type, group_list_type;

  // The rest is optional. A weight has `scale` if x is quantized too, and otherwise the next two.
  belay_tensors scale, antiquant_scale, antiquant_offset, x_scale;
  int64_t activation;  // as aclnnGroupedMatmulV4 numbers them
} belay_grouped_product;

belay_status belay_plan_grouped_product(belay_executor *ex, belay_grouped_product p);

// A stack with the product of each group of the depth. A scale has a value for each group, or for
// each of its rows or columns.
belay_status belay_plan_depth_groups(belay_executor *ex, const belay_tensor *x,
                                     const belay_tensor *x_scale, belay_weight weight,
                                     belay_groups groups, const belay_tensor *out);

#endif  // BELAY_OPS_MATMUL_PLANS_H_
