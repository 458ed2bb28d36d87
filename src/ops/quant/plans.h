// The plans of the quantization operators.
#ifndef BELAY_OPS_QUANT_PLANS_H_
#define BELAY_OPS_QUANT_PLANS_H_

#include "ops/norm/plans.h"
#include "ops/quant/quant.h"

// An output of levels, with the arguments that describe it and the outputs that go with it.
typedef struct belay_quant_output {
  const belay_tensor *y;
  int64_t dst_type;        // the type of `y`, or of its levels
  const char *round_mode;  // null for the nearest level
  const belay_tensor *scale, *offset;
} belay_quant_output;

// For an operator that has no argument for the type.
static inline belay_quant_output belay_output_of(const belay_tensor *y, const belay_tensor *scale) {
  return (belay_quant_output){y, y->dtype, NULL, scale, NULL};
}

// For the operators in which "round" names the usual rounding: null for that, and otherwise `name`.
const char *belay_nearest_if_round(const char *name);

// Sets the type and the rounding of `how`.
belay_status belay_aim_at(belay_quant_output out, belay_quantization *how);

// A parameter with one element, or one for each index of the last dimension of `x`.
const belay_tensor *belay_by_column(belay_executor *ex, const belay_tensor *values,
                                    const belay_tensor *x);

// A parameter with a row or an element for each of `groups`, or for one group if they are absent.
// It may also have one element for all. Gives what broadcasts to [groups, length].
const belay_tensor *belay_by_group(belay_executor *ex, const belay_tensor *values,
                                   const belay_tensor *groups, int64_t length);

// A parameter with an element for each row of `x`.
const belay_tensor *belay_by_row(belay_executor *ex, const belay_tensor *values,
                                 const belay_tensor *x);

// ---- Scales of any value

belay_status belay_plan_quantize_rows(belay_executor *ex, const belay_tensor *x,
                                      belay_quantization how, belay_quant_output out);

// `mode` is "pertoken", "perchannel" or "pertensor". With `out.offset` it is asymmetric.
belay_status belay_plan_dynamic_quant(belay_executor *ex, const belay_tensor *x,
                                      const belay_tensor *smooth, const belay_tensor *group_ends,
                                      const char *mode, belay_quant_output out);

typedef struct belay_tile_size {
  int64_t rows, columns;
  double min_scale;  // if it is not 0, no scale is above its reciprocal
} belay_tile_size;

belay_status belay_plan_block_quant(belay_executor *ex, const belay_tensor *x,
                                    const belay_tensor *group_ends, belay_tile_size size,
                                    belay_quant_output out);

// Quantizes `updates`, and writes those of batch b to `out.y` from index indices[b] of `axis` on.
// `indices` may also hold pairs of a batch and an index.
belay_status belay_plan_quant_scatter(belay_executor *ex, const belay_tensor *indices,
                                      const belay_tensor *updates, int64_t axis,
                                      belay_quantization how, belay_quant_output out);

// ---- MX

// Sets the scaling that the argument scaleAlg names.
belay_status belay_mx_scaling(int64_t algorithm, belay_quantization *how);

// Along `axis`. `group_ends` may be absent, and otherwise divides the second-last dimension.
belay_status belay_plan_mx_quant(belay_executor *ex, const belay_tensor *x, int64_t axis,
                                 int64_t block, int64_t algorithm, const belay_tensor *group_ends,
                                 belay_quant_output out);

// Along the last dimension, and again along the one before it.
belay_status belay_plan_dual_axis_mx_quant(belay_executor *ex, const belay_tensor *x,
                                           int64_t algorithm, const belay_tensor *group_ends,
                                           belay_quant_output first, belay_quant_output second);

// In square tiles, whose scales are given both for each row and for each column.
belay_status belay_plan_tile_mx_quant(belay_executor *ex, const belay_tensor *x, int64_t algorithm,
                                      belay_quant_output out, const belay_tensor *column_scale);

// Blocks of `coarse_block` get a float scale, and what that leaves gets MX scales.
belay_status belay_plan_dual_level_mx_quant(belay_executor *ex, const belay_tensor *x,
                                            int64_t coarse_block, int64_t block,
                                            belay_quant_output out,
                                            const belay_tensor *coarse_scale);

// ---- After another step

// `how.factor` and `how.offset` have one element, or as many as gamma.
belay_status belay_plan_rms_norm_quant(belay_executor *ex, belay_norm norm, belay_quantization how,
                                       belay_quant_output out);
belay_status belay_plan_rms_norm_mx_quant(belay_executor *ex, belay_norm norm, int64_t algorithm,
                                          belay_quant_output out);

// Two quantizations of one norm. The second is left out if its `y` is absent.
belay_status belay_plan_rms_norm_quant_twice(belay_executor *ex, belay_norm norm,
                                             const belay_quantization how[2],
                                             const belay_quant_output outs[2]);
belay_status belay_plan_rms_norm_dynamic_quant(belay_executor *ex, belay_norm norm,
                                               const belay_tensor *const smooth[2],
                                               belay_bools mask, const belay_quant_output outs[2]);

// Mode 0 is the plain SwiGLU of the halves, and 1 is `form` of the even and the odd indices.
belay_status belay_swiglu_numbered(int64_t mode, int64_t dim, bool activates_left,
                                   belay_swiglu_form form, belay_swiglu *out_swiglu);

// Sets `how.scaling` by the argument quantMode, which is "static" or "dynamic".
belay_status belay_static_or_dynamic(const char *mode, belay_quantization *how);

// What makes floats of the sums of an integer product. An int32 bias counts before the scales.
belay_dequantization belay_product_scales(const belay_tensor *weight_scale,
                                          const belay_tensor *row_scale, const belay_tensor *bias);

// The tensors of `from` and `how` are the operator's own, in any shape that belay_by_group or
// belay_by_row takes. `inverts` gives the reciprocal of a dynamic scale. A static one is 0.
belay_status belay_plan_swiglu_quant(belay_executor *ex, const belay_tensor *x,
                                     belay_dequantization from, belay_swiglu swiglu,
                                     belay_quantization how, bool inverts, belay_quant_output out);

// The same where `mode` gives the scaling, a static factor divides, and groups are listed by size.
belay_status belay_plan_dequant_swiglu_quant(belay_executor *ex, const belay_tensor *x,
                                             belay_dequantization from, belay_swiglu swiglu,
                                             const char *mode, belay_quantization how,
                                             belay_quant_output out);

// `sizes` may be absent. Otherwise only as many rows as their sum are computed.
belay_status belay_plan_clipped_swiglu(belay_executor *ex, const belay_tensor *x,
                                       const belay_tensor *sizes, belay_swiglu swiglu,
                                       const belay_tensor *out);

// These two use MX if `out.scale` is float8_e8m0, and otherwise one symmetric scale for each index
// of the first dimension.
belay_status belay_plan_kronecker_quant(belay_executor *ex, const belay_tensor *x,
                                        const belay_tensor *left, const belay_tensor *right,
                                        belay_quant_output out);
belay_status belay_plan_rotate_quant(belay_executor *ex, const belay_tensor *x,
                                     const belay_tensor *rotation, int64_t axis, int64_t algorithm,
                                     belay_quant_output out);

#endif  // BELAY_OPS_QUANT_PLANS_H_
