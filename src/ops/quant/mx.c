// The operators whose scales are powers of two.
#include <inttypes.h>

#include "belay/expect.h"
#include "kernels/formulas/quantization.h"
#include "ops/quant/plans.h"

belay_status belay_plan_mx_quant(belay_executor *ex, const belay_tensor *x, int64_t axis,
                                 int64_t block, int64_t algorithm, const belay_tensor *group_ends,
                                 belay_quant_output out) {
  enum { LARGEST_BLOCK = 1024 };
  BELAY_TRY(belay_executor_status(ex));
  if (block < 1 || block > LARGEST_BLOCK || block % BELAY_MX_BLOCK != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "the block size is %" PRId64 ", but must be a multiple of %d up to %d", block,
                      BELAY_MX_BLOCK, LARGEST_BLOCK);
  belay_quantization how = {.groups = {.list = group_ends}, .block = block};
  BELAY_TRY(belay_mx_scaling(algorithm, &how));
  BELAY_TRY(belay_aim_at(out, &how));
  return belay_assign_levels(ex, belay_quantize_mx(ex, x, how, axis), out.y, out.scale, NULL);
}

belay_status belay_plan_dual_axis_mx_quant(belay_executor *ex, const belay_tensor *x,
                                           int64_t algorithm, const belay_tensor *group_ends,
                                           belay_quant_output first, belay_quant_output second) {
  BELAY_TRY(belay_expect_rank(x, 2, BELAY_MAX_RANK));
  BELAY_TRY(belay_plan_mx_quant(ex, x, -2, BELAY_MX_BLOCK, algorithm, group_ends, second));
  return belay_plan_mx_quant(ex, x, -1, BELAY_MX_BLOCK, algorithm, NULL, first);
}

belay_status belay_plan_tile_mx_quant(belay_executor *ex, const belay_tensor *x, int64_t algorithm,
                                      belay_quant_output out, const belay_tensor *column_scale) {
  belay_quantization how = {.block = BELAY_MX_BLOCK};
  BELAY_TRY(belay_mx_scaling(algorithm, &how));
  BELAY_TRY(belay_aim_at(out, &how));
  const belay_levels levels = belay_quantize_tiles(ex, x, how, BELAY_MX_BLOCK);
  BELAY_TRY(belay_assign_levels(ex, levels, out.y, NULL, NULL));
  const belay_tensor *by_row =
      belay_spread_blocks(ex, levels.scale, -2, BELAY_MX_BLOCK, belay_tensor_dim(x, -2));
  const belay_tensor *by_column =
      belay_spread_blocks(ex, levels.scale, -1, BELAY_MX_BLOCK, belay_tensor_dim(x, -1));
  BELAY_TRY(belay_assign(ex, out.scale, belay_pair_scales(ex, by_row, -1)));
  return belay_assign(ex, column_scale, belay_pair_scales(ex, by_column, -2));
}

belay_status belay_plan_dual_level_mx_quant(belay_executor *ex, const belay_tensor *x,
                                            int64_t coarse_block, int64_t block,
                                            belay_quant_output out,
                                            const belay_tensor *coarse_scale) {
  BELAY_TRY(belay_expect_range("level0BlockSize", coarse_block, 1, INT32_MAX));
  const belay_quantization how = {out.y->dtype, BELAY_SCALE_SYMMETRIC, .block = coarse_block};
  const belay_tensor *scale = belay_quantize(ex, x, how).scale;
  BELAY_TRY(belay_assign(ex, coarse_scale, scale));
  const belay_tensor *rest =
      belay_map(ex, &belay_formula_quant_unscale, x->dtype, x,
                belay_spread_blocks(ex, scale, -1, coarse_block, belay_tensor_dim(x, -1)));
  return belay_plan_mx_quant(ex, rest, -1, block, 0, NULL, out);
}
