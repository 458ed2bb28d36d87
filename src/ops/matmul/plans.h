// The plans of this family's operators.
#ifndef BELAY_OPS_MATMUL_PLANS_H_
#define BELAY_OPS_MATMUL_PLANS_H_

#include "ops/matmul/matmul.h"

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

belay_status belay_plan_quantized_product(belay_executor *ex, const belay_tensor *x,
                                          belay_quantized_tensor weight, const belay_tensor *bias,
                                          const belay_tensor *out);

// The same once it is checked: there is a scale and an offset for each group and column, the groups
// have a size, and `bias` has the shape of `out`.
belay_status belay_record_quantized_product(belay_executor *ex, const belay_tensor *x,
                                            const belay_quantized_tensor *weight,
                                            const belay_tensor *bias, const belay_tensor *out);

// A list holds one tensor for each group, or one for all of them.
typedef struct belay_grouped_product {
  belay_tensors x, weight, bias, y;
  const belay_tensor *group_list;  // optional
  int64_t split_item, group_type, group_list_type;
} belay_grouped_product;

belay_status belay_plan_grouped_product(belay_executor *ex, belay_grouped_product p);

#endif  // BELAY_OPS_MATMUL_PLANS_H_
