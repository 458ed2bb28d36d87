// A warp takes one query and a part of its keys, 32 at a time: a lane for each key's score, and
// then a lane for each few elements of the values. join.cuh adds the parts up.
#include "device/cuda/kernels/attention/head.cuh"

constexpr int KEY_WIDTH =
    key_packs && query_packs
        ? 16 / (sizeof(key_t) > sizeof(query_t) ? sizeof(key_t) : sizeof(query_t))
        : 1;
constexpr int WIDTH = value_packs ? 4 : 1;
constexpr int SLOTS = VALUE_DEPTH / (WARP * WIDTH);

__forceinline__ float dot(const matrix<query_t> &queries, int64_t query, const cache<key_t> &keys,
                          int64_t key, int depth) {
  float sums[KEY_WIDTH] = {};
  const query_t *q_row = &queries(query, 0);
  const key_t *k_row = &keys(key, 0);
  const int64_t q_step = KEY_WIDTH > 1 ? 1 : queries.column_stride;
  const int64_t k_step = KEY_WIDTH > 1 ? 1 : keys.column_stride;
#pragma unroll 4
  for (int d = 0; d < depth; d += KEY_WIDTH) {
    const auto q = load_pack<KEY_WIDTH>(q_row + d * q_step);
    const auto k = load_pack<KEY_WIDTH>(k_row + d * k_step);
#pragma unroll
    for (int i = 0; i < KEY_WIDTH; ++i) sums[i] = fmaf(widen(q[i]), widen(k[i]), sums[i]);
  }
#pragma unroll
  for (int i = 1; i < KEY_WIDTH; ++i) sums[0] += sums[i];
  return sums[0];
}

// Few warps run, so each should spend registers on loads in flight.
KERNEL(128, 2) {
  const int64_t item = ((int64_t)blockIdx.x * blockDim.x + threadIdx.x) / WARP;
  if (item >= a.item_count) return;
  const int lane = threadIdx.x % WARP;
  const integers<4> index = a.items.index_of(item);
  const head h(a, index[0], index[1]);
  const int64_t query = index[2];
  if (query >= h.rows) return;
  const int value_depth = (int)a.value_dims[3];
  const cache<value_t> values = BY_KEY(h, value);

  float output[SLOTS][WIDTH] = {};
  float largest = HIDDEN;
  float sum = 0;
  const int64_t end = min((index[3] + 1) * a.part_keys, h.key_end(query, query + 1));
  for (int64_t first = max(index[3] * a.part_keys, h.key_begin(query) / WARP * WARP); first < end;
       first += WARP) {
    const float bias = h.bias(a, query, first + lane);
    const unsigned seen = __ballot_sync(WHOLE_WARP, bias != HIDDEN);
    if (seen == 0) continue;
    float score = HIDDEN;
    if (bias != HIDDEN)
      score = score_of(
          a, dot(BY_QUERY(h, query), query, BY_KEY(h, key), first + lane, (int)a.query_dims[3]),
          bias);
    const float before = largest;
    largest = fmaxf(largest, warp_reduce(score, larger()));
    const float carry = weight_of(before, shift_of(largest));
    float weight = weight_of(score, shift_of(largest));
    sum = fmaf(sum, carry, weight);
    weight *= h.kept(a, query, first + lane);
#pragma unroll
    for (int slot = 0; slot < SLOTS; ++slot) {
      const int column = (slot * WARP + lane) * WIDTH;
#pragma unroll
      for (int i = 0; i < WIDTH; ++i) output[slot][i] *= carry;
      if (slot * WARP * WIDTH >= value_depth) continue;
#pragma unroll(SLOTS <= 4 ? 8 : 1)
      for (int k = 0; k < WARP; ++k) {
        const float factor = __shfl_sync(WHOLE_WARP, weight, k);
        pack<value_t, WIDTH> row = {};
        if ((seen >> k & 1) && column < value_depth)
          row = load_pack<WIDTH>(&values(first + k, column));
#pragma unroll
        for (int i = 0; i < WIDTH; ++i)
          output[slot][i] = fmaf(factor, widen(row[i]), output[slot][i]);
      }
    }
  }

  float *partial = a.partials + item * (value_depth + 2);
  sum = warp_reduce(sum, plus());
  if (lane < 2) partial[value_depth + lane] = lane == 0 ? largest : sum;
#pragma unroll
  for (int slot = 0; slot < SLOTS; ++slot)
#pragma unroll
    for (int i = 0; i < WIDTH; ++i)
      if ((slot * WARP + lane) * WIDTH < value_depth)
        partial[(slot * WARP + lane) * WIDTH + i] = output[slot][i];
}
