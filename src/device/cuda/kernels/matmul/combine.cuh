// Adds the parts of a product whose depth was split, in their order.
#include "device/cuda/kernels/matmul/product.cuh"

KERNEL(128) {
  const int64_t count = a.products * a.m * a.n;
  FOR_EACH_ITEM(item, count) {
    float sum = 0;
#pragma unroll 8
    for (int split = 0; split < (int)a.splits; ++split) sum += a.partials[split * count + item];
    const integers<3> at = a.results.index_of(item);
    product{a, at[0]}.finish(at[1], at[2], sum);
  }
}
