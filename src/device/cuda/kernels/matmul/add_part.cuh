// Adds `part`, which is exact in float32, to the integer sums of a product. After the last part, it
// stores them in `out` with their bias and scales.
KERNEL(256) {
  FOR_EACH_ITEM(item, a.count) {
    uint32_t sum = (uint32_t)(int32_t)a.part[item] + (a.is_first ? 0 : a.sums[item]);
    if (!a.is_last) {
      a.sums[item] = sum;
      continue;
    }
    const integers<RANK> index = a.shape.index_of(item);
    constexpr bool adds_first = is_same<bias_t, int32_t>;
    if constexpr (has_bias && adds_first) sum += (uint32_t)convert<int32_t>(a.bias[offset_of(index, a.bias_strides)]);
    out_t *to = a.out + offset_of(index, a.out_strides);
    if constexpr (is_same<out_t, int32_t>) {
      *to = convert<out_t>((int32_t)sum);
    } else {
      float value =
          (float)(int32_t)sum * convert<float>(a.columns[offset_of(index, a.columns_strides)]);
      if constexpr (has_rows) value *= convert<float>(a.rows[offset_of(index, a.rows_strides)]);
      if constexpr (has_bias && !adds_first)
        value += convert<float>(a.bias[offset_of(index, a.bias_strides)]);
      *to = convert<out_t>(value);
    }
  }
}
