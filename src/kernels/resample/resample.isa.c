// The float32 loops of a resampling pass. All of them add the taps in the same order.
#include "kernels/resample/resample.h"
#include "base/arith.h"
#include "kernels/vector/vector.h"

// The weighted sum of `count` vectors of `lanes` elements, `stride` apart.
BELAY_INLINE vf32 combine(const float *from, int64_t stride, const float *weights, int64_t count,
                          int64_t lanes) {
  vf32 sum = vf32_zero();
  for (int64_t k = 0; k < count; ++k)
    sum = vf32_fma(vf32_load_as(ACL_FLOAT, from, k * stride, lanes), vf32_splat(weights[k]), sum);
  return sum;
}

static void combine_rows(const float *rows, const float *weights, int64_t count, int64_t inner,
                         float *to) {
  int64_t i = 0;
  for (; i + VF32_LANES <= inner; i += VF32_LANES)
    vf32_store(to + i, combine(rows + i, inner, weights, count, VF32_LANES));
  if (i < inner)
    vf32_store_partial(to + i, inner - i, combine(rows + i, inner, weights, count, inner - i));
}

BELAY_INLINE vf32 apply_at(const belay_band *band, int64_t i, const float *from, int64_t lanes) {
  return combine(from + band->firsts[i] * lanes, lanes,
                 (const float *)band->weights + band->starts[i],
                 band->starts[i + 1] - band->starts[i], lanes);
}

// Transposes a vector's worth of lines into `buffer`, so that each line gets a lane.
static void apply_across_lines(const belay_band *band, const float *from, float *buffer,
                               float *to) {
  vf32 square[VF32_LANES];
  for (int64_t i = 0; i < band->from_size; i += VF32_LANES) {
    const int64_t count = belay_min(band->from_size - i, VF32_LANES);
    for (int line = 0; line < VF32_LANES; ++line)
      square[line] = vf32_load_as(ACL_FLOAT, from, line * band->from_size + i, count);
    vf32_transpose(square);
    for (int64_t k = 0; k < count; ++k) vf32_store(buffer + (i + k) * VF32_LANES, square[k]);
  }
  for (int64_t i = 0; i < band->to_size; i += VF32_LANES) {
    const int64_t count = belay_min(band->to_size - i, VF32_LANES);
    for (int64_t k = 0; k < count; ++k) square[k] = apply_at(band, i + k, buffer, VF32_LANES);
    vf32_transpose(square);
    for (int line = 0; line < VF32_LANES; ++line)
      vf32_store_as(ACL_FLOAT, to, line * band->to_size + i, count, square[line]);
  }
}

static void apply_to_lines(const belay_band *band, const float *from, int64_t count, float *buffer,
                           float *to) {
  int64_t line = 0;
  for (; buffer && line + VF32_LANES <= count; line += VF32_LANES)
    apply_across_lines(band, from + line * band->from_size, buffer, to + line * band->to_size);
  for (; line < count; ++line) {
    for (int64_t i = 0; i < band->to_size; ++i)
      to[line * band->to_size + i] = apply_at(band, i, from + line * band->from_size, 1)[0];
  }
}

const belay_resample_table BELAY_ISA_NAME(belay_resample_f32) = {.combine_rows = combine_rows,
                                                                 .apply_to_lines = apply_to_lines};
