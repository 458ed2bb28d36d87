// Products by groups, as in a mixture of experts.
#include <inttypes.h>

#include "belay/expect.h"
#include "executor/format.h"
#include "kernels/formulas/activation.h"
#include "kernels/formulas/arithmetic.h"
#include "ops/matmul/limits.h"
#include "ops/shape/shape.h"

enum { MAX_GROUPS = 4096, SPLITS_DEPTH = 2, SCALED_BLOCK = 128 };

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

// Clients leave an optional list out as a list of one empty tensor too.
static belay_status read_optional(belay_tensors *list) {
  if (list->count == 1 && list->items[0] && !belay_unless_empty(list->items[0])) list->count = 0;
  for (int64_t g = 0; g < list->count; ++g) {
    if (!list->items[g])
      return belay_fail(BELAY_NULL_ARGUMENT, "%s[%" PRId64 "] is null", list->name, g);
  }
  return BELAY_OK;
}

// Group `g` of a list that has a tensor for each of `groups`, or stacks them in one.
static const belay_tensor *member(belay_executor *ex, belay_tensors list, bool stacks, int64_t g) {
  if (list.count == 0) return NULL;
  return stacks ? belay_select(ex, list.items[0], 0, g) : list.items[g];
}

// The lists that go with the weights, in the order of belay_weight, and which of them are stacks.
typedef struct weight_lists {
  belay_tensors lists[4];
  bool stacks[4];
} weight_lists;

static belay_status read_weights(const belay_grouped_product *p, int64_t groups, bool splits_depth,
                                 weight_lists *out) {
  if (p->scale.count && p->antiquant_scale.count)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "scale and antiquantScale are both given, but one must be null");
  if (p->antiquant_offset.count && !p->antiquant_scale.count)
    return belay_fail(BELAY_INVALID_ARGUMENT, "antiquantOffset is given, but needs antiquantScale");
  *out = (weight_lists){
      {p->weight, p->scale.count ? p->scale : p->antiquant_scale, p->antiquant_offset, p->bias},
      {is_stacked(p->weight, 2), false, false, is_stacked(p->bias, 1)}};
  BELAY_TRY(splits_depth ? expect_length(p->weight, 1, groups)
                         : expect_members(p->weight, 2, groups));
  if (splits_depth) BELAY_TRY(belay_expect_rank(p->weight.items[0], 2, 2));
  if (p->bias.count) BELAY_TRY(expect_members(p->bias, 1, groups));
  for (int i = 1; i <= 2; ++i) {
    const belay_tensors list = out->lists[i];
    out->stacks[i] = list.count == 1 && (out->stacks[0] || groups > 1 || splits_depth);
    if (!list.count) continue;
    if (!out->stacks[i]) BELAY_TRY(expect_length(list, groups, groups));
    if (!out->stacks[i]) continue;
    BELAY_TRY(belay_expect_rank(list.items[0], 1, 4));
    BELAY_TRY(expect_members(list, list.items[0]->shape.rank - 1, groups));
  }
  return BELAY_OK;
}

static belay_weight weight_of(belay_executor *ex, const weight_lists *w, int64_t g) {
  return (belay_weight){
      member(ex, w->lists[0], w->stacks[0], g), member(ex, w->lists[1], w->stacks[1], g),
      member(ex, w->lists[2], w->stacks[2], g), member(ex, w->lists[3], w->stacks[3], g)};
}

static const belay_tensor *as_stack(belay_executor *ex, const belay_tensor *x) {
  return x ? belay_unsqueeze(ex, x, 0) : NULL;
}

// One weight that stacks the groups if every list allows it, and otherwise a stack of one for each.
static void stack_weights(belay_executor *ex, const weight_lists *w, int64_t groups,
                          belay_scaled_product *product) {
  bool all_stack = true;
  const belay_tensor *firsts[4];
  for (int i = 0; i < 4; ++i) {
    firsts[i] = w->lists[i].count ? w->lists[i].items[0] : NULL;
    all_stack &= !firsts[i] || w->stacks[i];
  }
  product->weight_count = all_stack ? 1 : groups;
  belay_weight *weights = belay_executor_allocate(ex, product->weight_count, sizeof *weights);
  product->weights = weights;
  for (int64_t g = 0; weights && g < product->weight_count; ++g) {
    if (all_stack) {
      weights[g] = (belay_weight){firsts[0], firsts[1], firsts[2], firsts[3]};
      continue;
    }
    const belay_weight own = weight_of(ex, w, g);
    weights[g] = (belay_weight){as_stack(ex, own.values), as_stack(ex, own.scale),
                                as_stack(ex, own.offset), as_stack(ex, own.bias)};
  }
}

