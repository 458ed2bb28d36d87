#include "ops/matmul/factors.h"

#include <inttypes.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "executor/format.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/matmul/scales.h"
#include "ops/quant/quant.h"

static const belay_tensor *named_as(const belay_tensor *made, const belay_tensor *model) {
  if (made && made != model) ((belay_tensor *)made)->name = model->name;
  return made;
}

// ---- Packed integers

int64_t belay_factor_depth(const belay_tensor *x) {
  return belay_tensor_dim(x, -1) * (x->dtype == ACL_INT32 ? BELAY_INT4_PER_WORD : 1);
}

static int64_t packed_dim(const belay_tensor *weight, int64_t depth) {
  return weight->shape.rank - (belay_tensor_dim(weight, -2) == depth ? 1 : 2);
}

belay_shape belay_weight_shape(const belay_tensor *weight, int64_t depth) {
  belay_shape shape = weight->shape;
  if (weight->dtype == ACL_INT32) shape.dims[packed_dim(weight, depth)] *= BELAY_INT4_PER_WORD;
  return shape;
}

const belay_tensor *belay_unpack_factor(belay_executor *ex, const belay_tensor *x, int64_t dim) {
  x = belay_untile(ex, x);
  if (!x || !belay_dtype_in(x->dtype, BELAY_INT4S)) return x;
  if (x->dtype == ACL_INT4) return named_as(belay_cast(ex, x, ACL_INT8), x);
  return belay_transpose(ex, belay_unpack_int4(ex, belay_transpose(ex, x, dim, -1)), dim, -1);
}

const belay_tensor *belay_unpack_weight(belay_executor *ex, const belay_tensor *weight,
                                        int64_t depth) {
  return weight ? belay_unpack_factor(ex, weight, packed_dim(weight, depth)) : NULL;
}

const belay_tensor *belay_quantized_factor(belay_executor *ex, const belay_tensor *weight,
                                           int64_t depth, belay_quantized_params *params) {
  if (belay_executor_status(ex)) return NULL;
  const int64_t dim = packed_dim(weight, depth);
  params->packs_rows = dim == weight->shape.rank - 2;
  if (weight->dtype == ACL_INT32) {
    if (weight->shape.dims[dim] > 1 && weight->strides[dim] != 1)
      return belay_executor_fail(
          ex, belay_fail(BELAY_INVALID_ARGUMENT,
                         "%s packs int4 along dimension %" PRId64 ", whose stride is %" PRId64
                         " but must be 1",
                         belay_tensor_name(weight), dim, weight->strides[dim]));
    // Only a weight one word across can have its words across its runs.
    if (belay_tensor_is_transposed(weight) != params->packs_rows) weight = belay_untile(ex, weight);
  }
  return belay_right_factor(ex, weight, &params->cut);
}

// ---- The 64-bit form

static bool is_encoded(const belay_tensor *scale) {
  return scale && (scale->dtype == ACL_INT64 || scale->dtype == ACL_UINT64);
}

static const belay_tensor *decode(belay_executor *ex, const belay_tensor *words,
                                  bool gives_offsets) {
  const belay_tensor *values = belay_temporary(ex, ACL_FLOAT, &words->shape);
  return belay_record(ex, &belay_kernel_decode_scales, .inputs = BELAY_TENSORS(words),
                      .outputs = BELAY_TENSORS(values), BELAY_PARAMS(gives_offsets))
             ? NULL
             : named_as(values, words);
}

const belay_tensor *belay_decode_scales(belay_executor *ex, const belay_tensor *scales) {
  if (!scales || belay_dtype_in(scales->dtype, BELAY_GEMM_TYPES)) return scales;
  return is_encoded(scales) ? decode(ex, scales, false)
                            : named_as(belay_cast(ex, scales, ACL_FLOAT), scales);
}

