// A draw falls in the first category whose running sum exceeds it.
#include "device/cuda/kernels/search.cuh"

KERNEL(THREADS) {
  FOR_EACH_ITEM(item, a.item_count) {
    const int64_t width = a.width.size, start = a.samples.quotient(item) * width;
    const double *sums = a.sums + start;
    const double target = a.draws[item] * sums[width - 1];
    int64_t pick = count_leading(width - 1, [&](int64_t i) { return sums[i] <= target; });
    // Segments of a scan round apart, so a sum may rise by an ulp where the weight is zero.
    while (convert<double>(a.weights[start + pick]) == 0) pick = (pick > 0 ? pick : width) - 1;
    a.picks[item] = pick;
  }
}
