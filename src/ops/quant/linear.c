// The operators whose scales may have any value.
#include <string.h>

#include "belay/expect.h"
#include "ops/index/plans.h"
#include "ops/quant/plans.h"
#include "ops/shape/shape.h"

belay_status belay_plan_quantize_rows(belay_executor *ex, const belay_tensor *x,
                                      belay_quantization how, belay_quant_output out) {
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_aim_at(out, &how));
  return belay_assign_levels(ex, belay_quantize(ex, belay_at_least_1d(ex, x), how), out.y,
                             out.scale, out.offset);
}

belay_status belay_plan_dynamic_quant(belay_executor *ex, const belay_tensor *x,
                                      const belay_tensor *smooth, const belay_tensor *group_ends,
                                      const char *mode, belay_quant_output out) {
  const bool by_channel = strcmp(mode, "perchannel") == 0;
  const bool by_tensor = strcmp(mode, "pertensor") == 0;
  if (!by_channel && !by_tensor && strcmp(mode, "pertoken") != 0)
    return belay_fail(
        BELAY_INVALID_ARGUMENT,
        "quantMode is \"%.32s\", but must be \"pertoken\", \"perchannel\" or \"pertensor\"", mode);
  if (group_ends && (by_channel || by_tensor))
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s is given, but must be null if quantMode is \"%s\"", group_ends->name,
                      mode);
  BELAY_TRY(belay_expect_rank(x, 2, BELAY_MAX_RANK));
  const belay_tensor *rows = by_channel ? belay_transpose(ex, x, -1, -2) : x;
  BELAY_TRY(belay_executor_status(ex));
  const int64_t length = belay_tensor_dim(rows, -1);
  if (group_ends)
    BELAY_TRY(belay_expect_shape(smooth, BELAY_SHAPE(belay_tensor_numel(group_ends), length)));
  else
    BELAY_TRY(belay_expect_shape(smooth, BELAY_SHAPE(length)));
  belay_quantization how = {.scaling = out.offset ? BELAY_SCALE_ASYMMETRIC : BELAY_SCALE_SYMMETRIC,
                            .factor = smooth,
                            .groups = {group_ends, .covers = true}};
  BELAY_TRY(belay_aim_at(out, &how));
  if (by_tensor) {
    if (smooth) how.factor = belay_flatten(ex, belay_broadcast(ex, smooth, &x->shape));
    rows = belay_flatten(ex, x);
  }
  belay_levels levels = belay_quantize(ex, rows, how);
  levels.codes = by_channel ? belay_transpose(ex, levels.codes, -1, -2)
                            : belay_reshape(ex, levels.codes, &x->shape);
  return belay_assign_levels(ex, levels, out.y, out.scale, out.offset);
}

belay_status belay_plan_block_quant(belay_executor *ex, const belay_tensor *x,
                                    const belay_tensor *group_ends, belay_tile_size size,
                                    belay_quant_output out) {
  BELAY_TRY(belay_expect_range("rowBlockSize", size.rows, 1, INT32_MAX));
  BELAY_TRY(belay_expect_range("colBlockSize", size.columns, 1, INT32_MAX));
  if (!(size.min_scale >= 0))
    return belay_fail(BELAY_INVALID_ARGUMENT, "minScale is %g, but must be at least 0",
                      size.min_scale);
  belay_quantization how = {.scaling = BELAY_SCALE_SYMMETRIC,
                            .groups = {group_ends, .covers = true},
                            .block = size.columns,
                            .highest_scale = size.min_scale > 0 ? (float)(1 / size.min_scale) : 0};
  BELAY_TRY(belay_aim_at(out, &how));
  return belay_assign_levels(ex, belay_quantize_tiles(ex, x, how, size.rows), out.y, out.scale,
                             NULL);
}

belay_status belay_plan_quant_scatter(belay_executor *ex, const belay_tensor *indices,
                                      const belay_tensor *updates, int64_t axis,
                                      belay_quantization how, belay_quant_output out) {
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_expect_rank(updates, 3, BELAY_MAX_RANK));
  BELAY_TRY(belay_wrap_dim("axis", updates, &axis));
  BELAY_TRY(belay_expect_range("axis", axis, 1, updates->shape.rank - 2));
  BELAY_TRY(belay_aim_at(out, &how));
  belay_tensor *codes = (belay_tensor *)belay_quantize(ex, updates, how).codes;
  if (!codes) return belay_executor_status(ex);
  codes->name = updates->name;
  return belay_plan_scatter_runs(ex, out.y, indices, codes, axis);
}
