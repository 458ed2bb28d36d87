// Resizing kernels. Operands are dense.
#ifndef BELAY_KERNELS_RESAMPLE_RESAMPLE_H_
#define BELAY_KERNELS_RESAMPLE_RESAMPLE_H_

#include "base/isa.h"
#include "belay/kernel.h"
#include "kernels/resample/filter.h"

// With a belay_resampling for each of three axes: x -> y, of any type. Its scratch is an int32 for
// each output of each axis.
extern const belay_kernel belay_kernel_resize_nearest;

// Every filter is separable, so a resize is one such pass for each axis.
typedef struct belay_resample_pass {
  belay_resampling axis;
  int64_t inner;    // elements between neighbours on the axis
  bool transposed;  // from the outputs to the inputs, for a gradient
} belay_resample_pass;

// With a belay_resample_pass: x -> y, in float32 or float64. Its scratch is, in order:
//   int64    two for each element that it makes on the axis, and one more
//   as x     the axis's width, for each of its outputs
//   float64  the axis's width
extern const belay_kernel belay_kernel_resample;
// The same, as image work.
extern const belay_kernel belay_kernel_resample_image;

// Element i of the result is a weighted sum of consecutive elements, from firsts[i] on.
typedef struct belay_band {
  int64_t *firsts;
  int64_t *starts;  // its weights are those in [starts[i], starts[i + 1])
  void *weights;
  int64_t from_size, to_size;
} belay_band;

typedef struct belay_resample_table {
  // Sums `count` rows of `inner` elements.
  void (*combine_rows)(const float *rows, const float *weights, int64_t count, int64_t inner,
                       float *to);
  // Applies `band` to each of `count` consecutive lines. `buffer` has room for
  // BELAY_RESAMPLE_LINES * from_size elements, or is null.
  void (*apply_to_lines)(const belay_band *band, const float *from, int64_t count, float *buffer,
                         float *to);
} belay_resample_table;

// A multiple of the lanes in any vector.
#define BELAY_RESAMPLE_LINES 16

BELAY_ISA_DECLARE(belay_resample_table, belay_resample_f32);

#endif  // BELAY_KERNELS_RESAMPLE_RESAMPLE_H_
