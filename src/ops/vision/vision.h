// Boxes, regions and deformable convolution, for plans. The rules are those of belay/compose.h.
#ifndef BELAY_OPS_VISION_VISION_H_
#define BELAY_OPS_VISION_VISION_H_

#include "kernels/vision/boxes.h"
#include "kernels/vision/regions.h"
#include "ops/conv/window.h"

// ---- Boxes

// `x` has `rank` dimensions, of which `dim` holds the `count` numbers of a box.
belay_status belay_expect_boxes(const belay_tensor *x, int64_t rank, int64_t dim, int64_t count);

typedef struct belay_iou {
  const char *mode;      // "iou", or "iof" to divide by the area of the second box
  double area_margin;    // lengthens the sides of each box
  double shared_margin;  // and those of the intersection
} belay_iou;

// Boxes [n, 4] and [m, 4], as corners -> [n, m].
belay_status belay_plan_iou(belay_executor *ex, const belay_tensor *a, const belay_tensor *b,
                            belay_iou iou, const belay_tensor *out);

// Boxes [4, n] and [4, m] -> [m, n] if `crosses`, and otherwise [1, n] for the pairs. `outs` are
// those of the kernel. `grad` is needed for the last two, and only for pairs.
belay_status belay_plan_penalized_iou(belay_executor *ex, belay_penalized_iou params, bool crosses,
                                      const belay_tensor *a, const belay_tensor *b,
                                      const belay_tensor *grad, const belay_tensor *const outs[4]);

// As belay_kernel_rotated_intersections.
const belay_tensor *belay_rotated_intersections(belay_executor *ex, const belay_tensor *a,
                                                const belay_tensor *b);

// The outputs of belay_kernel_suppress.
typedef struct belay_kept {
  const belay_tensor *indices, *count, *flags;
} belay_kept;

// Keeps up to `most` boxes of each line, from the highest of the `scores` [lines, n] down to
// `least_score`, which is left out. With no scores, it takes all in their order.
belay_kept belay_suppress(belay_executor *ex, const belay_tensor *boxes, const belay_tensor *scores,
                          const belay_tensor *least_score, const belay_tensor *iou_limit,
                          int64_t most);

// ---- Regions

typedef struct belay_roi_align {
  double scale;
  int64_t height, width, samples;
  int64_t end_mode;  // 1 adds a pixel to x2 and y2; 2 and 3 put a pixel's centre at a half
  bool is_backward;
} belay_roi_align;

// From images to bins, or from the gradient of the bins to that of the images.
belay_status belay_plan_roi_align(belay_executor *ex, belay_roi_align align, const belay_tensor *x,
                                  const belay_tensor *rois, const belay_tensor *out);
belay_status belay_plan_pool_regions(belay_executor *ex, belay_regions params,
                                     const belay_tensor *x, const belay_tensor *rois,
                                     const belay_tensor *out);

// ---- Deformable convolution

typedef struct belay_deformation {
  const belay_tensor *x, *offsets;  // in NCHW
  // Of the height and the width. The padding is top, bottom, left and right.
  belay_ints kernel, stride, padding, dilation;
  int64_t groups;  // of channels that share their offsets
} belay_deformation;

// The taps of each output as a block, in float32.
const belay_tensor *belay_deform(belay_executor *ex, const belay_deformation *d);
belay_status belay_plan_deform_backward(belay_executor *ex, const belay_deformation *d,
                                        const belay_tensor *grad, const belay_tensor *out_x,
                                        const belay_tensor *out_offsets);

// Here the stride and the dilation have an entry for each dimension of NCHW.
belay_status belay_plan_deformable_convolution(belay_executor *ex, belay_deformation d,
                                               const belay_tensor *weight, const belay_tensor *bias,
                                               int64_t groups, const belay_tensor *out,
                                               const belay_tensor *out_taps);
// `outs` are the gradients of the input, the weight, the offsets and the bias.
belay_status belay_plan_deformable_convolution_backward(belay_executor *ex, belay_deformation d,
                                                        const belay_tensor *weight, int64_t groups,
                                                        const belay_tensor *taps,
                                                        const belay_tensor *grad,
                                                        const belay_tensor *const outs[4]);

#endif  // BELAY_OPS_VISION_VISION_H_
