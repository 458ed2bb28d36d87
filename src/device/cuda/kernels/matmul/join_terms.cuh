// Adds the products of a row's terms, which `sums` has in the order of `terms`. A result that they
// cannot vouch for is computed again from x and w: one in doubt, or one that is not finite, since a
// term may have overflowed, or been a zero that met an infinity.
#include "device/cuda/kernels/matmul/terms.cuh"

// Every lane of the warp takes part, and gets the result.
__forceinline__ float plain_dot(const arguments &a, int64_t row, int64_t column) {
  const w_t *w = (const w_t *)a.w + column * a.w_strides[COLUMN];
  float sum = 0;
#pragma unroll 1
  for (int depth = threadIdx.x % WARP * PACK; depth < (int)a.k; depth += WARP * PACK) {
    const pack<float, PACK> values = load_wide(a, row, depth);
#pragma unroll
    for (int i = 0; i < PACK; ++i)
      sum = fmaf(values[i], widen(w[(depth + i) * a.w_strides[ROW]]), sum);
  }
  return warp_reduce(sum, plus());
}

KERNEL(256) {
  // Threads past the end repeat the last result, and drop it.
  const int64_t item = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
  int64_t line = min(item, a.rows * a.n - 1);
  const int along = (int)a.line_length.take(line);
  const int row = a.by_columns ? along : (int)line;
  const int column = a.by_columns ? (int)line : along;

  const float *sums = a.sums + row * a.sum_strides[0] + column * a.sum_strides[1];
  float sum = 0;
#pragma unroll
  for (int t = TERMS - 1; t >= 0; --t)
    sum = fmaf(sum, 1 / STEP, sums[t * a.rows * a.sum_strides[0]]);
  const row_notes notes = ((const row_notes *)a.notes)[row];
  const bool is_sure = fabsf(sum) >= notes.doubt && isfinite(sum);
  sum *= notes.unit;

  for (unsigned unsure = __ballot_sync(WHOLE_WARP, !is_sure); unsure; unsure &= unsure - 1) {
    const int lane = __ffs(unsure) - 1;
    const float dot = plain_dot(a, a.first_row + __shfl_sync(WHOLE_WARP, row, lane),
                                __shfl_sync(WHOLE_WARP, column, lane));
    if (threadIdx.x % WARP == lane) sum = dot;
  }
  if (item < a.rows * a.n) product{a, 0}.finish(a.first_row + row, column, sum);
}
