#include "ops/matmul/limits.h"

#include <inttypes.h>

#include "base/chip.h"
#include "executor/format.h"

// The matrix unit counts the elements of a line in 16 bits.
enum { MAX_LINE = 65535 };

#define ON_CUBES (BELAY_ON_310P | BELAY_ON_A2_A3)

static belay_chip_rule manual(belay_chips chips) {
  return (belay_chip_rule){.strong = chips, .source = "the manual"};
}

static belay_chip_rule documented(belay_chips chips) {
  return (belay_chip_rule){.weak = chips, .source = "op-plugin's docs"};
}

static belay_status limit_size(belay_chip_rule rule, const belay_tensor *x, int64_t dim,
                               int64_t most) {
  if (belay_tensor_dim(x, dim) <= most) return BELAY_OK;
  return belay_chip_refuse(rule, "%s has shape %s, but must have at most %" PRId64 " %s", x->name,
                           belay_shape_text(&x->shape).text, most, dim == -1 ? "columns" : "rows");
}

// Of the dimension that is dense in memory.
static belay_status limit_line(belay_chip_rule rule, const belay_tensor *x) {
  return limit_size(rule, x, belay_tensor_is_transposed(x) ? -2 : -1, MAX_LINE);
}

// The type of `model` decides whether that of `x` is `allowed`. `taken` says which would be.
static belay_status limit_type(const belay_tensor *x, bool allowed, const char *taken,
                               const belay_tensor *model) {
  if (allowed) return BELAY_OK;
  return belay_chip_refuse(documented(ON_CUBES), "%s has type %s, but must have %s since %s has %s",
                           x->name, belay_dtype_name(x->dtype), taken, model->name,
                           belay_dtype_name(model->dtype));
}

static belay_status limit_type_to(const belay_tensor *x, aclDataType dtype,
                                  const belay_tensor *model) {
  return limit_type(x, !x || x->dtype == dtype, belay_dtype_name(dtype), model);
}

// The matrix unit takes no bias in bfloat16.
static belay_status limit_bias(const belay_tensor *bias, const belay_tensor *x) {
  return limit_type_to(bias, x->dtype == ACL_FLOAT16 ? ACL_FLOAT16 : ACL_FLOAT, x);
}

// ---- Dense products

static belay_status limit_thin_tiles(belay_chip_rule rule, const belay_tensor *weight) {
  if (!belay_tensor_is_tiled(weight) ||
      (weight->shape.rank > 1 && belay_tensor_dim(weight, -1) != 1 &&
       belay_tensor_dim(weight, -2) != 1))
    return BELAY_OK;
  rule.source = "report vllm-project/vllm-ascend#10287";
  return belay_chip_refuse(rule, "%s has shape %s, but in FRACTAL_NZ neither k nor n may be 1",
                           weight->name, belay_shape_text(&weight->shape).text);
}

// The reports are of aclnnMatmulWeightNz alone.
belay_status belay_limit_weight(const belay_tensor *weight) {
  return limit_thin_tiles((belay_chip_rule){.weak = ON_CUBES}, weight);
}

static belay_status limit_is_tiled(belay_chip_rule rule, const belay_tensor *weight) {
  if (belay_tensor_is_tiled(weight)) return BELAY_OK;
  return belay_chip_refuse(rule, "%s does not lie in tiles, but must have format FRACTAL_NZ",
                           weight->name);
}

belay_status belay_limit_nz(const belay_tensor *weight) {
  return limit_is_tiled(
      (belay_chip_rule){.weak = ON_CUBES, .source = "the manual of aclnnMatmulWeightNz"}, weight);
}

// The manual denies that a 310P has this operator, but torch-npu calls it there.
belay_status belay_limit_matmul_nz(const belay_tensor *mat2) {
  belay_chip_rule rule = manual(BELAY_ON_A2_A3);
  rule.weak = BELAY_ON_310P;
  BELAY_TRY(limit_is_tiled(rule, mat2));
  return limit_thin_tiles(rule, mat2);
}

// ---- Quantized weights

