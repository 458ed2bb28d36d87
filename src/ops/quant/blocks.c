// Scales for tiles and for MX blocks. Each is a rearrangement after which the blocks lie along
// rows.
#include "base/arith.h"
#include "belay/expect.h"
#include "kernels/formulas/arithmetic.h"
#include "ops/index/index.h"
#include "ops/quant/quant.h"
#include "ops/shape/shape.h"

// The largest rank, less the dimensions that the rearrangements add.
enum { MAX_RANK = BELAY_MAX_RANK - 2 };

static belay_levels no_levels(belay_executor *ex, belay_status status) {
  belay_executor_fail(ex, status);
  return (belay_levels){0};
}

static belay_levels checked(belay_executor *ex, belay_levels levels) {
  return belay_executor_status(ex) == BELAY_OK ? levels : (belay_levels){0};
}

// `x` with zeros after dimension `dim`, up to `size`.
static const belay_tensor *padded(belay_executor *ex, const belay_tensor *x, int64_t dim,
                                  int64_t size) {
  if (!x || x->shape.dims[dim] == size) return x;
  int64_t pads[2 * BELAY_MAX_RANK] = {0};
  const int64_t count = 2 * (x->shape.rank - dim);
  pads[count - 1] = size - x->shape.dims[dim];
  return belay_constant_pad(ex, x, (belay_ints){pads, count, "padding"}, belay_integer(ex, 0));
}

// Dimension `dim` as two, of which the second has the size `inner`.
static const belay_tensor *split(belay_executor *ex, const belay_tensor *x, int64_t dim,
                                 int64_t inner) {
  if (!x) return NULL;
  const int64_t outer = belay_ceil_div(x->shape.dims[dim], inner);
  belay_shape shape = {.rank = x->shape.rank + 1};
  for (int64_t d = 0; d < shape.rank; ++d)
    shape.dims[d] = d == dim ? outer : d == dim + 1 ? inner : x->shape.dims[d - (d > dim)];
  return belay_reshape(ex, padded(ex, x, dim, outer * inner), &shape);
}

// Dimensions `dim` and the next as one.
static const belay_tensor *merged(belay_executor *ex, const belay_tensor *x, int64_t dim) {
  if (!x) return NULL;
  belay_shape shape = {.rank = x->shape.rank - 1};
  for (int64_t d = 0; d < shape.rank; ++d) shape.dims[d] = x->shape.dims[d + (d > dim)];
  shape.dims[dim] = belay_dims_product(x->shape.dims + dim, 2);
  return belay_reshape(ex, x, &shape);
}

static const belay_tensor *first_of(belay_executor *ex, const belay_tensor *x, int64_t dim,
                                    int64_t count) {
  return belay_slice(ex, x, dim, 0, count, 1);
}

// Moves each group of the second-last dimension to a band of its own. `*out_places` leads back.
static const belay_tensor *in_bands(belay_executor *ex, const belay_tensor *x,
                                    belay_row_groups groups, int64_t band,
                                    const belay_tensor **out_places) {
  const int64_t dim = x->shape.rank - 2;
  const int64_t rows = x->shape.dims[dim];
  const int64_t count = belay_tensor_numel(groups.list);
  belay_status status = belay_expect_rank(groups.list, 1, 1);
  if (status == BELAY_OK) status = belay_expect_range("the number of groups", count, 1, INT32_MAX);
  if (status == BELAY_OK) status = belay_expect_range("a group's block of rows", band, 1, 1 << 16);
  if (status != BELAY_OK) return belay_executor_fail(ex, status);
  belay_shape shape = x->shape;
  shape.dims[dim] = (rows / band + count) * band;
  if (belay_tensor_numel(x) == 0) {
    *out_places = belay_broadcast(ex, belay_integer(ex, 0), BELAY_SHAPE(rows));
    return belay_broadcast(ex, belay_real(ex, 0), &shape);
  }
  const belay_row_groups_params params = {groups.lists_sizes, groups.covers, band};
  const belay_tensor *sources = belay_temporary(ex, ACL_INT64, BELAY_SHAPE(shape.dims[dim]));
  *out_places = belay_temporary(ex, ACL_INT64, BELAY_SHAPE(rows));
  belay_record(ex, &belay_kernel_band_rows, .inputs = BELAY_TENSORS(groups.list),
               .outputs = BELAY_TENSORS(*out_places, sources), BELAY_PARAMS(params));
  return belay_index_select(ex, padded(ex, x, dim, rows + 1), dim, sources);
}

static belay_levels out_of_bands(belay_executor *ex, belay_levels levels,
                                 const belay_tensor *places) {
  if (places && levels.codes) levels.codes = belay_index_select(ex, levels.codes, -2, places);
  return checked(ex, levels);
}

