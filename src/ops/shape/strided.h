// Slices and transposes in TensorFlow's terms.
#ifndef BELAY_OPS_SHAPE_STRIDED_H_
#define BELAY_OPS_SHAPE_STRIDED_H_

#include "belay/compose.h"

// A Python subscript. Bit i of a mask says that entry i has no start, has no end, is `...`, is
// `None`, or is one index.
typedef struct belay_subscript {
  belay_ints begin, end, strides;
  int64_t begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_mask;
} belay_subscript;

belay_status belay_plan_strided_slice(belay_executor *ex, const belay_tensor *self,
                                      const belay_subscript *subscript, const belay_tensor *out);

// Permutes and reshapes, in either order.
belay_status belay_plan_confusion_transpose(belay_executor *ex, const belay_tensor *self,
                                            belay_ints perm, belay_ints shape, bool permutes_first,
                                            const belay_tensor *out);

#endif  // BELAY_OPS_SHAPE_STRIDED_H_