// One value for each group, or one for each of its `lines`, to multiply a stack of results.
static const belay_tensor *by_group(belay_executor *ex, const belay_tensor *scale, int64_t groups,
                                    int64_t lines, bool is_by_row) {
  const int64_t count = belay_tensor_numel(scale) == groups ? 1 : lines;
  belay_status status = belay_expect_dtype(scale, BELAY_GEMM_TYPES);
  if (!status) status = belay_expect_output_shape(scale, BELAY_SHAPE(groups, count));
  if (status) return belay_executor_fail(ex, status);
  return belay_reshape(ex, scale,
                       is_by_row ? BELAY_SHAPE(groups, count, 1) : BELAY_SHAPE(groups, 1, count));
}

belay_status belay_plan_depth_groups(belay_executor *ex, const belay_tensor *x,
                                     const belay_tensor *x_scale, belay_weight weight,
                                     belay_groups groups, const belay_tensor *out) {
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_expect_rank(groups.list, 1, 1));
  BELAY_TRY(belay_expect_rank(weight.values, 2, 2));
  BELAY_TRY(belay_expect_rank(out, 3, 3));
  const int64_t count = belay_tensor_numel(groups.list);
  const belay_tensor *scale = weight.scale;
  const belay_tensor *values = belay_dequantize_blocks(ex, weight.values, &(belay_blocks){0}, NULL);
  BELAY_TRY(belay_expect_dtype(weight.values, ~BELAY_QUANTIZED_INTEGERS));
  BELAY_TRY(belay_executor_status(ex));
  weight.values = belay_broadcast(ex, belay_untile(ex, values),
                                  BELAY_SHAPE(count, values->shape.dims[0], values->shape.dims[1]));
  weight.scale = NULL;
  groups.splits_depth = true;
  belay_scaled_product product = {x, NULL, &weight, 1, .groups = groups};
  if (!scale && !x_scale) return belay_plan_scaled_product(ex, &product, out);
  if (weight.bias)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "bias is given, but must be null when scaled groups divide the depth");
  product.groups.accumulates = false;
  const belay_tensor *y = belay_scaled_matmul(ex, product, ACL_FLOAT);
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_expect_shape(out, &y->shape));
  BELAY_TRY(belay_expect_dtype(out, BELAY_GEMM_TYPES));
  if (scale)
    y = belay_map(ex, &belay_formula_mul, ACL_FLOAT, y,
                  by_group(ex, scale, count, out->shape.dims[2], false));
  if (x_scale)
    y = belay_map(ex, &belay_formula_mul, ACL_FLOAT, y,
                  by_group(ex, x_scale, count, out->shape.dims[1], true));
  if (groups.accumulates) y = belay_map(ex, &belay_formula_add, ACL_FLOAT, y, out);
  return belay_assign(ex, out, y);
}

static belay_status split_depth(belay_executor *ex, const belay_grouped_product *p,
                                const weight_lists *w, const belay_scaled_product *product,
                                int64_t groups) {
  BELAY_TRY(belay_expect_range("actType", p->activation, 0, 0));
  BELAY_TRY(expect_members(p->y, 2, groups));
  if (w->lists[1].count) BELAY_TRY(expect_length(w->lists[1], 1, groups));
  BELAY_TRY(expect_length(w->lists[2], 0, groups));
  const belay_tensor *y = p->y.items[0];
  const bool is_whole = is_stacked(p->y, 2);
  if (!is_whole)
    y = belay_temporary(ex, y->dtype, BELAY_SHAPE(groups, y->shape.dims[0], y->shape.dims[1]));
  belay_weight weight = {p->weight.items[0],
                         .scale = w->lists[1].count ? w->lists[1].items[0] : NULL};
  if (p->bias.count) {
    weight.bias = w->stacks[3] ? p->bias.items[0] : belay_cat(ex, p->bias, 0);
    if (!w->stacks[3])
      weight.bias =
          belay_reshape(ex, weight.bias, BELAY_SHAPE(groups, p->bias.items[0]->shape.dims[0]));
  }
  BELAY_TRY(belay_plan_depth_groups(ex, product->x, product->x_scale, weight, product->groups, y));
  for (int64_t g = 0; !is_whole && g < groups; ++g)
    BELAY_TRY(belay_assign(ex, p->y.items[g], belay_select(ex, y, 0, g)));
  return BELAY_OK;
}

// One side has a tensor for each group, whose shapes say how to cut the other.
static belay_status split_by_shapes(belay_executor *ex, const belay_grouped_product *p,
                                    const weight_lists *w, belay_scaled_product product,
                                    int64_t groups) {
  int64_t start = 0;
  for (int64_t g = 0; g < groups; ++g) {
    const int64_t which = p->x.count == groups ? g : 0;
    const belay_tensor *y = p->y.items[p->y.count == groups ? g : 0];
    product.x = p->x.items[which];
    product.x_scale = p->x_scale.count ? p->x_scale.items[which] : NULL;
    if (p->x.count != p->y.count) {
      BELAY_TRY(belay_expect_rank(product.x, 2, 2));
      BELAY_TRY(belay_expect_rank(y, 2, 2));
      const belay_tensor **joined = p->x.count == 1 ? &product.x : &y;
      const int64_t rows = belay_tensor_dim(p->x.count == 1 ? y : product.x, 0);
      *joined = belay_slice(ex, *joined, 0, start, rows, 1);
      if (p->x.count == 1 && product.x_scale && belay_tensor_numel(product.x_scale) != 1)
        product.x_scale = belay_slice(ex, product.x_scale, 0, start, rows, 1);
      start += rows;
    }
    const belay_weight weight = weight_of(ex, w, g);
    product.weights = &weight;
    product.weight_count = 1;
    BELAY_TRY(belay_plan_scaled_product(ex, &product, y));
  }
  return BELAY_OK;
}

