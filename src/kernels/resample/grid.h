// Sampling an image at the points of a grid. Operands are dense, and all float32 or all float64:
//
//   x     [batch, channels, 2 or 3 more]
//   grid  [batch, points..., one coordinate for each of those, last first]
//   y     [batch, channels, points...]
#ifndef BELAY_KERNELS_RESAMPLE_GRID_H_
#define BELAY_KERNELS_RESAMPLE_GRID_H_

#include "belay/kernel.h"

// Both have PyTorch's numbers. Cubic is for two dimensions only.
typedef enum belay_grid_mode {
  BELAY_GRID_LINEAR,
  BELAY_GRID_NEAREST,
  BELAY_GRID_CUBIC
} belay_grid_mode;

typedef enum belay_grid_padding {
  BELAY_GRID_ZEROS,
  BELAY_GRID_BORDER,
  BELAY_GRID_REFLECTION
} belay_grid_padding;

typedef struct belay_grid {
  belay_grid_mode mode;
  belay_grid_padding padding;
  bool align_corners;
  int32_t rank;
  int64_t sizes[3];  // of the image, in the order of the coordinates
  int64_t batch, channels, points;
} belay_grid;

// With a belay_grid.
extern const belay_kernel belay_kernel_grid_sample;          // grid, x -> y
extern const belay_kernel belay_kernel_grid_spread;          // grid, dy -> dx
extern const belay_kernel belay_kernel_grid_point_gradient;  // grid, x, dy -> dgrid

#endif  // BELAY_KERNELS_RESAMPLE_GRID_H_