belay_status belay_plan_encode_scales(belay_executor *ex, const belay_tensor *scale,
                                      const belay_tensor *offset, int64_t round_mode,
                                      const belay_tensor *out) {
  BELAY_TRY(belay_expect_range("roundMode", round_mode, 0, 1));
  offset = belay_unless_empty(offset);
  belay_shape shape = scale->shape;
  if (offset) BELAY_TRY(belay_result_shape(BELAY_TENSORS(scale, offset), &shape));
  BELAY_TRY(belay_expect_shape(out, &shape));
  const bool rounds = round_mode;
  return belay_record(ex, &belay_kernel_encode_scales,
                      .inputs = BELAY_TENSORS(belay_broadcast(ex, scale, &shape),
                                              offset ? belay_broadcast(ex, offset, &shape) : NULL),
                      .outputs = BELAY_TENSORS(out), BELAY_PARAMS(rounds));
}

const belay_tensor *belay_output_offset(belay_executor *ex, const belay_tensor *scale,
                                        const belay_tensor *offset) {
  if (offset) return belay_map(ex, &belay_formula_round, ACL_FLOAT, offset);
  return is_encoded(scale) ? decode(ex, scale, true) : NULL;
}

const belay_tensor *belay_round_to_int8(belay_executor *ex, const belay_tensor *x,
                                        const belay_tensor *offset) {
  x = belay_map(ex, &belay_formula_round, ACL_FLOAT, x);
  if (offset) x = belay_map(ex, &belay_formula_add, ACL_FLOAT, x, offset);
  return belay_cast(ex,
                    belay_map(ex, &belay_formula_clamp, ACL_FLOAT, x, belay_real(ex, INT8_MIN),
                              belay_real(ex, INT8_MAX)),
                    ACL_INT8);
}

// ---- Blocks

void belay_transpose_factor(belay_executor *ex, const belay_tensor **x,
                            const belay_tensor **scale) {
  *x = belay_transpose(ex, *x, -1, -2);
  if (!*scale || (*scale)->shape.rank < 2) return;
  const int64_t pairs = (*scale)->dtype == ACL_FLOAT8_E8M0 && (*scale)->shape.rank > 2;
  *scale = belay_transpose(ex, *scale, -1 - pairs, -2 - pairs);
}

// Joins the last dimension, of pairs, to the depth, and drops a last scale that is for nothing.
static const belay_tensor *join_pairs(belay_executor *ex, const belay_tensor *scale,
                                      const belay_shape *shape, belay_side side) {
  const int64_t depth_dim = side == BELAY_LEFT ? -1 : -2;
  if (scale->shape.rank > (side == BELAY_RIGHT_BY_GROUPS ? 3 : 2)) {
    const belay_tensor *pairs = side == BELAY_LEFT ? scale : belay_transpose(ex, scale, -1, -2);
    belay_shape joined = scale->shape;
    --joined.rank;
    joined.dims[joined.rank + depth_dim] *= belay_tensor_dim(scale, -1);
    scale = belay_reshape(ex, pairs, &joined);
  }
  const int64_t count = belay_ceil_div(shape->dims[shape->rank + depth_dim], BELAY_MX_BLOCK);
  const bool has_spare = scale && count % 2 && belay_tensor_dim(scale, depth_dim) == count + 1;
  return has_spare ? belay_slice(ex, scale, depth_dim, 0, count, 1) : scale;
}

static belay_status find_block(const belay_tensor *scale, const belay_shape *shape, int64_t dim,
                               int64_t *block) {
  const int64_t size = shape->dims[shape->rank + dim];
  const int64_t count = belay_tensor_dim(scale, dim);
  if (count == 1 || size == 0) *block = belay_max(size, 1);
  if (count == size) *block = 1;
  if (*block == 0 && count > 0 && size % count == 0) *block = size / count;
  if (*block > 0 && (count == 1 || count == belay_ceil_div(size, *block))) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "%s has %" PRId64 " scales along the %" PRId64
                    " %s of its factor, but must have one for each block of them",
                    belay_tensor_name(scale), count, size, dim == -1 ? "columns" : "rows");
}

