// See belay_kernel_moments.
#include "device/cuda/kernels/norm/row.cuh"

KERNEL(MOST_THREADS) {
  const row_team row(a);
  const auto index = a.lines.index_of(row.number);
  const belay_statistics found = row.statistics(row.hold(row.read(LINE_OF(x, index))), a.share);
  if (!row.leads) return;
  LINE_OF(mean, index).set((float)found.mean);
  LINE_OF(remainder, index).set((float)(found.mean - (float)found.mean));
  LINE_OF(variance, index).set((float)found.variance);
}
