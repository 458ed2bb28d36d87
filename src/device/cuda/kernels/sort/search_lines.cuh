// See belay_kernel_search. An item is a value.
#include "device/cuda/kernels/search.cuh"
#include "device/cuda/kernels/sort/format.cuh"

KERNEL(THREADS) {
  FOR_EACH_ITEM(item, a.item_count) {
    const belay_key wanted = belay_key_of(format_of(a), a.values[item]);
    const int64_t start = a.per_line.quotient(item) * a.length;
    a.out[item] = count_leading(a.length, [&](int64_t i) {
      const int64_t position = has_sorter ? (int64_t)a.sorter[start + i] : i;
      const belay_key key = belay_key_of(format_of(a), a.lines[start + position]);
      return a.is_right ? key <= wanted : key < wanted;
    });
  }
}
