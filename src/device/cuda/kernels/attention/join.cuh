// A warp adds up the parts that thin.cuh has left for one query.
#include "device/cuda/kernels/attention/head.cuh"

KERNEL(128) {
  const int64_t item = ((int64_t)blockIdx.x * blockDim.x + threadIdx.x) / WARP;
  if (item >= a.item_count) return;
  const int lane = threadIdx.x % WARP;
  const integers<3> index = a.items.index_of(item);
  const head h(a, index[0], index[1]);
  if (index[2] >= h.rows) return;
  const int64_t depth = a.value_dims[3];
  const matrix<const float> parts = {a.partials + item * a.parts * (depth + 2), depth + 2, 1};

  float largest = HIDDEN;
  for (int64_t part = lane; part < a.parts; part += WARP)
    largest = fmaxf(largest, parts(part, depth));
  largest = warp_reduce(largest, larger());
  const float shift = shift_of(largest);
  float sum = 0;
  for (int64_t part = lane; part < a.parts; part += WARP)
    sum = fmaf(parts(part, depth + 1), weight_of(parts(part, depth), shift), sum);
  sum = warp_reduce(sum, plus());

  for (int64_t column = lane; column < depth; column += WARP) {
    float output = 0;
#pragma unroll 4
    for (int64_t part = 0; part < a.parts; ++part)
      output = fmaf(parts(part, column), weight_of(parts(part, depth), shift), output);
    BY_QUERY(h, out)(index[2], column) = convert<out_t>(output * share_of(sum));
  }
  if (lane == 0) store_statistics(a, h, index[2], largest, sum);
}
