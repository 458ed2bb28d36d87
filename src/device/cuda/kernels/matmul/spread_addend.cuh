// Does what alpha and beta keep cuBLASLt from doing. With an alpha of zero that is all of y, since
// the product must not count even if it is NaN. Otherwise it may copy a bias into every row of y.
//
//   has_bias   cuBLASLt adds the addend as a bias if beta is 1, and otherwise reads y
#include "device/cuda/kernels/matmul/product.cuh"

KERNEL(256) {
  const bool is_all = has_alpha && convert<float>(*a.alpha) == 0;
  const float beta = product{a, 0}.beta();
  if (!is_all && (!a.has_bias || beta == 1 || beta == 0)) return;
  for (int64_t number = 0; number < a.products; ++number) {
    const product p{a, number};
    for (int64_t row = blockIdx.x; row < a.m; row += gridDim.x) {
      for (int64_t column = threadIdx.x; column < a.n; column += blockDim.x) {
        if (is_all)
          p.finish(row, column, 0);
        else
          store_as(a.y_type, a.y, p.offset(a.y_strides, row, column),
                   load_as(a.addend_type, a.addend, column));
      }
    }
  }
}
