// How boxes overlap, and which of them to keep. Operands are dense, and their reals are float32.
#ifndef BELAY_KERNELS_VISION_BOXES_H_
#define BELAY_KERNELS_VISION_BOXES_H_

#include "belay/kernel.h"

// What is taken off the intersection over union.
typedef enum belay_iou_penalty {
  BELAY_IOU_GENERALIZED,  // the share of the enclosing box that neither covers
  BELAY_IOU_DISTANCE,  // the squared distance of the centres, over the squared enclosing diagonal
  BELAY_IOU_COMPLETE,  // that, and a measure of how their aspects differ
} belay_iou_penalty;

typedef struct belay_penalized_iou {
  belay_iou_penalty penalty;
  int32_t centered;  // a box is x, y, width and height; otherwise x1, y1, x2 and y2
} belay_penalized_iou;

// With a belay_penalized_iou. Inputs: two sets of boxes [4, pairs...], and the optional gradient of
// the result. Outputs, each optional: the result [pairs...], the difference of the arctangents of
// the aspects, and the gradient of each set.
extern const belay_kernel belay_kernel_penalized_iou;

// A rotated box is x, y, width, height, and an angle in degrees from the x axis towards the y axis.
// The area that two share, which is 0 if either has none.
double belay_rotated_intersection(const float a[5], const float b[5]);

// Rotated boxes [batch, n, 5] and [batch, k, 5] -> the areas that they share [batch, n, k].
extern const belay_kernel belay_kernel_rotated_intersections;

// Greedy suppression in each line: a box is kept unless its intersection over union with one that
// was kept before it is above a limit.
//
// Inputs: boxes [lines, n, 4 or 5], which are two corners or rotated; the int64 order [lines, n] in
// which to visit them; the limit; and bool [lines, n], false for those to pass over.
// Outputs: the int64 indices of the kept ones [lines, most], with zeros after them; their int64
// number [lines]; and bool [lines, n], true for each.
extern const belay_kernel belay_kernel_suppress;

#endif  // BELAY_KERNELS_VISION_BOXES_H_
