// An item is a column of a bag, and also an index whose bag is to be found.
#include "device/cuda/kernels/search.cuh"

KERNEL(THREADS) {
  FOR_EACH_ITEM(item, a.item_count) {
    if (item < a.index_count)
      a.bag_of_index[item] =
          count_leading(a.offset_count - 1, [&](int64_t i) { return a.offsets[i + 1] <= item; });
    int64_t bag = item;
    const int64_t column = a.columns.take(bag);
    if (bag >= a.bag_count) continue;

    const int64_t end = bag + 1 < a.offset_count ? a.offsets[bag + 1] : a.index_count;
    double total = 0;
    int64_t size = 0, max_row = 0;
    for (int64_t i = a.offsets[bag]; i < end; ++i) {
      const int64_t row = a.indices[i];
      if (row == a.padding) continue;
      ++size;
      if (a.width == 0) continue;
      const double x =
          convert<double>(a.table[row * a.table_strides[0] + column * a.table_strides[1]]);
      if (!a.is_max) {
        total += has_weights ? a.weights[i] * x : x;
      } else if (size == 1 || x > total) {
        total = x;
        max_row = row;
      }
    }
    if (column == 0) a.sizes[bag] = size;
    if (a.width == 0) continue;
    a.result[item] = convert<result_t>(a.is_mean && size > 0 ? total / (double)size : total);
    if (a.is_max) a.max_rows[item] = max_row;
  }
}