belay_status belay_read_scales(belay_executor *ex, const belay_tensor *scale,
                               const belay_shape *shape, belay_side side, belay_blocks *blocks) {
  if (!scale) return BELAY_OK;
  const bool is_stacked = side == BELAY_RIGHT_BY_GROUPS;
  const int64_t lines = shape->dims[shape->rank - (side == BELAY_LEFT ? 2 : 1)];
  BELAY_TRY(belay_expect_rank(scale, is_stacked, BELAY_MAX_RANK - 2));
  if (scale->dtype == ACL_FLOAT8_E8M0 && scale->shape.rank >= 2 + is_stacked) {
    if (scale->shape.rank > 2 + is_stacked)
      BELAY_TRY(
          belay_expect_range("the last dimension of MX scales", belay_tensor_dim(scale, -1), 2, 2));
    scale = join_pairs(ex, scale, shape, side);
    blocks->rows = side == BELAY_LEFT ? 1 : BELAY_MX_BLOCK;
    blocks->columns = side == BELAY_LEFT ? BELAY_MX_BLOCK : 1;
  } else if (scale->shape.rank < 2 + is_stacked) {
    const int64_t groups = is_stacked ? shape->dims[0] : 1;
    if (is_stacked && belay_tensor_numel(scale) == 1)
      scale = belay_broadcast(ex, belay_reshape(ex, scale, BELAY_RANK_0), BELAY_SHAPE(groups));
    BELAY_TRY(belay_executor_status(ex));
    const int64_t count = belay_tensor_numel(scale) == groups ? 1 : lines;
    if (count != 1 || belay_tensor_numel(scale) != groups)
      BELAY_TRY(
          belay_expect_shape(scale, is_stacked ? BELAY_SHAPE(groups, lines) : BELAY_SHAPE(lines)));
    scale = belay_reshape(ex, scale,
                          is_stacked           ? BELAY_SHAPE(groups, 1, count)
                          : side == BELAY_LEFT ? BELAY_SHAPE(count, 1)
                                               : BELAY_SHAPE(1, count));
  }
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(find_block(scale, shape, -2, &blocks->rows));
  BELAY_TRY(find_block(scale, shape, -1, &blocks->columns));
  if (is_stacked)
    BELAY_TRY(belay_expect_shape(scale, BELAY_SHAPE(shape->dims[0], belay_tensor_dim(scale, -2),
                                                    belay_tensor_dim(scale, -1))));
  blocks->values = belay_decode_scales(ex, scale);
  if (side == BELAY_LEFT) blocks->values = belay_broadcast_batch(ex, blocks->values, shape);
  return belay_executor_status(ex);
}

// Repeats each element along `dim` for its block, up to `size`.
static const belay_tensor *repeat(belay_executor *ex, const belay_tensor *x, int64_t dim,
                                  int64_t block, int64_t size) {
  if (!x || block == 1 || belay_tensor_dim(x, dim) == 1) return x;
  return belay_spread_blocks(ex, x, dim, block, size);
}

static const belay_tensor *apply(belay_executor *ex, const belay_formula *formula,
                                 const belay_tensor *x, const belay_blocks *blocks) {
  if (!x || !blocks || !blocks->values) return x;
  const belay_tensor *each =
      repeat(ex, blocks->values, -1, blocks->columns, belay_tensor_dim(x, -1));
  each = repeat(ex, each, -2, blocks->rows, belay_tensor_dim(x, -2));
  return named_as(belay_map(ex, formula, ACL_FLOAT, x, each), x);
}

const belay_tensor *belay_dequantize_blocks(belay_executor *ex, const belay_tensor *x,
                                            const belay_blocks *scale, const belay_blocks *offset) {
  if (!x || (!scale->values && belay_dtype_in(x->dtype, BELAY_GEMM_TYPES))) return x;
  x = named_as(belay_cast(ex, belay_untile(ex, x), ACL_FLOAT), x);
  return apply(ex, &belay_formula_mul, apply(ex, &belay_formula_add, x, offset), scale);
}
