// Plans of the resizing and grid operators. Images are [batch, channels, `rank` more].
#ifndef BELAY_OPS_RESAMPLE_RESAMPLE_H_
#define BELAY_OPS_RESAMPLE_RESAMPLE_H_

#include "kernels/resample/filter.h"
#include "ops/conv/window.h"

typedef struct belay_resize {
  belay_filter filter;
  int64_t rank;
  belay_ints size;
  double scales[BELAY_AXES];  // the first `rank`; one that is not positive follows from the sizes
  bool align_corners;
} belay_resize;

belay_status belay_plan_resize(belay_executor *ex, const belay_resize *resize,
                               const belay_tensor *self, const belay_tensor *out);
belay_status belay_plan_resize_backward(belay_executor *ex, const belay_resize *resize,
                                        const belay_tensor *grad, belay_ints input_shape,
                                        const belay_tensor *out);

// As aclnnResize.
belay_status belay_plan_resize_by(belay_executor *ex, const belay_tensor *self, belay_floats scales,
                                  const char *mode, const belay_tensor *out);

// The scale that a caller most likely narrowed to `scale`, such as 1.7 for 1.7F. Gradients get the
// scale as a double, and must find the same inputs nearest.
double belay_widen_scale(float scale);

typedef struct belay_grid_sampling {
  int64_t rank;
  const belay_tensor *input, *grid;
  int64_t mode, padding;  // as in kernels/resample/grid.h
  bool align_corners;
} belay_grid_sampling;

belay_status belay_plan_grid_sample(belay_executor *ex, const belay_grid_sampling *sampling,
                                    const belay_tensor *out);
belay_status belay_plan_grid_sample_backward(belay_executor *ex,
                                             const belay_grid_sampling *sampling,
                                             const belay_tensor *grad, belay_bools mask,
                                             const belay_tensor *input_grad,
                                             const belay_tensor *grid_grad);

belay_status belay_plan_affine_grid(belay_executor *ex, const belay_tensor *theta, belay_ints size,
                                    bool align_corners, const belay_tensor *out);

#endif  // BELAY_OPS_RESAMPLE_RESAMPLE_H_
