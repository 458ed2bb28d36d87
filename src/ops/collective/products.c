// A matrix product with a collective before or after it.
#include <inttypes.h>
#include <string.h>

#include "belay/expect.h"
#include "kernels/formulas/arithmetic.h"
#include "ops/collective/plans.h"
#include "ops/matmul/integers.h"
#include "ops/matmul/plans.h"
#include "ops/quant/quant.h"

static belay_status prepare(belay_executor *ex, belay_shared_product *p, int64_t most_rank,
                            belay_group *out_group) {
  if (p->reduce_op && strcmp(p->reduce_op, "sum") != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT, "reduceOp is \"%.40s\", but must be sum",
                      p->reduce_op);
  BELAY_TRY(belay_expect_rank(p->x1, 2, most_rank));
  BELAY_TRY(belay_expect_rank(p->x2, 2, 2));
  if (p->transposes_x2) belay_transpose_factor(ex, &p->x2, &p->column_scale);
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_expect_shape(p->bias, BELAY_SHAPE(belay_tensor_dim(p->x2, 1))));
  const bool is_quantized = !belay_dtype_in(p->x1->dtype, BELAY_FLOATS) || p->quantizes_x1;
  if (!p->weight_scale && !is_quantized) BELAY_TRY(belay_expect_same_dtype(p->x2, p->x1));
  if (is_quantized != (p->column_scale != NULL) || (p->row_scale && !is_quantized))
    return belay_fail(BELAY_INVALID_ARGUMENT, "x1 is %s, but must be %s",
                      belay_dtype_name(p->x1->dtype),
                      is_quantized ? "float16, bfloat16 or float32 without a scale for x2"
                                   : "int8 or a narrow float, since there is a scale");
  return belay_group_named(p->group, out_group);
}

// The rank's own part, in the type of `out`, with one rounding.
static belay_status multiply(belay_executor *ex, const belay_shared_product *p,
                             const belay_tensor *out, const belay_tensor **out_product) {
  BELAY_TRY(belay_executor_status(ex));
  belay_shape shape;
  BELAY_TRY(belay_matmul_shape(p->x1, p->x2, &shape));
  BELAY_TRY(belay_expect_shape(p->x3, &shape));
  const int64_t rows = belay_dims_product(shape.dims, shape.rank - 1);
  const belay_tensor *x = belay_reshape(ex, p->x1, BELAY_SHAPE(rows, belay_tensor_dim(p->x1, -1)));
  const belay_tensor *product = belay_temporary(ex, p->x3 ? ACL_FLOAT : out->dtype,
                                                BELAY_SHAPE(rows, belay_tensor_dim(p->x2, 1)));
  BELAY_TRY(belay_executor_status(ex));
  if (p->column_scale)
    BELAY_TRY(belay_plan_integer_product(ex,
                                         (belay_integer_product){.a = x,
                                                                 .b = p->x2,
                                                                 .row_scale = p->row_scale,
                                                                 .column_scale = p->column_scale,
                                                                 .bias = p->bias,
                                                                 .group_size = p->group_size},
                                         product));
  else if (p->weight_scale)
    BELAY_TRY(belay_plan_quantized_product(
        ex, x,
        (belay_quantized_tensor){p->x2, p->weight_scale, p->weight_offset, p->weight_group_size},
        p->bias, product));
  else
    BELAY_TRY(belay_matmul_into(ex, &(belay_product){x, p->x2, .addend = p->bias}, product));
  product = belay_reshape(ex, product, &shape);
  *out_product = p->x3 ? belay_map(ex, &belay_formula_add, out->dtype, product, p->x3) : product;
  return belay_executor_status(ex);
}

belay_status belay_plan_product_all_reduce(belay_executor *ex, belay_shared_product p,
                                           const belay_tensor *out) {
  belay_group group;
  const belay_tensor *product = NULL;
  BELAY_TRY(prepare(ex, &p, 3, &group));
  BELAY_TRY(multiply(ex, &p, out, &product));
  return belay_assign(ex, out, belay_all_reduce(ex, &group, product));
}

belay_status belay_plan_product_reduce_scatter(belay_executor *ex, belay_shared_product p,
                                               const belay_tensor *out) {
  belay_group group;
  const belay_tensor *product = NULL;
  BELAY_TRY(prepare(ex, &p, 2, &group));
  BELAY_TRY(belay_expect_divisible(&group, p.x1, 0));
  BELAY_TRY(multiply(ex, &p, out, &product));
  return belay_assign(ex, out, belay_reduce_scatter(ex, &group, product));
}

// Clients pass an empty tensor for a copy of x1 that they do not want.
static belay_status multiply_and_keep(belay_executor *ex, const belay_shared_product *p,
                                      const belay_tensor *out, const belay_tensor *kept) {
  BELAY_TRY(belay_executor_status(ex));
  belay_shared_product scaled = *p;
  if (p->quantizes_x1) {
    const belay_levels levels = belay_quantize(
        ex, p->x1,
        (belay_quantization){(aclDataType)p->level_type, .scaling = BELAY_SCALE_SYMMETRIC});
    scaled.x1 = levels.codes;
    scaled.row_scale = levels.scale;
  }
  const belay_tensor *product = NULL;
  BELAY_TRY(multiply(ex, &scaled, out, &product));
  BELAY_TRY(belay_assign(ex, out, product));
  if (!kept || belay_tensor_numel(kept) == 0) return BELAY_OK;
  BELAY_TRY(belay_expect_same_dtype(kept, p->x1));
  return belay_assign(ex, kept, p->x1);
}

