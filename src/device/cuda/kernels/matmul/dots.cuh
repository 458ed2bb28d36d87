// ROWS rows of x times a w whose columns are dense. A team of threads takes COLUMNS columns, so
// each thread has that many 16-byte loads in flight, and uses each element of x that many times.
#include "device/cuda/kernels/cooperate.cuh"
#include "device/cuda/kernels/matmul/product.cuh"

#if IS_QUANTIZED
#include "device/cuda/kernels/matmul/quantized.cuh"
#endif

constexpr int PACK = 128 / BITS;            // weights in a load
constexpr int CHUNK = PACK < 8 ? PACK : 8;  // of which this many are widened at a time

// One load of weights.
struct weights {
  uint32_t words[4];
#if IS_QUANTIZED
  group_factors factors;
  __forceinline__ float operator[](int i) const {
    return factors.shifted(integer_at(words[i / (PACK / 4)], i % (PACK / 4)));
  }
  __forceinline__ float add(float dot, float sum) const { return fmaf(dot, factors.scale(), sum); }
#else
  __forceinline__ float operator[](int i) const {
    w_t items[PACK];
    memcpy(items, words, sizeof items);
    return widen(items[i]);
  }
  __forceinline__ float add(float dot, float sum) const { return dot + sum; }
#endif
};

__forceinline__ void accumulate(const x_t *const (&x)[ROWS], int depth, const weights (&w)[COLUMNS],
                                float (&sums)[ROWS][COLUMNS]) {
#pragma unroll
  for (int first = 0; first < PACK; first += CHUNK) {
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
      const pack<x_t, CHUNK> row = load_pack<CHUNK>(x[r] + depth + first);
#pragma unroll
      for (int c = 0; c < COLUMNS; ++c) {
        float dot = widen(row[0]) * w[c][first];
#pragma unroll
        for (int i = 1; i < CHUNK; ++i) dot = fmaf(widen(row[i]), w[c][first + i], dot);
        sums[r][c] = w[c].add(dot, sums[r][c]);
      }
    }
  }
}

// As many blocks at once as fit without spilling.
constexpr int RESIDENT = ROWS > 4 ? 1 : ROWS > 1 ? 2 : !IS_QUANTIZED ? 4 : sizeof(x_t) == 2 ? 3 : 2;

KERNEL(THREADS, RESIDENT) {
  const int team_size = 1 << a.team_shift;
  const int teams = THREADS >> a.team_shift;
  const block_place place = place_block(a, ROWS, teams * COLUMNS);
  const product p{a, place.product_number};

  // Rows and columns past the end repeat the last, and are dropped after the loop.
  const x_t *x[ROWS];
#pragma unroll
  for (int r = 0; r < ROWS; ++r)
    x[r] = (const x_t *)a.x + p.offset(a.x_strides, min(place.row + r, a.m - 1), 0);
  int64_t columns[COLUMNS];
  const uint4 *packs[COLUMNS];
#pragma unroll
  for (int c = 0; c < COLUMNS; ++c) {
    columns[c] = min(place.column + (threadIdx.x >> a.team_shift) * COLUMNS + c, a.n - 1);
    packs[c] = (const uint4 *)a.w + p.offset(a.w_strides, 0, columns[c]) / PACK;
  }

  const int begin = blockIdx.y * (int)a.split_steps;
  const int end = min(begin + (int)a.split_steps, (int)a.k / PACK);
  weights w[COLUMNS];
  const auto fetch = [&](int step) {
    if (step >= end) return;
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c) {
      const uint4 loaded = __ldcs(packs[c] + step);  // read once, so x keeps its place in the cache
      memcpy(w[c].words, &loaded, sizeof loaded);
#if IS_QUANTIZED
      w[c].factors = factors_at(a, step * PACK, columns[c]);
#endif
    }
  };

  // A step's loads end the turn before it. Left beside their use, ptxas starts them one by one.
  float sums[ROWS][COLUMNS] = {};
  int step = begin + (threadIdx.x & (team_size - 1));
  fetch(step);
#pragma unroll 1
  for (; step < end; fetch(step += team_size)) accumulate(x, step * PACK, w, sums);

  // The smallest teams add by shuffles, and larger ones join those sums through shared memory.
  __shared__ float parts[ROWS][COLUMNS][THREADS / LEAST_TEAM + 1];
#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c) {
      const float sum = warp_reduce<LEAST_TEAM>(sums[r][c], plus());
      if (threadIdx.x % LEAST_TEAM == 0) parts[r][c][threadIdx.x / LEAST_TEAM] = sum;
    }
  }
  __syncthreads();
  const int count = team_size / LEAST_TEAM;
  for (int item = threadIdx.x; item < teams * COLUMNS * ROWS; item += THREADS) {
    const int r = item % ROWS, column = item / ROWS;
    if (place.row + r >= a.m || place.column + column >= a.n) continue;
    const float *part = parts[r][column % COLUMNS] + column / COLUMNS * count;
    float sum = 0;
    for (int i = 0; i < count; ++i) sum += part[i];
    p.deliver(place.row + r, place.column + column, sum);
  }
}
