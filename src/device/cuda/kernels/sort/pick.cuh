// Writes the outputs of a sort. Values are copied from the input, with their signs and payloads.
#include "device/cuda/kernels/lines.cuh"
#include "device/cuda/kernels/search.cuh"
#include "device/cuda/kernels/sort/format.cuh"

KERNEL(THREADS) {
  FOR_EACH_ITEM(item, a.item_count) {
    int64_t number = item;
    const int64_t at = a.picked.take(number);
    const belay_keyed *sorted = (const belay_keyed *)a.sorted + number * a.sorted_pitch;
    int64_t rank = a.first + at;
    if (a.is_median) {
      const int64_t numbers = count_leading(a.length, [&](int64_t i) {
        return !belay_key_exceeds_infinity(a.infinity, sorted[i].key);
      });
      rank = belay_median_rank(a.skips_nan, numbers, a.length);
    }
    const auto index = a.lines.index_of(number);
    const int64_t position = sorted[rank].index;
    LINE_OF(values, index).set(LINE_OF(x, index)[position], at);
    LINE_OF(indices, index).set(position, at);
  }
}
