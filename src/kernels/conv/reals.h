// Elements of a float32 or float64 array, for loops that serve both types.
#ifndef BELAY_KERNELS_CONV_REALS_H_
#define BELAY_KERNELS_CONV_REALS_H_

#include <string.h>

#include "belay/kernel.h"

static inline double belay_reals_get(const belay_view *x, int64_t i) {
  return x->dtype == ACL_FLOAT ? ((const float *)x->data)[i] : ((const double *)x->data)[i];
}

static inline void belay_reals_set(const belay_view *x, int64_t i, double value) {
  if (x->dtype == ACL_FLOAT)
    ((float *)x->data)[i] = (float)value;
  else
    ((double *)x->data)[i] = value;
}

static inline void belay_reals_add(const belay_view *x, int64_t i, double value) {
  belay_reals_set(x, i, belay_reals_get(x, i) + value);
}

// What arithmetic in `dtype` would have given for one operation done in double.
static inline double belay_reals_round(aclDataType dtype, double value) {
  return dtype == ACL_FLOAT ? (float)value : value;
}

// Zeroes planes [begin, end) of a dense operand of any type.
static inline void belay_planes_clear(const belay_view *x, int64_t plane_size, int64_t begin,
                                      int64_t end) {
  const int64_t plane_bytes = plane_size * belay_dtype_size(x->dtype);
  memset((char *)x->data + begin * plane_bytes, 0, (size_t)((end - begin) * plane_bytes));
}

#endif  // BELAY_KERNELS_CONV_REALS_H_