belay_levels belay_quantize_tiles(belay_executor *ex, const belay_tensor *x, belay_quantization how,
                                  int64_t rows) {
  belay_status status = belay_executor_status(ex);
  if (status == BELAY_OK) status = belay_expect_rank(x, 2, MAX_RANK);
  if (status != BELAY_OK) return no_levels(ex, status);
  const belay_tensor *places = NULL;
  rows = belay_min(rows - 1, belay_tensor_dim(x, -2)) + 1;  // any taller tile groups the rows alike
  if (how.groups.list) x = in_bands(ex, x, how.groups, rows, &places);
  if (!x) return (belay_levels){0};
  how.groups.list = NULL;
  if (rows == 1) return out_of_bands(ex, belay_quantize(ex, x, how), places);

  const int64_t dim = x->shape.rank - 2;
  const int64_t height = belay_max(belay_min(rows, x->shape.dims[dim]), 1);
  const int64_t width = belay_max(belay_min(how.block, x->shape.dims[dim + 1]), 1);
  const belay_tensor *tiles = split(ex, split(ex, x, dim + 1, width), dim, height);
  how.block = 0;
  belay_levels levels =
      belay_quantize(ex, merged(ex, belay_transpose(ex, tiles, -2, -3), dim + 2), how);
  tiles = belay_transpose(ex, split(ex, levels.codes, dim + 2, width), -2, -3);
  const belay_tensor *whole = merged(ex, merged(ex, tiles, dim + 2), dim);
  levels.codes =
      first_of(ex, first_of(ex, whole, dim, x->shape.dims[dim]), -1, x->shape.dims[dim + 1]);
  return out_of_bands(ex, levels, places);
}

const belay_tensor *belay_pair_scales(belay_executor *ex, const belay_tensor *scale, int64_t axis) {
  if (belay_executor_status(ex) != BELAY_OK) return NULL;
  belay_status status = belay_expect_rank(scale, 1, MAX_RANK);
  if (status == BELAY_OK) status = belay_wrap_dim("axis", scale, &axis);
  if (status != BELAY_OK) return belay_executor_fail(ex, status);
  return belay_cast(ex, belay_move_dim(ex, split(ex, scale, axis, 2), axis + 1, -1),
                    ACL_FLOAT8_E8M0);
}

belay_levels belay_quantize_mx(belay_executor *ex, const belay_tensor *x, belay_quantization how,
                               int64_t axis) {
  belay_status status = belay_executor_status(ex);
  if (status == BELAY_OK) status = belay_expect_rank(x, 1, MAX_RANK);
  if (status == BELAY_OK) status = belay_wrap_dim("axis", x, &axis);
  if (status != BELAY_OK) return no_levels(ex, status);
  if (how.block == 0) how.block = BELAY_MX_BLOCK;
  const belay_tensor *places = NULL;
  if (how.groups.list && axis == x->shape.rank - 2) {
    x = in_bands(ex, x, how.groups, 2 * how.block, &places);
    how.groups.list = NULL;
  }
  const belay_tensor *moved = belay_move_dim(ex, x, axis, -1);
  belay_levels levels = belay_quantize(ex, moved, how);
  levels.codes = belay_move_dim(ex, levels.codes, -1, axis);
  levels.scale = belay_pair_scales(ex, belay_move_dim(ex, levels.scale, -1, axis), axis);
  return out_of_bands(ex, levels, places);
}

const belay_tensor *belay_spread_blocks(belay_executor *ex, const belay_tensor *scale, int64_t dim,
                                        int64_t block, int64_t length) {
  if (belay_executor_status(ex) != BELAY_OK) return NULL;
  const belay_status status = belay_wrap_dim("dim", scale, &dim);
  if (status != BELAY_OK) return belay_executor_fail(ex, status);
  scale = belay_unsqueeze(ex, scale, dim + 1);
  if (!scale) return NULL;
  belay_shape shape = scale->shape;
  shape.dims[dim + 1] = belay_min(block, length);
  return first_of(ex, merged(ex, belay_broadcast(ex, scale, &shape), dim), dim, length);
}

const belay_tensor *belay_dequantize_mx(belay_executor *ex, const belay_tensor *x,
                                        const belay_tensor *paired_scale, int64_t axis) {
  belay_status status = belay_executor_status(ex);
  if (status == BELAY_OK) status = belay_expect_rank(x, 1, MAX_RANK);
  if (status == BELAY_OK) status = belay_wrap_dim("axis", x, &axis);
  if (status != BELAY_OK) return belay_executor_fail(ex, status);
  belay_shape shape = x->shape;
  shape.dims[axis] = belay_ceil_div(shape.dims[axis], 2 * (int64_t)BELAY_MX_BLOCK);
  shape.dims[shape.rank++] = 2;
  status = belay_expect_shape(paired_scale, &shape);
  if (status != BELAY_OK) return belay_executor_fail(ex, status);
  const belay_tensor *pairs = belay_move_dim(ex, paired_scale, -1, axis + 1);
  const belay_tensor *scale = merged(ex, belay_cast(ex, pairs, ACL_FLOAT), axis);
  return belay_map(ex, &belay_formula_mul, ACL_FLOAT, belay_cast(ex, x, ACL_FLOAT),
                   belay_spread_blocks(ex, scale, axis, BELAY_MX_BLOCK, x->shape.dims[axis]));
}
