// Quantization along the rows of a matrix, with the step before it done while a row is in the
// cache.
#ifndef BELAY_KERNELS_QUANT_KERNELS_H_
#define BELAY_KERNELS_QUANT_KERNELS_H_

#include "kernels/convert_narrow.h"

// How a block of values v gets its scale. `top` is the largest level, and `bottom` the least.
typedef enum belay_scaling {
  BELAY_SCALE_NONE,        // the levels are v itself
  BELAY_SCALE_SYMMETRIC,   // scale = max |v| / top, and the levels are v / scale
  BELAY_SCALE_ASYMMETRIC,  // scale = (max v - min v) / (top - bottom), and the levels are
                           // v / scale + offset, where offset = top - max v / scale
  BELAY_SCALE_MX,          // scale = 2^(floor(log2(max |v|)) - floor(log2(top)))
  BELAY_SCALE_MX_UP,       // scale = 2^ceil(log2(max |v| / top))
} belay_scaling;

// swish(min(gate, limit), alpha) * (clamp(value, -limit, limit) + bias)
typedef struct belay_swiglu_form {
  float limit, alpha, bias;
} belay_swiglu_form;

typedef enum belay_quantize_source {
  BELAY_FROM_VALUES,
  BELAY_FROM_RMS_NORM,
  BELAY_FROM_SWIGLU,
} belay_quantize_source;

typedef struct belay_quantize_params {
  belay_encoding encoding;
  belay_scaling scaling;
  belay_quantize_source source;
  int32_t divides;  // by FACTOR
  int64_t block;    // the elements of a row that share a scale
  float highest_scale;
  float epsilon;
  belay_swiglu_form swiglu;
} belay_quantize_params;

// The inputs of belay_kernel_quantize. All but X may be absent. GROUPS is int64 [rows], and the
// others are [rows, length] with any strides. With GROUPS, the tables (FACTOR, OFFSET, and each
// half's SCALE and BIAS) have a row for each group, and a row of the group -1 becomes zeros.
enum {
  BELAY_QUANTIZE_X,
  // For SwiGLU, X is the gate. Each half is (x + an integer BIAS) * SCALE * ROW_SCALE + a float
  // one.
  BELAY_QUANTIZE_SCALE,
  BELAY_QUANTIZE_BIAS,
  BELAY_QUANTIZE_ROW_SCALE,
  BELAY_QUANTIZE_HALF,                         // operands in a half
  BELAY_QUANTIZE_VALUE = BELAY_QUANTIZE_HALF,  // the other half
  BELAY_QUANTIZE_RESIDUAL = 2 * BELAY_QUANTIZE_HALF,
  BELAY_QUANTIZE_GAMMA,
  BELAY_QUANTIZE_BETA,
  BELAY_QUANTIZE_FACTOR,  // v = source * FACTOR + OFFSET
  BELAY_QUANTIZE_OFFSET,
  BELAY_QUANTIZE_GROUPS,
  BELAY_QUANTIZE_INPUTS
};

// -> codes [rows, length], scale? and offset? [rows, blocks], sum? [rows, length], rstd? [rows]
extern const belay_kernel belay_kernel_quantize;

typedef struct belay_row_groups_params {
  int32_t lists_sizes;  // and not the ends
  int32_t covers;       // the groups must hold every row
  int64_t band;
} belay_row_groups_params;

// list -> groups [rows]: the group of each row, or -1.
extern const belay_kernel belay_kernel_row_groups;

// list -> places [rows], sources [(rows / band + groups) * band]. Group g, whose first row is r,
// moves to the start of band r / band + g. A place that gets no row has the source `rows`, and a
// row in no group has the last place, which never gets one.
extern const belay_kernel belay_kernel_band_rows;

#endif  // BELAY_KERNELS_QUANT_KERNELS_H_
