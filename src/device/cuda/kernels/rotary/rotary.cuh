// A thread has both elements of each of its pairs, so y may be x. They are neighbours in one pack
// if IS_NEAR, and otherwise at the same place in two.
#include "device/cuda/kernels/lines.cuh"

constexpr int PACKS = IS_NEAR ? 1 : 2;

KERNEL(THREADS) {
  FOR_EACH_ITEM(item, a.item_count) {
    int64_t number = item;
    int64_t at = a.packs.take(number) * VECTOR;
    if constexpr (!IS_NEAR) at += a.distance.quotient(at) * a.distance.size;
    const auto index = a.lines.index_of(number);

    pack<float, VECTOR> x[PACKS], cos[PACKS], sin[PACKS], y[PACKS];
#pragma unroll
    for (int p = 0; p < PACKS; ++p) {
      x[p] = LINE_OF(x, index).load<float>(at + p * a.distance.size, a.length);
      cos[p] = LINE_OF(cos, index).load<float>(at + p * a.distance.size, a.length);
      sin[p] = LINE_OF(sin, index).load<float>(at + p * a.distance.size, a.length);
    }
#pragma unroll
    for (int i = 0; i < VECTOR; i += IS_NEAR ? 2 : 1) {
      constexpr int FAR = PACKS - 1;
      const int j = IS_NEAR ? i + 1 : i;
      const float sin_a = -sin[0][i], sin_b = sin[FAR][j];
      y[0][i] = fmaf(x[0][i], cos[0][i], x[FAR][j] * (a.is_transposed ? sin_b : sin_a));
      y[FAR][j] = fmaf(x[FAR][j], cos[FAR][j], x[0][i] * (a.is_transposed ? sin_a : sin_b));
    }
#pragma unroll
    for (int p = 0; p < PACKS; ++p)
      LINE_OF(y, index).store(at + p * a.distance.size, a.length, y[p]);
  }
}
