// An elementwise chain with transposed inputs. An item is a tile of SIDE by SIDE elements, and
// those inputs pass through shared memory, so that warps read and write whole lines.

constexpr int PASSES = SIDE * SIDE / THREADS;
constexpr int LINES = THREADS / SIDE;  // that a block covers in one pass
constexpr int BATCH = 4;               // of passes whose results are stored together

// Each line is padded by a bank, so that a column lies in different banks.
template <access ACCESS, class T>
struct tile {
  static constexpr int PADDING = sizeof(T) < 4 ? 4 / sizeof(T) : 1;
  T cells[ACCESS == TILED ? SIDE : 1][ACCESS == TILED ? SIDE + PADDING : 1];  // by column
};

template <access ACCESS, class T>
__forceinline__ void fill(tile<ACCESS, T> &shared, const T *x, const integers<RANK> &strides,
                          const integers<RANK> &corner, int rows, int columns) {
  if constexpr (ACCESS == TILED) {
    const int row = threadIdx.x % SIDE;
    const int column = threadIdx.x / SIDE;
    const int64_t step = LINES * strides[RANK - 1];
    const T *from = x + offset_of(corner, strides) + row + column * strides[RANK - 1];
    T values[PASSES] = {};
#pragma unroll
    for (int pass = 0; pass < PASSES; ++pass, from += step)
      if (row < rows && pass * LINES < columns - column) values[pass] = *from;
#pragma unroll
    for (int pass = 0; pass < PASSES; ++pass)
      shared.cells[column + pass * LINES][row] = values[pass];
  }
}

__forceinline__ int64_t offset_in(const integers<RANK> &strides, const integers<RANK> &corner,
                                  int row, int column) {
  return offset_of(corner, strides) + row * strides[RANK - 2] + column * strides[RANK - 1];
}

template <access ACCESS, class T>
__forceinline__ T fetch(const tile<ACCESS, T> &shared, const T *x, const integers<RANK> &strides,
                        const integers<RANK> &corner, int row, int column) {
  if constexpr (ACCESS == TILED) return shared.cells[column][row];
  return x[ACCESS == UNIFORM ? 0 : offset_in(strides, corner, row, column)];
}

KERNEL(THREADS) {
#define DECLARE(x) __shared__ tile<x##_access, x##_t> x##_tile;
  EACH_INPUT(DECLARE)
  for (int64_t item = blockIdx.x; item < a.item_count; item += gridDim.x) {
    integers<RANK> corner = a.items.index_of(item);
    corner[RANK - 2] *= SIDE;
    corner[RANK - 1] *= SIDE;
    const int rows = (int)min(a.rows - corner[RANK - 2], (int64_t)SIDE);
    const int columns = (int)min(a.columns - corner[RANK - 1], (int64_t)SIDE);
#define FILL(x) fill(x##_tile, a.x, a.x##_strides, corner, rows, columns);
    EACH_INPUT(FILL)
    __syncthreads();
    const int column = threadIdx.x % SIDE;
#define FETCH(x) fetch(x##_tile, a.x, a.x##_strides, corner, row, column),
    const int first_row = threadIdx.x / SIDE;
    out_t *to = a.out + offset_in(a.out_strides, corner, first_row, column);
#pragma unroll 1
    for (int top = first_row; top < rows && column < columns; top += BATCH * LINES) {
      // No load may pass a store, so they all come first. Rows past the end repeat the top one.
      out_t results[BATCH];
#pragma unroll
      for (int i = 0; i < BATCH; ++i) {
        const int row = top + i * LINES < rows ? top + i * LINES : top;
        results[i] = compute(EACH_INPUT(FETCH) 0);
      }
#pragma unroll
      for (int i = 0; i < BATCH; ++i, to += LINES * a.out_strides[RANK - 2])
        if (top + i * LINES < rows) *to = results[i];
    }
    __syncthreads();
  }
}
