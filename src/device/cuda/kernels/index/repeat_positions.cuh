// Each element of the output looks for its position among the running sums of the counts.
#include "device/cuda/kernels/search.cuh"

KERNEL(THREADS) {
  const int64_t total = a.count > 0 ? convert<int64_t>(a.sums[a.count - 1] * a.copies) : 0;
  FOR_EACH_ITEM(item, a.item_count) {
    if (total != a.size) {
      if (item == 0) raise_fault(a, total, a.size);
    } else if (item < a.size) {
      const auto ends_before = [&](int64_t i) { return a.sums[i] <= (double)item; };
      a.out[item] = a.count == 1 ? item / (int64_t)a.sums[0] : count_leading(a.count, ends_before);
    }
  }
}
