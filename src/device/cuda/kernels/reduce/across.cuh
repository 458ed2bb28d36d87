// Memory runs across the results. A thread has one way of a pack of them, and neighbouring threads
// have neighbouring packs.
#include "device/cuda/kernels/reduce/partial.cuh"

constexpr int COLUMNS = THREADS / WAYS;

KERNEL(THREADS) {
  __shared__ accumulator_t ways[WAYS][VECTOR][COLUMNS];
  const int column = threadIdx.x % COLUMNS, way = threadIdx.x / COLUMNS;
  const int64_t item = (int64_t)blockIdx.x * COLUMNS + column;
  int64_t block = item;
  const int64_t kept = a.results.take(block);
  const item_place place(a, kept, block, item < a.item_count);

  partial results[VECTOR];
#pragma unroll
  for (int i = 0; i < VECTOR; ++i) results[i].start(a, place.neighbour(a, i));
  const auto take = [&](const pack<x_t, VECTOR> &x, int at) {
#pragma unroll
    for (int i = 0; i < VECTOR; ++i) results[i].take(x[i], place.position(at));
  };
  walk<4>(
      way, place.length - 1, [&](int at) { return place.element(a, at); }, take);
#pragma unroll
  for (int i = 0; i < VECTOR; ++i) ways[way][i][column] = results[i].value;
  __syncthreads();

  // The first threads of a column now finish one result each.
  const int i = way;
  if (i < VECTOR && place.length > 0)
    place.store(a, i, fold<WAYS>([&](int w) { return ways[w][i][column]; }));
}
