// An elementwise chain. An item is WIDTH neighbours in a row, and a thread loads UNROLL items
// before it computes any.

// A dense row needs no multiplication for its last dimension.
template <access ACCESS>
__forceinline__ int64_t offset_by(integers<RANK> strides, const integers<RANK> &index) {
  if (ACCESS == PACKED || ACCESS == REPEATED) strides[RANK - 1] = ACCESS == PACKED;
  return ACCESS == UNIFORM ? 0 : offset_of(index, strides);
}

// `count` is that of the elements left in the row. Those past it are zero.
template <access ACCESS, class T>
__forceinline__ pack<T, WIDTH> load_item(const T *x, const integers<RANK> &strides,
                                         const integers<RANK> &index, int count) {
  const T *from = x + offset_by<ACCESS>(strides, index);
  if (ACCESS == PACKED && count >= WIDTH) return load_pack<WIDTH>(from);
  const int64_t step = ACCESS == PACKED ? 1 : ACCESS == STRIDED ? strides[RANK - 1] : 0;
  pack<T, WIDTH> values = {};
#pragma unroll
  for (int i = 0; i < WIDTH; ++i)
    if (i == 0 || ACCESS == UNIFORM || ACCESS == REPEATED || i < count) values[i] = from[i * step];
  return values;
}

__forceinline__ void store_item(out_t *to, const pack<out_t, WIDTH> &values, int count) {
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
    integers<RANK> indices[UNROLL];
    int counts[UNROLL];
    bool are_whole = true;
#pragma unroll
    for (int u = 0; u < UNROLL; ++u) {
      // Items past the end repeat the first, and are not stored.
      const int64_t item = first + u * THREADS;
      indices[u] = a.items.index_of(item < a.item_count ? item : first);
      indices[u][RANK - 1] *= WIDTH;
      counts[u] = WIDTH == 1 ? 1 : (int)min(a.columns - indices[u][RANK - 1], (int64_t)WIDTH);
      are_whole = are_whole && counts[u] == WIDTH;
    }
    // With a branch between two loads, the second would wait for the first to be unpacked.
#define LOAD(x) x##_values[u] = load_item<x##_access>(a.x, a.x##_strides, indices[u], count);
    const auto load = [&](bool is_whole) {
#pragma unroll
      for (int u = 0; u < UNROLL; ++u) {
        const int count = is_whole ? WIDTH : counts[u];
        EACH_INPUT(LOAD)
      }
    };
    are_whole ? load(true) : load(false);
#pragma unroll
    for (int u = 0; u < UNROLL; ++u) {
      if (first + u * THREADS >= a.item_count) break;
      pack<out_t, WIDTH> results;
#define VALUE(x) x##_values[u][i],
#pragma unroll
      for (int i = 0; i < WIDTH; ++i) results[i] = compute(EACH_INPUT(VALUE) 0);
      store_item(a.out + offset_by<out_access>(a.out_strides, indices[u]), results, counts[u]);
    }
  }
}
