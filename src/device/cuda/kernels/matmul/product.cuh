// What the kernels of y = alpha x w + beta addend share.
//
//   m, n, k, products    x is m by k, and w is k by n, in each of the products
//   batch                their shape, of RANK dimensions
//   x, w, y, addend      as bytes. The addend may be null
//   x_strides and so on  for the batch, then the rows, then the columns
//   y_type, addend_type  arguments, since they matter once for each sum
//   partials             null, unless the grid's second dimension splits the depth
#pragma once

constexpr int ROW = RANK, COLUMN = RANK + 1;

__forceinline__ float load_as(int64_t type, const char *from, int64_t offset) {
  if (type == FLOAT16) return widen(((const half *)from)[offset]);
  if (type == BFLOAT16) return widen(((const bfloat *)from)[offset]);
  return ((const float *)from)[offset];
}

__forceinline__ void store_as(int64_t type, char *to, int64_t offset, float value) {
  if (type == FLOAT16)
    ((half *)to)[offset] = convert<half>(value);
  else if (type == BFLOAT16)
    ((bfloat *)to)[offset] = convert<bfloat>(value);
  else
    ((float *)to)[offset] = value;
}

// One product of the batch.
struct product {
  const arguments &a;
  const int64_t number;
  const integers<RANK> index = a.batch.index_of(number);

  __forceinline__ int64_t offset(const integers<RANK + 2> &strides, int64_t row,
                                 int64_t column) const {
    return offset_of(index, strides) + row * strides[ROW] + column * strides[COLUMN];
  }

  __forceinline__ float beta() const { return has_beta ? convert<float>(*a.beta) : 1; }

  // Stores the element of y whose whole sum is `sum`.
  __forceinline__ void finish(int64_t row, int64_t column, sum_t sum) const {
    const int64_t to = offset(a.y_strides, row, column);
    if constexpr (is_same<sum_t, float>) {
      const float alpha = has_alpha ? convert<float>(*a.alpha) : 1;
      float value = alpha == 0 ? 0 : (float)sum * alpha;
      if (a.addend && beta() != 0) {
        const int64_t from = offset(a.addend_strides, row, column);
        value = fmaf(beta(), load_as(a.addend_type, a.addend, from), value);
      }
      store_as(a.y_type, a.y, to, value);
    } else {
      ((sum_t *)a.y)[to] = sum;
    }
  }

  // The same for this block's part of the sum, which combine.cuh finishes if there are others.
  __forceinline__ void deliver(int64_t row, int64_t column, sum_t sum) const {
    if (a.partials)
      a.partials[((blockIdx.y * a.products + number) * a.m + row) * a.n + column] = sum;
    else
      finish(row, column, sum);
  }
};

// The part of y that a block has. Blocks that share columns of w are neighbours, so that all but
// the first find them in the cache.
struct block_place {
  int64_t row, column, product_number;
};

template <class Arguments>
__forceinline__ block_place place_block(const Arguments &a, int rows, int columns) {
  int64_t rest = blockIdx.x;
  const int64_t row = a.row_blocks.take(rest) * rows;
  const int64_t column = a.column_blocks.take(rest) * columns;
  return {row, column, rest};
}
