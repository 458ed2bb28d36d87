// Copies a bias into every row of y, for the launches whose beta keeps cuBLASLt from adding it.
#include "device/cuda/kernels/matmul/product.cuh"

KERNEL(256) {
  const product p{a, 0};
  if (p.beta() == 1 || p.beta() == 0) return;
  for (int64_t row = blockIdx.x; row < a.m; row += gridDim.x) {
    for (int64_t column = threadIdx.x; column < a.n; column += blockDim.x) {
      store_as(a.y_type, a.y, p.offset(a.y_strides, row, column),
               load_as(a.addend_type, a.addend, column));
    }
  }
}
