// Applies the table of taps.cuh, or with IS_TRANSPOSED its transpose, along the middle of three
// dimensions.

// The first output whose inputs end after `input`. Both ends only move forward.
__forceinline__ int first_reaching(const arguments &a, int input) {
  int low = 0, high = a.sources;
  while (low < high) {
    const int middle = low + (high - low) / 2;
    if (a.spans[2 * (int64_t)middle + 1] > input)
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

KERNEL(256) {
  const int64_t inner = a.results.dims[2].size;
  FOR_EACH_ITEM(item, a.count) {
    const integers<3> at = a.results.index_of(item);
    const int64_t i = at[1];
    const x_t *line = a.x + at[0] * a.sources * inner + at[2];
    y_t sum = 0;
    if constexpr (IS_TRANSPOSED) {
      for (int64_t o = first_reaching(a, i); o < a.sources && a.spans[2 * o] <= i; ++o)
        sum = multiply_add(line[o * inner], (y_t)a.weights[o * a.width + i - a.spans[2 * o]], sum);
    } else {
      const int first = a.spans[2 * i], end = a.spans[2 * i + 1];
      for (int input = first; input < end; ++input)
        sum = multiply_add(line[input * inner], (y_t)a.weights[i * a.width + input - first], sum);
    }
    a.y[item] = sum;
  }
}
