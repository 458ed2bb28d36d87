// The offsets into the table by which a scatter's points are sorted.
#include "device/cuda/kernels/index/picked.cuh"

KERNEL(THREADS) {
  FOR_EACH_ITEM(item, a.item_count) a.offsets[item] = picked_offset(a, a.loop.index_of(item));
}
