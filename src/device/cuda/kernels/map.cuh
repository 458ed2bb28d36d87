// An elementwise chain. An item is WIDTH neighbours in a row, and a thread loads UNROLL items
// before it computes any.

// `count` is that of the elements left in the row. Those past it are zero.
template <access ACCESS, class T>
__forceinline__ pack<T, WIDTH> load_item(const T *x, const integers<RANK> &strides,
                                         const integers<RANK> &index, int64_t count) {
  const T *from = ACCESS == UNIFORM ? x : x + offset_of(index, strides);
  if (ACCESS == PACKED && count >= WIDTH) return load_pack<WIDTH>(from);
  const int64_t step = ACCESS == PACKED ? 1 : ACCESS == STRIDED ? strides[RANK - 1] : 0;
  pack<T, WIDTH> values = {};
#pragma unroll
  for (int i = 0; i < WIDTH; ++i)
    if (i == 0 || ACCESS == UNIFORM || ACCESS == REPEATED || i < count) values[i] = from[i * step];
  return values;
}

__forceinline__ void store_item(out_t *to, const pack<out_t, WIDTH> &values, int64_t count) {
  if (count >= WIDTH) return store_pack(to, values);
#pragma unroll
  for (int i = 0; i < WIDTH - 1; ++i)
    if (i < count) to[i] = values[i];
}

KERNEL(THREADS) {
  constexpr int SPAN = THREADS * UNROLL;
  for (int64_t first = (int64_t)blockIdx.x * SPAN + threadIdx.x; first < a.item_count;
       first += (int64_t)gridDim.x * SPAN) {
#define DECLARE(x) pack<x##_t, WIDTH> x##_values[UNROLL];
    EACH_INPUT(DECLARE)
    int64_t offsets[UNROLL];
    int64_t counts[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; ++u) {
      if (first + u * THREADS >= a.item_count) break;
      integers<RANK> index = a.items.index_of(first + u * THREADS);
      index[RANK - 1] *= WIDTH;
      counts[u] = WIDTH == 1 ? 1 : a.columns - index[RANK - 1];
      offsets[u] = offset_of(index, a.out_strides);
#define LOAD(x) x##_values[u] = load_item<x##_access>(a.x, a.x##_strides, index, counts[u]);
      EACH_INPUT(LOAD)
    }
#pragma unroll
    for (int u = 0; u < UNROLL; ++u) {
      if (first + u * THREADS >= a.item_count) break;
      pack<out_t, WIDTH> results;
#define VALUE(x) x##_values[u][i],
#pragma unroll
      for (int i = 0; i < WIDTH; ++i) results[i] = compute(EACH_INPUT(VALUE) 0);
      store_item(a.out + offsets[u], results, counts[u]);
    }
  }
}
