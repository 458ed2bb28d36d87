// The partial sums of dgamma and dbeta. A thread takes a pack of columns down one group of rows.
#include "device/cuda/kernels/lines.cuh"

KERNEL(THREADS) {
  FOR_EACH_ITEM(item, a.item_count) {
    int64_t group = item;
    const int64_t at = a.packs.take(group) * VECTOR;
    const int rows = (int)min(a.row_count - group * GROUP, (int64_t)GROUP);
    pack<float, VECTOR> dgamma = {}, dbeta = {};
#pragma unroll 4
    for (int row = 0; row < rows; ++row) {
      const auto index = a.lines.index_of(group * GROUP + row);
      const float mean = LINE_OF(mean, index).get<float>();
      const float rstd = LINE_OF(rstd, index).get<float>();
      const auto dy = LINE_OF(dy, index).load<float>(at, a.length);
      const auto x = LINE_OF(x, index).load<float>(at, a.length);
#pragma unroll
      for (int i = 0; i < VECTOR; ++i) {
        dgamma[i] = fmaf(dy[i], (x[i] - mean) * rstd, dgamma[i]);
        dbeta[i] = dbeta[i] + dy[i];
      }
    }
    const line<float, true, true, false> sums = {a.partials + 2 * group * a.length, 1};
    sums.store(at, a.length, dgamma);
    sums.store(at + a.length, 2 * a.length, dbeta);
  }
}
