// ROWS rows of x times a w whose rows are dense. A block takes LANES loads of each row of w, and
// deals the rows out among its SLICES sets of threads.
#include "device/cuda/kernels/matmul/product.cuh"

constexpr int PACK = 16 / sizeof(w_t);
constexpr int WIDTH = LANES * PACK;
constexpr int SLICES = THREADS / LANES;

KERNEL(THREADS) {
  const block_place place = place_block(a, ROWS, WIDTH);
  const product p{a, place.product_number};
  const int lane = threadIdx.x % LANES, slice = threadIdx.x / LANES;

  // Rows and columns past the end repeat the last, and are dropped after the loop.
  const x_t *x[ROWS];
#pragma unroll
  for (int r = 0; r < ROWS; ++r)
    x[r] = (const x_t *)a.x + p.offset(a.x_strides, min(place.row + r, a.m - 1), 0);
  const int64_t column = min(place.column + lane * PACK, a.n - PACK);
  const w_t *w = (const w_t *)a.w + p.offset(a.w_strides, 0, column);

  float sums[ROWS][PACK] = {};
  const int begin = blockIdx.y * (int)a.split_steps;
  const int end = min(begin + (int)a.split_steps, (int)a.k);
#pragma unroll 1
  for (int first = begin + slice; first < end; first += IN_FLIGHT * SLICES) {
    uint4 loaded[IN_FLIGHT] = {};
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; ++i) {
      const int depth = first + i * SLICES;
      if (depth < end) loaded[i] = __ldcs((const uint4 *)(w + depth * a.w_strides[ROW]));
    }
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; ++i) {
      const int depth = first + i * SLICES;
      w_t row[PACK];
      memcpy(row, &loaded[i], sizeof row);
#pragma unroll
      for (int r = 0; r < ROWS; ++r) {
        const float factor = depth < end ? widen(x[r][depth]) : 0;
#pragma unroll
        for (int j = 0; j < PACK; ++j) sums[r][j] = fmaf(factor, widen(row[j]), sums[r][j]);
      }
    }
  }

  __shared__ pack<float, PACK> parts[SLICES][LANES];
#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    if (place.row + r >= a.m) return;
    if (r > 0) __syncthreads();
#pragma unroll
    for (int j = 0; j < PACK; ++j) parts[slice][lane][j] = sums[r][j];
    __syncthreads();
    if (threadIdx.x >= WIDTH || place.column + threadIdx.x >= a.n) continue;
    float sum = 0;
#pragma unroll
    for (int s = 0; s < SLICES; ++s) sum += parts[s][threadIdx.x / PACK][threadIdx.x % PACK];
    p.deliver(place.row + r, place.column + threadIdx.x, sum);
  }
}