static belay_status limit_int4_tiles(const belay_quantized_tensor *weight, int64_t depth,
                                     int64_t columns) {
  const belay_tensor *integers = weight->integers;
  const int64_t group = weight->group_size;
  const belay_chip_rule rule = documented(BELAY_ON_A2_A3);
  if (group != 0 && group != 64 && group != 128)
    return belay_chip_refuse(
        (belay_chip_rule){.strong = BELAY_ON_A2_A3,
                          .source = "report vllm-project/vllm-ascend#3588"},
        "antiquantGroupSize is %" PRId64 ", but must be 64 or 128 for int4 in FRACTAL_NZ", group);
  if (belay_tensor_is_transposed(integers) != (group == 0))
    return belay_chip_refuse(rule, "weight is int4 in FRACTAL_NZ, so with %s",
                             group ? "groups it must not be transposed"
                                   : "a scale for each column it must be transposed");
  if (group == 0 || (depth % group == 0 && columns % 64 == 0)) return BELAY_OK;
  return belay_chip_refuse(rule,
                           "weight is %" PRId64 " by %" PRId64
                           " int4 in FRACTAL_NZ, but must have "
                           "whole groups, and a multiple of 64 columns",
                           depth, columns);
}

belay_status belay_limit_quantized_product(const belay_tensor *x,
                                           const belay_quantized_tensor *weight,
                                           const belay_tensor *bias, const belay_tensor *out) {
  const belay_chip_rule rule = documented(ON_CUBES);
  const int64_t depth = belay_tensor_dim(x, -1);
  const int64_t group = weight->group_size;
  BELAY_TRY(limit_size(manual(BELAY_ON_A2_A3), x, -2,
                       belay_tensor_is_transposed(x) ? MAX_LINE : INT32_MAX));
  if (belay_tensor_is_tiled(weight->integers) && weight->integers->dtype != ACL_INT8)
    BELAY_TRY(limit_int4_tiles(weight, depth, belay_tensor_dim(out, -1)));
  BELAY_TRY(limit_size(rule, x, -1, MAX_LINE));
  BELAY_TRY(limit_size(rule, out, -1, MAX_LINE));
  // The docs stop short of the depth, but llama.cpp passes 32 for a depth of 32.
  if (group % 32 != 0 || (group >= depth && group > 32))
    BELAY_TRY(belay_chip_refuse(rule,
                                "antiquantGroupSize is %" PRId64
                                ", but must be 0, or a multiple of 32 below the depth, %" PRId64,
                                group, depth));
  BELAY_TRY(limit_bias(bias, x));
  const belay_tensor *floats[] = {weight->scale, weight->offset, out};
  for (size_t i = 0; i < BELAY_COUNT_OF(floats); ++i) {
    if (floats[i] && floats[i]->name && belay_dtype_in(floats[i]->dtype, BELAY_FLOATS))
      BELAY_TRY(limit_type_to(floats[i], x->dtype, x));
  }
  if (!weight->offset || belay_shape_equal(&weight->offset->shape, &weight->scale->shape))
    return BELAY_OK;
  return belay_chip_refuse(rule, "antiquantOffset has shape %s, but must have antiquantScale's, %s",
                           belay_shape_text(&weight->offset->shape).text,
                           belay_shape_text(&weight->scale->shape).text);
}

// ---- Integer products

static belay_status limit_scales(const belay_integer_product *p, const belay_tensor *out) {
  const belay_tensor *scale = p->column_scale;
  if (p->row_scale)
    BELAY_TRY(belay_chip_refuse(documented(BELAY_ON_310P), "%s is given, but must be null",
                                p->row_scale->name));
  // The docs have no rows for int8 by int4.
  if (!scale || p->a->dtype != p->b->dtype) return BELAY_OK;
  if (p->offset && out->dtype != ACL_INT8 && p->offset->shape.rank != 2)
    BELAY_TRY(belay_chip_refuse(documented(ON_CUBES),
                                "%s is given, but must be null unless %s is int8", p->offset->name,
                                belay_tensor_name(out)));
  if (out->dtype != ACL_FLOAT16 && out->dtype != ACL_INT8)
    return limit_type(scale, belay_dtype_in(scale->dtype, BELAY_FLOATS), "float32 or bfloat16",
                      out);
  if (p->row_scale) return limit_type_to(scale, ACL_FLOAT, p->row_scale);
  // The matrix unit alone scales these sums, and it takes no float bias.
  BELAY_TRY(limit_type(scale, scale->dtype != ACL_BF16, "float32, int64 or uint64", out));
  return limit_type(p->bias, !p->bias || p->bias->dtype == ACL_INT32,
                    "int32, or come with x1Scale,", out);
}

