// Writes the outputs, from the running count of the slices that start a run. An item is an element.
#include "device/cuda/kernels/index/ranks.cuh"
#include "device/cuda/kernels/search.cuh"
#include "device/cuda/kernels/sort/slices.cuh"

KERNEL(THREADS) {
  const int64_t count = a.x_shape.dims[1].size, distinct = rank_of(a, count);
  FOR_EACH_ITEM(item, a.item_count) {
    const auto index = a.x_shape.index_of(item);
    const int64_t outer = index[0], at = index[1], inner = index[2];
    const int64_t run = rank_of(a, at + 1) - 1;
    if (is_true(a, at))
      a.out[(outer * distinct + run) * a.x_shape.dims[2].size + inner] =
          element_of(a, outer, at, inner);
    if (outer > 0 || inner > 0) continue;
    if (has_inverse) a.inverse[slice_at(a, at)] = run;
    if (has_counts && is_true(a, at))
      a.counts[run] = count_leading(count, [&](int64_t i) { return a.ranks[i] <= run + 1; }) - at;
    if (at > 0) continue;
    a.out_shape[0] = RANK;
#pragma unroll
    for (int d = 0; d < RANK; ++d) a.out_shape[1 + d] = d == a.dim ? distinct : a.dims[d];
    a.counts_shape[0] = 1;
    a.counts_shape[1] = distinct;
  }
}
