// Turns the attributes of a convolution, a pooling or a resampling into checked geometry.
#ifndef BELAY_OPS_CONV_WINDOW_H_
#define BELAY_OPS_CONV_WINDOW_H_

#include "belay/compose.h"
#include "kernels/conv/window.h"

// A list has one entry for each axis, or one for all. An empty or absent one means 1, or no
// padding. `padding` may also have two entries for each axis: before it, and after it.
typedef struct belay_window_args {
  int64_t rank;
  belay_ints kernel, stride, padding, dilation;
  bool ceil_mode;  // keeps a last window that overhangs the padding
} belay_window_args;

// Reads such a list, whose entries must be at least `minimum`, into one value for each of the
// BELAY_AXES. Axes that it does not cover get `minimum`.
belay_status belay_axes_read(belay_ints list, int64_t rank, int64_t minimum,
                             int64_t out_values[BELAY_AXES]);

// The last `rank` dimensions of `x`, under its name.
belay_ints belay_plane_of(const belay_tensor *x, int64_t rank);

// Checks that `plane` has `rank` dimensions of at least `minimum`, and is within BELAY_PLANE_MAX.
belay_status belay_expect_plane(belay_ints plane, int64_t rank, int64_t minimum);

// The shape of `x`, with `plane` as its last dimensions.
belay_shape belay_shape_with_plane(const belay_tensor *x, belay_ints plane);

// The window over an input whose planes have the dimensions `plane`.
belay_status belay_window_over(const belay_window_args *args, belay_ints plane,
                               belay_window *out_window);

// The window that gives outputs of the dimensions `plane`. Several sizes of input would:
// `output_padding` says how much to add to the smallest.
belay_status belay_window_under(const belay_window_args *args, belay_ints plane,
                                belay_ints output_padding, belay_window *out_window);

// The shape of `x`, with the window's inputs or outputs as its last dimensions.
belay_shape belay_window_input_shape(const belay_window *window, const belay_tensor *x);
belay_shape belay_window_output_shape(const belay_window *window, const belay_tensor *x);

// Checks that `out` can take the type of `model`, then assigns `result` to it.
belay_status belay_assign_like(belay_executor *ex, const belay_tensor *out,
                               const belay_tensor *result, const belay_tensor *model);

#endif  // BELAY_OPS_CONV_WINDOW_H_