belay_status belay_limit_integer_product(const belay_integer_product *p, const belay_tensor *out) {
  const belay_chip_rule rule = documented(ON_CUBES);
  // torch-npu transposes the view, and other callers set the flag.
  const bool turns_a = p->transposes_a != belay_tensor_is_transposed(p->a);
  const bool turns_b = p->transposes_b != belay_tensor_is_transposed(p->b);
  if (belay_tensor_is_tiled(p->b) && (turns_a || !turns_b))
    BELAY_TRY(belay_chip_refuse((belay_chip_rule){.strong = BELAY_ON_310P,
                                                  .accepting = BELAY_ON_A2_A3,
                                                  .code = BELAY_INTERNAL,
                                                  .source = "report vllm-project/vllm-ascend#1736"},
                                "transposeX1 and transposeX2 amount to %s and %s, but must be "
                                "false and true for x2 in FRACTAL_NZ",
                                turns_a ? "true" : "false", turns_b ? "true" : "false"));
  // The report does not say how its weight lay.
  belay_chip_rule wide = {.strong = BELAY_ON_A2_A3,
                          .weak = BELAY_ON_310P,
                          .source = "report vllm-project/vllm-ascend#9848"};
  BELAY_TRY(limit_line(wide, p->b));
  wide = (belay_chip_rule){.weak = ON_CUBES, .source = wide.source};
  if (turns_b) BELAY_TRY(limit_size(wide, p->b, p->transposes_b ? -2 : -1, MAX_LINE));
  BELAY_TRY(limit_line(rule, p->a));
  if (p->bias && p->bias->shape.rank != 1 &&
      (p->bias->shape.rank != 3 || out->shape.rank != 3 || p->bias->shape.dims[1] != 1))
    BELAY_TRY(belay_chip_refuse(
        rule, "bias has shape %s, but must be [n], or [batch, 1, n] for an out of rank 3",
        belay_shape_text(&p->bias->shape).text));
  return limit_scales(p, out);
}

// ---- Groups

static belay_status limit_group_weight(const belay_tensor *weight, const belay_tensor *x) {
  const int64_t rows = belay_tensor_dim(weight, -2);
  const int64_t columns = belay_tensor_dim(weight, -1);
  if (belay_tensor_is_tiled(weight) && (rows | columns) % BELAY_TILE_ROWS != 0)
    BELAY_TRY(
        belay_chip_refuse((belay_chip_rule){.strong = BELAY_ON_A2_A3,
                                            .weak = BELAY_ON_310P,
                                            .source = "report sgl-project/sglang#21209"},
                          "%s has shape %s, but in FRACTAL_NZ k and n must be multiples of 16",
                          weight->name, belay_shape_text(&weight->shape).text));
  else if (columns % 16 != 0)
    BELAY_TRY(belay_chip_refuse(documented(BELAY_ON_310P),
                                "%s has shape %s, but n must be a multiple of 16", weight->name,
                                belay_shape_text(&weight->shape).text));
  BELAY_TRY(limit_line(documented(BELAY_ON_A2_A3), weight));
  if (!belay_dtype_in(weight->dtype, BELAY_FLOATS)) return BELAY_OK;
  return limit_type_to(weight, x->dtype, x);
}

belay_status belay_limit_grouped_product(const belay_grouped_product *p) {
  enum { MAX_GROUPS = 1024 };
  const belay_chip_rule rule = documented(ON_CUBES);
  const belay_tensor *x = p->x.items[0];
  if (p->group_list && belay_tensor_dim(p->group_list, 0) > MAX_GROUPS)
    BELAY_TRY(belay_chip_refuse(rule, "groupList has %" PRId64 " groups, but must have at most %d",
                                belay_tensor_dim(p->group_list, 0), MAX_GROUPS));
  for (int64_t g = 0; g < p->weight.count; ++g)
    BELAY_TRY(limit_group_weight(p->weight.items[g], x));
  for (int64_t g = 0; g < p->x.count; ++g) {
    const belay_tensor *member = p->x.items[g];
    if (member->shape.rank < 2) continue;
    BELAY_TRY(limit_line(documented(BELAY_ON_A2_A3), member));
    if (p->group_type == 0 && belay_tensor_is_transposed(member))
      BELAY_TRY(belay_chip_refuse(
          rule, "%s is transposed, but must not be when groups divide its rows", member->name));
  }
  if (p->activation && !p->x_scale.count)
    BELAY_TRY(belay_chip_refuse(rule, "actType is %" PRId64 ", but must be 0 without perTokenScale",
                                p->activation));
  if (p->group_list_type == BELAY_LISTS_PAIRS && x->dtype != ACL_INT8)
    BELAY_TRY(belay_chip_refuse(rule, "groupListType is 2, but must be 0 or 1 unless x is int8"));
  return p->bias.count && belay_dtype_in(x->dtype, BELAY_FLOATS) ? limit_bias(p->bias.items[0], x)
                                                                 : BELAY_OK;
}
