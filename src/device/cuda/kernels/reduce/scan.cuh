// See scan.c. With GIVES_TOTALS, only the last running result of each segment is stored.
#include "device/cuda/kernels/lines.cuh"
#include "device/cuda/kernels/reduce/rule.cuh"

KERNEL(THREADS) {
  FOR_EACH_ITEM(item, a.item_count) {
    // Neighbouring threads take whichever lie closer in memory: lines, or segments of one.
    int64_t slow = item;
    const int64_t fast = a.fastest.take(slow), segment = IS_ABREAST ? slow : fast;
    const auto index = a.lines.index_of(IS_ABREAST ? fast : slow);
    const auto out = LINE_OF(out, index);
    const auto out_positions = LINE_OF(out_positions, index);

    accumulator_t result = (accumulator_t)a.identity;
    int64_t position = 0;
    if (has_carry && segment > 0) {
      result = LINE_OF(carry, index).get<accumulator_t>(segment - 1);
      position = LINE_OF(carry_positions, index).get<int64_t>(segment - 1);
    }
    const int64_t end = min((segment + 1) * SEGMENT, a.length);
#pragma unroll 2
    for (int64_t at = segment * SEGMENT; at < end; at += VECTOR) {
      auto values = LINE_OF(x, index).load<accumulator_t>(at, end);
      auto positions = LINE_OF(x_positions, index).load<int64_t>(at, end);
#pragma unroll
      for (int i = 0; i < VECTOR; ++i) {
        if (!is_inside(at, i, end)) continue;
        result = step(result, values[i]);
        if (matches(values[i], result)) position = has_x_positions ? positions[i] : at + i;
        values[i] = result;
        positions[i] = position;
      }
      if constexpr (!GIVES_TOTALS) {
        out.store(at, end, values);
        out_positions.store(at, end, positions);
      }
    }
    if constexpr (GIVES_TOTALS) {
      out.set(result, segment);
      out_positions.set(position, segment);
    }
  }
}