static belay_status read_activation(int64_t number, const belay_formula **out_formula) {
  static const belay_formula *const formulas[] = {
      NULL, &belay_formula_relu,      &belay_formula_gelu_tanh,
      NULL, &belay_formula_fast_gelu, &belay_formula_silu};
  if (number < 0 || number >= (int64_t)BELAY_COUNT_OF(formulas) || (number && !formulas[number]))
    return belay_fail(BELAY_INVALID_ARGUMENT, "actType is %" PRId64 ", but must be 0, 1, 2, 4 or 5",
                      number);
  *out_formula = formulas[number];
  return BELAY_OK;
}

static belay_status read_arguments(belay_grouped_product *p, int64_t *out_groups) {
  BELAY_TRY(belay_expect_range("splitItem", p->split_item, 0, 3));
  BELAY_TRY(belay_expect_range("groupListType", p->group_list_type, 0, BELAY_LISTS_PAIRS));
  if (p->group_type != -1 && p->group_type != 0 && p->group_type != SPLITS_DEPTH) {
    return belay_fail(BELAY_INVALID_ARGUMENT, "groupType is %" PRId64 ", but must be -1, 0 or 2",
                      p->group_type);
  }
  belay_tensors *optional[] = {&p->bias, &p->scale, &p->antiquant_scale, &p->antiquant_offset,
                               &p->x_scale};
  for (size_t i = 0; i < BELAY_COUNT_OF(optional); ++i) BELAY_TRY(read_optional(optional[i]));
  const bool has_pairs = p->group_list_type == BELAY_LISTS_PAIRS;
  p->group_list = belay_unless_empty(p->group_list);
  BELAY_TRY(belay_expect_rank(p->group_list, 1 + has_pairs, 1 + has_pairs));
  *out_groups = p->group_list && !has_pairs ? belay_tensor_numel(p->group_list)
                : is_stacked(p->weight, 2)  ? belay_tensor_dim(p->weight.items[0], 0)
                                            : p->weight.count;
  return belay_expect_range("the number of groups", *out_groups, 1, MAX_GROUPS);
}

belay_status belay_plan_grouped_product(belay_executor *ex, belay_grouped_product p) {
  BELAY_TRY(belay_executor_status(ex));
  int64_t groups = 0;
  BELAY_TRY(read_arguments(&p, &groups));
  belay_scaled_product product = {0};
  BELAY_TRY(read_activation(p.activation, &product.activation));
  const bool splits_depth = p.group_type == SPLITS_DEPTH && p.x.count == 1 && p.group_list;
  weight_lists w;
  BELAY_TRY(read_weights(&p, groups, splits_depth, &w));
  BELAY_TRY(expect_length(p.y, p.split_item < 2 ? groups : 1, groups));
  if (p.x_scale.count) BELAY_TRY(expect_length(p.x_scale, p.x.count, groups));
  if (p.x.count > 0) BELAY_TRY(belay_limit_grouped_product(&p));
  // Scales for blocks of both factors are for 128 along the depth, and 128 columns.
  if (p.x_scale.count && p.x_scale.items[0]->shape.rank == 2 && p.x.count &&
      !belay_dtype_in(p.x.items[0]->dtype, BELAY_QUANTIZED_INTEGERS))
    product.block_depth = product.block_columns = SCALED_BLOCK;
  const bool is_joined = p.x.count == 1 && p.y.count == 1;
  if (!splits_depth && !(is_joined && p.group_list)) {
    if (p.x.count != 1 || is_joined) BELAY_TRY(expect_length(p.x, groups, groups));
    if (p.group_list) BELAY_TRY(belay_expect_range("groupListType", p.group_list_type, 0, 1));
    return split_by_shapes(ex, &p, &w, product, groups);
  }
  product.x = p.x.items[0];
  product.x_scale = p.x_scale.count ? p.x_scale.items[0] : NULL;
  product.groups = (belay_groups){.list = p.group_list, .list_type = p.group_list_type};
  if (splits_depth) return split_depth(ex, &p, &w, &product, groups);
  stack_weights(ex, &w, groups, &product);
  return belay_plan_scaled_product(ex, &product, p.y.items[0]);
}
