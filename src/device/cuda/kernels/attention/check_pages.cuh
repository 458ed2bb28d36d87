// Each entry of the table that a sequence needs names a page of the cache.
#include "device/cuda/kernels/attention/head.cuh"

KERNEL(THREADS) {
  FOR_EACH_ITEM(item, a.item_count) {
    const int64_t sequence = item / a.page_count, place = item % a.page_count;
    const head h(a, sequence, 0);
    const int64_t first = place * a.page_keys.size;
    if (first >= h.keys || first + a.page_keys.size <= h.low) continue;
    if (a.pages[item] < 0 || a.pages[item] >= a.value_dims[0])
      raise_fault(a, sequence, place, a.pages[item], a.value_dims[0]);
  }
}
