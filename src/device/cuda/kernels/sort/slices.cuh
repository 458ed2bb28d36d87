// The slices x[:, i, :] of belay_kernel_unique, in the order in which they are compared.
#pragma once
#include "kernels/sort/key.h"

__forceinline__ int64_t slice_at(const arguments &a, int64_t at) {
  return a.sorted ? ((const belay_keyed *)a.sorted)[at].index : at;
}

__forceinline__ x_t element_of(const arguments &a, int64_t outer, int64_t at, int64_t inner) {
  return a.x[(outer * a.x_shape.dims[1].size + slice_at(a, at)) * a.x_shape.dims[2].size + inner];
}
