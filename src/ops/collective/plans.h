// The plans of the operators that communicate.
#ifndef BELAY_OPS_COLLECTIVE_PLANS_H_
#define BELAY_OPS_COLLECTIVE_PLANS_H_

#include "ops/collective/group.h"

// ---- products.c

// x1 @ x2 + bias + x3 on one rank, and the group. All but x1, x2 and the group are optional.
typedef struct belay_shared_product {
  const belay_tensor *x1, *x2, *bias, *x3;
  const char *group;
  const char *reduce_op;
  const belay_tensor *row_scale, *column_scale;      // if both matrices are quantized
  const belay_tensor *weight_scale, *weight_offset;  // if only x2 is
  int64_t weight_group_size;
  bool transposes_x2;
  int64_t group_size;  // of the two scales
  bool quantizes_x1;   // by row, to `level_type`, once it has come
  int64_t level_type;
} belay_shared_product;

belay_status belay_plan_product_all_reduce(belay_executor *ex, belay_shared_product p,
                                           const belay_tensor *out);
belay_status belay_plan_product_reduce_scatter(belay_executor *ex, belay_shared_product p,
                                               const belay_tensor *out);
belay_status belay_plan_all_gather_product(belay_executor *ex, belay_shared_product p,
                                           const belay_tensor *out, const belay_tensor *gathered);
belay_status belay_plan_product_all_to_all(belay_executor *ex, belay_shared_product p,
                                           belay_ints axes, const belay_tensor *out);
belay_status belay_plan_all_to_all_product(belay_executor *ex, belay_shared_product p,
                                           belay_ints axes, const belay_tensor *out,
                                           const belay_tensor *exchanged);

// For an argument that names how a factor is scaled: by tensor, column or row, or as MX.
belay_status belay_expect_quant_mode(const char *name, int64_t mode, const belay_tensor *scale);

belay_status belay_plan_barrier(belay_executor *ex, const char *group, int64_t size);

// ---- experts.c

// Products by experts, whose rows come from or go to other ranks; and a plain product beside them.
typedef struct belay_expert_product {
  const belay_tensor *x, *weight, *y;
  const belay_tensor *sent, *received;  // [ranks * experts]
  const char *group;
  int64_t rank_count;
  bool transposes_weight;
  const belay_tensor *plain_x, *plain_weight, *plain_y;  // all or none
  bool transposes_plain_weight;
  const belay_tensor *x_scale, *weight_scale, *plain_x_scale, *plain_weight_scale;  // optional
  int64_t group_size;
} belay_expert_product;

// The modes are those of the four scales, in order.
belay_status belay_expect_expert_modes(const belay_expert_product *p, const int64_t modes[4]);

belay_status belay_check_expert_counts(belay_ints counts, const belay_tensor *rows);
belay_status belay_plan_exchange_and_product(belay_executor *ex, belay_expert_product p,
                                             const belay_tensor *regrouped);
belay_status belay_plan_product_and_exchange(belay_executor *ex, belay_expert_product p);

// What a dispatch and its combination must agree on.
typedef struct belay_expert_routing {
  const belay_tensor *ids, *mask;
  const char *group;
  int64_t rank_count, rank, expert_count;
  int64_t tp_rank_count, shared_count, shared_rank_count;
  int64_t zero_count, copy_count, constant_count;
} belay_expert_routing;

typedef struct belay_dispatch {
  const belay_tensor *x, *smoothing, *weights;
  int64_t quant_mode;
  int64_t count_type;  // 0 for running sums
  const belay_tensor *rows, *row_scales, *turns, *counts, *ends, *tp_counts,
      *row_weights;  // outputs
} belay_dispatch;

belay_status belay_plan_dispatch(belay_executor *ex, belay_expert_routing routing,
                                 belay_dispatch d);

typedef struct belay_combination {
  const belay_tensor *rows, *turns, *ends, *weights;
  const belay_tensor *shared, *original, *alpha1, *alpha2, *constants;  // optional
  int64_t comm_quant_mode;  // 2 lets a chip send the rows as int8. Here they lose nothing
} belay_combination;

belay_status belay_plan_combination(belay_executor *ex, belay_expert_routing routing,
                                    belay_combination c, const belay_tensor *out);

// The same, followed by `norm`, which has its residual and takes the result as its x.
struct belay_norm;
belay_status belay_plan_combination_and_norm(belay_executor *ex, belay_expert_routing routing,
                                             belay_combination c, struct belay_norm *norm);

#endif  // BELAY_OPS_COLLECTIVE_PLANS_H_
