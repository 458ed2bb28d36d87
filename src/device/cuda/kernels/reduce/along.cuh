// Memory runs along the reduced elements. Neighbouring lanes share a block, each with a pack of its
// ways, and so read whole cache lines.
#include "device/cuda/kernels/cooperate.cuh"
#include "device/cuda/kernels/reduce/partial.cuh"

constexpr int LANES = WAYS / VECTOR;

// Unless told that half the threads will do, ptxas saves registers by starting the loads late.
KERNEL(THREADS, 1024 / THREADS) {
  const int64_t item = (int64_t)blockIdx.x * (THREADS / LANES) + threadIdx.x / LANES;
  int64_t kept = item;
  const int64_t block = a.blocks.take(kept);
  const item_place place(a, kept, block, item < a.item_count);
  const x_t *const dense = place.x + place.position(0);

  partial ways[VECTOR];
#pragma unroll
  for (partial &way : ways) way.start(a, place.result);
  const auto locate = [&](int at) { return IS_DENSE ? dense + at : place.element(a, at); };
  const auto take = [&](const pack<x_t, VECTOR> &x, int at) {
#pragma unroll
    for (int i = 0; i < VECTOR; ++i) ways[i].take(x[i], place.position(at + i));
  };
  const int at = walk<8>(threadIdx.x % LANES * VECTOR, place.length - VECTOR, locate, take);
  if constexpr (IS_DENSE) {
#pragma unroll
    for (int i = 0; i < VECTOR - 1; ++i)
      if (at + i < place.length) ways[i].take(dense[at + i], place.position(at + i));
  }

#pragma unroll
  for (int distance = LANES / 2; distance > 0; distance /= 2) {
#pragma unroll
    for (partial &way : ways) way.value = join(way.value, exchange(way.value, distance));
  }
  if (threadIdx.x % LANES == 0 && place.length > 0)
    place.store(a, 0, fold<VECTOR>([&](int i) { return ways[i].value; }));
}
