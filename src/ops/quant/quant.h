// Quantizing and dequantizing, for any operator's plan to compose with. The rules are those of
// belay/compose.h. Values are computed in float32, and levels saturate.
//
// belay_cast and belay_copy convert to and from every type of level, without scaling. Views
// work on the packed types too.
#ifndef BELAY_OPS_QUANT_QUANT_H_
#define BELAY_OPS_QUANT_QUANT_H_

#include "belay/compose.h"
#include "kernels/quant/kernels.h"

#define BELAY_LEVEL_TYPES                                                          \
  ((BELAY_NARROW_FLOATS & ~BELAY_DTYPE(ACL_FLOAT8_E8M0)) | BELAY_DTYPE(ACL_INT8) | \
   BELAY_DTYPE(ACL_INT4))
#define BELAY_MX_BLOCK 32

// Runs of rows, where a row is an index of all dimensions but the last. The list is checked when
// the task runs. Rows after the last group give zeros.
typedef struct belay_row_groups {
  const belay_tensor *list;  // int32 or int64. Absent for no groups
  bool lists_sizes;          // and not the ends
  bool covers;               // rows after the last group are a fault
} belay_row_groups;

// Members left zero ask for nothing. So {ACL_INT8, BELAY_SCALE_SYMMETRIC} is the usual dynamic
// quantization by token, and {ACL_INT8, .factor = s, .offset = o} a static one.
typedef struct belay_quantization {
  aclDataType dtype;  // one of BELAY_LEVEL_TYPES
  belay_scaling scaling;
  belay_rounding rounding;

  // What is quantized is x * factor + offset, or x / factor + offset. Each broadcasts to `x`, or
  // with groups to [groups, the last dimension].
  const belay_tensor *factor, *offset;
  bool divides;
  belay_row_groups groups;

  int64_t block;        // of the last dimension, to share a scale. 0 for all of it
  float highest_scale;  // a bound on a symmetric scale
} belay_quantization;

// A block of zeros has the scale 0 and the levels 0. One with a NaN has the scale NaN.
typedef struct belay_levels {
  aclDataType dtype;
  // In the shape of x. Their type is `dtype`; or if that is packed, int8 with a code in each byte.
  const belay_tensor *codes;
  // float32, if there is a scaling. They lack the last dimension, or with a `block` have one index
  // of it for each.
  const belay_tensor *scale, *offset;
} belay_levels;

// Along the last dimension. Every member of the result is null after a failure.
belay_levels belay_quantize(belay_executor *ex, const belay_tensor *x, belay_quantization how);

// With a scale for each tile of `rows` by `how.block` elements of the last two dimensions.
// `how.groups` divides the second-last one, and no tile holds rows of two groups: group g, whose
// first row is r, has the scales from r / rows + g on, and the scales between groups are 0.
belay_levels belay_quantize_tiles(belay_executor *ex, const belay_tensor *x, belay_quantization how,
                                  int64_t rows);

// MX along `axis`. `how.scaling` is BELAY_SCALE_MX or BELAY_SCALE_MX_UP, and `how.block` is 32 if
// it is left 0. The scale is laid out by belay_pair_scales. Along the second-last dimension,
// `how.groups` gives each group pairs of its own, as belay_quantize_tiles gives it tiles.
belay_levels belay_quantize_mx(belay_executor *ex, const belay_tensor *x, belay_quantization how,
                               int64_t axis);

// MX scales as operators pass them, in float8_e8m0: `axis` counts pairs of blocks, and a new last
// dimension of 2 holds each pair. An odd block's partner has the code 0.
const belay_tensor *belay_pair_scales(belay_executor *ex, const belay_tensor *scale, int64_t axis);

// Stores the levels in `out`, which has their type. int4 may also fill an int32 or int8 `out`,
// whose last dimension is then an eighth or a half as long. The other two outputs may be absent.
belay_status belay_assign_levels(belay_executor *ex, belay_levels levels, const belay_tensor *out,
                                 const belay_tensor *out_scale, const belay_tensor *out_offset);

// The type of the levels in an argument: int4 for int32, and otherwise its own.
static inline aclDataType belay_level_dtype(const belay_tensor *x) {
  return x->dtype == ACL_INT32 ? ACL_INT4 : x->dtype;
}

// `words` is int32 or int8, and full of int4. Gives those as int8, along the last dimension.
const belay_tensor *belay_unpack_int4(belay_executor *ex, const belay_tensor *words);

// Repeats each index of dimension `dim` of `scale` `block` times, up to `length` in all.
const belay_tensor *belay_spread_blocks(belay_executor *ex, const belay_tensor *scale, int64_t dim,
                                        int64_t block, int64_t length);

// (x + before) * scale * row_scale + after, all broadcast, in float32. `x` may have any type, and
// the others may be absent.
typedef struct belay_dequantization {
  const belay_tensor *before, *scale, *row_scale, *after;
} belay_dequantization;

const belay_tensor *belay_dequantize(belay_executor *ex, const belay_tensor *x,
                                     belay_dequantization how);

// `x` times its MX scales for blocks of 32 along `axis`, in float32.
const belay_tensor *belay_dequantize_mx(belay_executor *ex, const belay_tensor *x,
                                        const belay_tensor *paired_scale, int64_t axis);

// The rounding that the argument roundMode names for levels of `dtype`: "rint", "round", "floor",
// "ceil" or "trunc", and for hifloat8 "round" or "hybrid".
belay_status belay_rounding_named(const char *name, aclDataType dtype,
                                  belay_rounding *out_rounding);

// ---- With the step before, in one kernel

// x + residual, normalized over its last dimension. All but `x` may be absent.
typedef struct belay_rms_source {
  const belay_tensor *x, *residual;
  const belay_tensor *gamma, *beta;  // broadcast to x
  double epsilon;
  const belay_tensor *out_sum, *out_rstd;  // any shapes with the right number of elements
} belay_rms_source;

belay_levels belay_quantize_rms_norm(belay_executor *ex, belay_rms_source source,
                                     belay_quantization how);

// How SwiGLU divides its input.
typedef struct belay_swiglu {
  int64_t dim;
  bool gate_is_first;
  bool interleaves;  // the parts are the even and the odd indices, and not the halves
  belay_swiglu_form form;
} belay_swiglu;

#define BELAY_PLAIN_SWIGLU ((belay_swiglu_form){__builtin_inff(), 1, -0.0F})

// In float32.
const belay_tensor *belay_apply_swiglu(belay_executor *ex, const belay_tensor *x,
                                       belay_swiglu swiglu);

// The SwiGLU of belay_dequantize(x, from). `from.before` is int32 and `from.after` is not, and only
// one of them is present. With groups, `dim` is the last, and they and `from.scale` broadcast to
// [groups, that dimension].
belay_levels belay_quantize_swiglu(belay_executor *ex, const belay_tensor *x,
                                   belay_dequantization from, belay_swiglu swiglu,
                                   belay_quantization how);

#endif  // BELAY_OPS_QUANT_QUANT_H_
