// See belay_kernel_gradient_sums.
#include "device/cuda/kernels/norm/row.cuh"

KERNEL(MOST_THREADS) {
  const row_team row(a);
  const auto index = a.lines.index_of(row.number);
  const two_sums sums = row.products(row.read(LINE_OF(dy, index)), row.read(LINE_OF(x, index)),
                                     LINE_OF(mean, index).get<float>());
  if (!row.leads) return;
  LINE_OF(plain, index).set((float)sums.plain);
  LINE_OF(product, index).set((float)sums.product);
}