belay_status belay_plan_all_gather_product(belay_executor *ex, belay_shared_product p,
                                           const belay_tensor *out, const belay_tensor *gathered) {
  belay_group group;
  BELAY_TRY(prepare(ex, &p, 2, &group));
  const bool has_blocks = p.row_scale && (p.row_scale->dtype == ACL_FLOAT8_E8M0 || p.group_size);
  if (has_blocks) {
    // A block may not hold the rows of two ranks.
    const int64_t block = p.group_size >> 32 & 0xffff;
    BELAY_TRY(belay_expect_rank(p.row_scale, 2, 3));
    if (block > 1 && belay_tensor_dim(p.x1, 0) % block != 0)
      return belay_fail(BELAY_INVALID_ARGUMENT,
                        "x1 has %" PRId64 " rows, but must have whole blocks of %" PRId64,
                        belay_tensor_dim(p.x1, 0), block);
    p.row_scale = belay_all_gather(ex, &group, p.row_scale);
  } else if (p.row_scale && (p.x1->dtype == ACL_INT8 || belay_tensor_numel(p.row_scale) != 1)) {
    const belay_shape *column = BELAY_SHAPE(belay_tensor_dim(p.x1, 0));
    BELAY_TRY(belay_expect_output_shape(p.row_scale, column));
    p.row_scale = belay_all_gather(ex, &group, belay_reshape(ex, p.row_scale, column));
  }
  p.x1 = belay_all_gather(ex, &group, p.x1);
  return multiply_and_keep(ex, &p, out, gathered);
}

static belay_status expect_axes(belay_ints axes, int64_t first, int64_t second) {
  if (axes.count == 0 || (axes.count == 2 && axes.values[0] == first && axes.values[1] == second))
    return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "%s is %s, but must be empty or [%" PRId64 ", %" PRId64 "]", axes.name,
                    belay_dims_text(axes.values, axes.count).text, first, second);
}

// `x`, seen as `outer` by `inner` blocks of `width` elements, with those two swapped, in `shape`.
static const belay_tensor *swap_blocks(belay_executor *ex, const belay_tensor *x, int64_t outer,
                                       int64_t inner, int64_t width, const belay_shape *shape) {
  const belay_tensor *blocks = belay_reshape(ex, x, BELAY_SHAPE(outer, inner, width));
  return belay_reshape(ex, belay_transpose(ex, blocks, 0, 1), shape);
}

belay_status belay_plan_product_all_to_all(belay_executor *ex, belay_shared_product p,
                                           belay_ints axes, const belay_tensor *out) {
  belay_group group;
  const belay_tensor *product = NULL;
  BELAY_TRY(expect_axes(axes, -1, -2));
  BELAY_TRY(prepare(ex, &p, 2, &group));
  BELAY_TRY(belay_expect_divisible(&group, p.x2, 1));
  BELAY_TRY(multiply(ex, &p, out, &product));
  const int64_t rows = belay_tensor_dim(p.x1, 0);
  const int64_t width = belay_tensor_dim(p.x2, 1) / group.rank_count;
  product = swap_blocks(ex, product, rows, group.rank_count, width,
                        BELAY_SHAPE(group.rank_count * rows, width));
  return belay_assign(ex, out, belay_all_to_all(ex, &group, product));
}

belay_status belay_plan_all_to_all_product(belay_executor *ex, belay_shared_product p,
                                           belay_ints axes, const belay_tensor *out,
                                           const belay_tensor *exchanged) {
  belay_group group;
  BELAY_TRY(expect_axes(axes, -2, -1));
  if (p.quantizes_x1 && p.level_type != ACL_INT8 && p.level_type != ACL_FLOAT8_E5M2 &&
      p.level_type != ACL_FLOAT8_E4M3FN)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "x1QuantDtype is %" PRId64 ", but must be int8, float8_e5m2 or float8_e4m3fn",
                      p.level_type);
  BELAY_TRY(prepare(ex, &p, 2, &group));
  BELAY_TRY(belay_expect_divisible(&group, p.x1, 0));
  const int64_t rows = belay_tensor_dim(p.x1, 0) / group.rank_count;
  const int64_t width = belay_tensor_dim(p.x1, 1);
  p.x1 = swap_blocks(ex, belay_all_to_all(ex, &group, p.x1), group.rank_count, rows, width,
                     BELAY_SHAPE(rows, group.rank_count * width));
  return multiply_and_keep(ex, &p, out, exchanged);
}

belay_status belay_expect_quant_mode(const char *name, int64_t mode, const belay_tensor *scale) {
  enum { BY_TENSOR = 1, BY_ROW = 3, MX = 6 };
  if (!scale) return belay_expect_range(name, mode, 0, 0);
  if (scale->dtype == ACL_FLOAT8_E8M0) return belay_expect_range(name, mode, MX, MX);
  return belay_expect_range(name, mode, BY_TENSOR, BY_ROW);
}

belay_status belay_plan_barrier(belay_executor *ex, const char *group, int64_t size) {
  belay_group found;
  BELAY_TRY(belay_group_sized(group, "worldSize", size, &found));
  return belay_barrier(ex, &found);
}
