// Solves triangular systems in place by substitution, with a warp for each column of x.
#include "device/cuda/kernels/cooperate.cuh"

KERNEL(128) {
  const int lane = threadIdx.x % WARP;
  const int64_t columns = a.columns.size;
  FOR_EACH_ITEM(item, a.count * WARP) {
    int64_t number = item / WARP;
    const int64_t column = a.columns.take(number);
    const double *system = a.system + offset_of(a.batch.index_of(number), a.strides);
    double *x = a.x + number * a.order * columns + column;
    for (int64_t step = 0; step < a.order; ++step) {
      const int64_t i = a.upper ? a.order - 1 - step : step;
      const int64_t first = a.upper ? i + 1 : 0;
      const double *row = system + i * a.strides[RANK];
      double sum = 0;
      for (int64_t p = first + lane; p < first + step; p += WARP)
        sum = multiply_add(row[p * a.strides[RANK + 1]], x[p * columns], sum);
      sum = warp_reduce(sum, plus());
      // The lane that solves a row may not be the one that reads it next.
      if (lane == 0)
        x[i * columns] =
            (x[i * columns] - sum) / (a.unit_diagonal ? 1 : row[i * a.strides[RANK + 1]]);
      __syncwarp();
    }
  }
}
