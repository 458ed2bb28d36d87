// A masked selection, which has a shape to report, or a masked scatter.
#include "device/cuda/kernels/index/ranks.cuh"

KERNEL(THREADS) {
  const int64_t total = rank_of(a, a.count);
  FOR_EACH_ITEM(item, a.item_count) {
    if (total > a.room) {
      if (item == 0) raise_fault(a, total, a.room);
    } else if (item < a.count && is_true(a, item)) {
      if constexpr (has_out_shape)
        ((packed_t *)a.packed)[rank_of(a, item)] = a.table[item];
      else
        ((table_t *)a.table)[item] = a.packed[rank_of(a, item)];
    } else if (has_out_shape && item == a.count) {
      a.out_shape[0] = 1;
      a.out_shape[1] = total;
    }
  }
}
