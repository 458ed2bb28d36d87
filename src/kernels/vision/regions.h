// Sampling images [batch, channels, height, width] in regions, or at shifted taps. Operands are
// dense float32.
#ifndef BELAY_KERNELS_VISION_REGIONS_H_
#define BELAY_KERNELS_VISION_REGIONS_H_

#include "belay/kernel.h"
#include "kernels/conv/window.h"

// Along each axis of a bin.
#define BELAY_REGION_MAX_SAMPLES 1024

typedef struct belay_regions {
  float scale;        // from the regions' coordinates to the image's
  float end_offset;   // added to x2 and y2 before that
  int32_t samples;    // along each axis of a bin; 0 for as many as it has pixels
  int8_t is_aligned;  // a pixel's centre is at a half, and a region may be smaller than a pixel
  // Each bin is the mean of whole pixels, in a channel of its own: R-FCN's pooling. This ignores
  // all but the scale.
  int8_t is_position_sensitive;
  int8_t is_backward;
  int8_t unused;
} belay_regions;

// With a belay_regions. A region is the index of its image, x1, y1, x2 and y2.
// Forward: images, regions [count, 5] -> bins [count, channels, height, width]. Backward: the
// gradient of the bins, regions -> that of the images.
extern const belay_kernel belay_kernel_pool_regions;

// With a belay_window. Offsets are [batch, 3, groups, taps, output height, output width]: the
// shifts along x, those along y, and the weights. The result has each output's taps as a block:
// [batch, channels, output height * kernel height, output width * kernel width].
extern const belay_kernel belay_kernel_deform;           // x, offsets -> y
extern const belay_kernel belay_kernel_deform_backward;  // x, offsets, dy -> dx, d offsets

#endif  // BELAY_KERNELS_VISION_REGIONS_H_
