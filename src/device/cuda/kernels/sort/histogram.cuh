// Integers add up the same in any order, so these may be atomic.
#include "kernels/sort/bins.h"

KERNEL(THREADS) {
  const double low = has_low ? convert<double>(*a.low) : 0;
  const double high = has_high ? convert<double>(*a.high) : 0;
  FOR_EACH_ITEM(item, a.item_count) {
    if (!belay_bins_exist(low, high)) {
      if (item == 0) raise_fault(a, __double_as_longlong(low), __double_as_longlong(high));
      return;
    }
    const int64_t bin =
        has_low ? belay_bin_of((double)a.x[item], is_same<x_t, float>, low, high, a.bins)
                : (int64_t)a.x[item];
    if (bin >= 0) atomicAdd((unsigned long long *)&a.counts[bin], 1ULL);
  }
}
