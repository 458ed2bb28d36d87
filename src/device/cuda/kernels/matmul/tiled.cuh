// Any product, through tiles in shared memory. `range`, unless null, has the start and size of the
// rows or the depth that one group takes.
#include "device/cuda/kernels/matmul/product.cuh"

constexpr int SIDE = 16;            // a block is a square of threads
constexpr int SHARE = TILE / SIDE;  // and each has a square of sums
constexpr int DEPTH = 16;

// The padding keeps a transposing store from meeting one bank.
typedef sum_t slab[DEPTH][TILE + 1];

// Neighbouring threads read neighbouring elements, if either stride allows it.
template <class T>
__forceinline__ void stage(slab &to, const T *from, int64_t stride, int64_t depth_stride,
                           int64_t count, int64_t depth) {
#pragma unroll
  for (int i = 0; i < TILE * DEPTH; i += SIDE * SIDE) {
    const int item = i + threadIdx.x;
    const int across = depth_stride == 1 ? item / DEPTH : item % TILE;
    const int down = depth_stride == 1 ? item % DEPTH : item / TILE;
    const bool is_inside = across < count && down < depth;
    to[down][across] = is_inside ? convert<sum_t>(from[across * stride + down * depth_stride]) : 0;
  }
}

KERNEL(SIDE *SIDE) {
  block_place place = place_block(a, TILE, TILE);
  const product p{a, place.product_number};
  int64_t row_end = a.m, depth = 0, depth_end = a.k;
  if (a.range && a.splits_depth) {
    depth = a.range[0];
    depth_end = depth + a.range[1];
  } else if (a.range) {
    place.row += a.range[0];
    row_end = a.range[0] + a.range[1];
  }
  if (place.row >= row_end) return;

  __shared__ slab xs, ws;
  const int first_row = threadIdx.x / SIDE, first_column = threadIdx.x % SIDE;
  sum_t sums[SHARE][SHARE] = {};
  for (; depth < depth_end; depth += DEPTH) {
    stage(xs, (const x_t *)a.x + p.offset(a.x_strides, place.row, depth), a.x_strides[ROW],
          a.x_strides[COLUMN], row_end - place.row, depth_end - depth);
    stage(ws, (const w_t *)a.w + p.offset(a.w_strides, depth, place.column), a.w_strides[COLUMN],
          a.w_strides[ROW], a.n - place.column, depth_end - depth);
    __syncthreads();
#pragma unroll 4
    for (int d = 0; d < DEPTH; ++d) {
#pragma unroll
      for (int r = 0; r < SHARE; ++r) {
#pragma unroll
        for (int c = 0; c < SHARE; ++c) {
          sums[r][c] =
              multiply_add(xs[d][first_row + r * SIDE], ws[d][first_column + c * SIDE], sums[r][c]);
        }
      }
    }
    __syncthreads();
  }

  // A row of sums at a time moves to the front, so the code that stores them is not repeated.
#pragma unroll 1
  for (int r = 0; r < SHARE; ++r) {
    const int64_t row = place.row + first_row + r * SIDE;
#pragma unroll
    for (int c = 0; c < SHARE; ++c) {
      const int64_t column = place.column + first_column + c * SIDE;
      if (row < row_end && column < a.n) p.finish(row, column, sums[0][c]);
#pragma unroll
      for (int later = 1; later < SHARE; ++later) sums[later - 1][c] = sums[later][c];
    }
  }
}
