// Products by groups, as in a mixture of experts.
#include <inttypes.h>

#include "belay/expect.h"
#include "executor/format.h"
#include "ops/matmul/limits.h"

enum { MAX_GROUPS = 4096, SPLITS_DEPTH = 2 };

static belay_status expect_length(belay_tensors list, int64_t length, int64_t groups) {
  if (list.count == length) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "%s has %" PRId64 " tensors, but must have %" PRId64 " for these %" PRId64
                    " groups",
                    list.name, list.count, length, groups);
}

// A list of operands of `rank`, or one tensor that stacks them.
static bool is_stacked(belay_tensors list, int64_t rank) {
  return list.count == 1 && list.items[0]->shape.rank == rank + 1;
}

static belay_status expect_members(belay_tensors list, int64_t rank, int64_t groups) {
  if (is_stacked(list, rank)) {
    belay_shape shape = list.items[0]->shape;
    shape.dims[0] = groups;
    return belay_expect_shape(list.items[0], &shape);
  }
  for (int64_t g = 0; g < list.count; ++g) BELAY_TRY(belay_expect_rank(list.items[g], rank, rank));
  return expect_length(list, groups, groups);
}

static const belay_tensor *member(belay_executor *ex, belay_tensors list, int64_t rank, int64_t g) {
  if (list.count == 0) return NULL;
  return is_stacked(list, rank) ? belay_select(ex, list.items[0], 0, g) : list.items[g];
}

// The sizes of the groups are in device memory, so each group's task finds its own part.
static belay_status split_by_list(belay_executor *ex, const belay_grouped_product *p,
                                  int64_t groups, bool splits_depth) {
  const belay_tensor *x = p->x.items[0];
  BELAY_TRY(belay_expect_rank(x, 2, 2));
  BELAY_TRY(splits_depth ? expect_members(p->y, 2, groups) : expect_length(p->y, 1, groups));
  // A part of the depth may start inside a run.
  const belay_tensor *shared = splits_depth ? belay_untile(ex, p->weight.items[0]) : NULL;
  for (int64_t g = 0; g < groups; ++g) {
    const belay_tensor *weight = splits_depth ? shared : member(ex, p->weight, 2, g);
    const belay_tensor *y = splits_depth ? member(ex, p->y, 2, g) : p->y.items[0];
    const belay_tensor *bias = member(ex, p->bias, 1, g);
    BELAY_TRY(belay_executor_status(ex));
    belay_shape shape;
    BELAY_TRY(belay_matmul_shape(x, weight, &shape));
    BELAY_TRY(belay_expect_shape(y, &shape));
    if (bias) bias = belay_broadcast(ex, bias, &shape);
    belay_group_params params = {g, .splits_depth = splits_depth,
                                 .lists_sizes = p->group_list_type == 1};
    weight = belay_right_factor(ex, weight, &params.cut);
    BELAY_TRY(belay_record(ex, &belay_kernel_grouped_matmul,
                           .inputs = BELAY_TENSORS(x, weight, bias, p->group_list),
                           .outputs = BELAY_TENSORS(y), BELAY_PARAMS(params)));
  }
  return BELAY_OK;
}

// One side has a tensor for each group, whose shapes say how to cut the other.
static belay_status split_by_shapes(belay_executor *ex, const belay_grouped_product *p,
                                    int64_t groups) {
  int64_t start = 0;
  for (int64_t g = 0; g < groups; ++g) {
    const belay_tensor *x = p->x.items[p->x.count == groups ? g : 0];
    const belay_tensor *y = p->y.items[p->y.count == groups ? g : 0];
    if (p->x.count != p->y.count) {
      BELAY_TRY(belay_expect_rank(x, 2, 2));
      BELAY_TRY(belay_expect_rank(y, 2, 2));
      const belay_tensor **joined = p->x.count == 1 ? &x : &y;
      const int64_t rows = belay_tensor_dim(p->x.count == 1 ? y : x, 0);
      *joined = belay_slice(ex, *joined, 0, start, rows, 1);
      BELAY_TRY(belay_executor_status(ex));
      start += rows;
    }
    const belay_product product = {x, member(ex, p->weight, 2, g),
                                   .addend = member(ex, p->bias, 1, g)};
    BELAY_TRY(belay_matmul_into(ex, &product, y));
  }
  return BELAY_OK;
}

belay_status belay_plan_grouped_product(belay_executor *ex, belay_grouped_product p) {
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_expect_range("splitItem", p.split_item, 0, 3));
  BELAY_TRY(belay_expect_range("groupListType", p.group_list_type, 0, 1));
  if (p.group_type != -1 && p.group_type != 0 && p.group_type != SPLITS_DEPTH) {
    return belay_fail(BELAY_INVALID_ARGUMENT, "groupType is %" PRId64 ", but must be -1, 0 or 2",
                      p.group_type);
  }
  if (p.group_list && belay_tensor_numel(p.group_list) == 0) p.group_list = NULL;
  BELAY_TRY(belay_expect_rank(p.group_list, 1, 1));
  const int64_t groups = p.group_list              ? belay_tensor_numel(p.group_list)
                         : is_stacked(p.weight, 2) ? belay_tensor_dim(p.weight.items[0], 0)
                                                   : p.weight.count;
  BELAY_TRY(belay_expect_range("the number of groups", groups, 1, MAX_GROUPS));
  const bool splits_depth = p.group_type == SPLITS_DEPTH && p.x.count == 1 && p.group_list;
  if (splits_depth) {
    BELAY_TRY(expect_length(p.weight, 1, groups));
    BELAY_TRY(belay_expect_rank(p.weight.items[0], 2, 2));
  } else {
    BELAY_TRY(expect_members(p.weight, 2, groups));
  }
  for (int64_t g = 0; g < p.bias.count; ++g) {
    if (!p.bias.items[g]) return belay_fail(BELAY_NULL_ARGUMENT, "bias[%" PRId64 "] is null", g);
  }
  if (p.bias.count) BELAY_TRY(expect_members(p.bias, 1, groups));
  BELAY_TRY(expect_length(p.y, p.split_item < 2 ? groups : 1, groups));
  if (p.x.count > 0) BELAY_TRY(belay_limit_grouped_product(&p));
  const bool is_joined = p.x.count == 1 && p.y.count == 1;
  if (splits_depth || (is_joined && p.group_list))
    return split_by_list(ex, &p, groups, splits_depth);
  if (p.x.count != 1 || is_joined) BELAY_TRY(expect_length(p.x, groups, groups));
  return split_by_shapes(ex, &p, groups);
}
