// See belay_kernel_nonzero. The item after the mask's last writes the shape.
#include "device/cuda/kernels/index/ranks.cuh"

KERNEL(THREADS) {
  const int64_t total = rank_of(a, a.count);
  FOR_EACH_ITEM(item, a.item_count) {
    if (item == a.count) {
      a.out_shape[0] = 2;
      a.out_shape[1] = a.is_transposed ? RANK : total;
      a.out_shape[2] = a.is_transposed ? total : RANK;
    } else if (is_true(a, item)) {
      const auto point = a.mask_shape.index_of(item);
      const int64_t rank = rank_of(a, item);
#pragma unroll
      for (int d = 0; d < RANK; ++d)
        a.out[a.is_transposed ? d * total + rank : rank * RANK + d] = point[d];
    }
  }
}
