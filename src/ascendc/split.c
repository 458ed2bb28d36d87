// Sharing a matrix product out between cores, and cutting each share into steps of the cube.
#include "ascendc/matrices.h"

enum { M, N, K };

// The size of each of at most `pieces` parts. It is a multiple of `unit` unless there is one part.
static int64_t share_of(int64_t total, int64_t pieces, int64_t unit) {
  return belay_min(total, belay_round_up(belay_ceil_div(total, pieces), unit));
}

// Small pieces come first, and then square ones. Kernels often assume even pieces, so those count
// as half their size.
static void share_out(belay_core_split *split) {
  const int32_t given[] = {split->single[M], split->single[N]};
  int64_t best[2] = {INT64_MAX};
  for (int64_t down = 1; down <= split->cores; ++down) {
    for (int64_t across = 1; down * across <= split->cores; ++across) {
      int64_t sizes[2];
      for (int axis = M; axis <= N; ++axis)
        sizes[axis] = given[axis] > 0
                          ? given[axis]
                          : share_of(split->shape[axis], axis == M ? down : across,
                                     split->base[axis] > 0 ? split->base[axis] : CORE_FRACTAL_ROWS);
      const bool is_even = split->shape[M] % sizes[M] == 0 && split->shape[N] % sizes[N] == 0;
      const int64_t cost[] = {sizes[M] * sizes[N] * (is_even ? 1 : 2), sizes[M] + sizes[N]};
      if (cost[0] == best[0] ? cost[1] >= best[1] : cost[0] > best[0]) continue;
      memcpy(best, cost, sizeof best);
      split->single[M] = (int32_t)sizes[M];
      split->single[N] = (int32_t)sizes[N];
    }
  }
}

belay_status belay_core_split_product(belay_core_split *split) {
  enum { USUAL_BASE = 128, MAX_CORES = 1024 };
  int32_t *base = split->base;
  for (int axis = M; axis <= K; ++axis) {
    if (split->shape[axis] <= 0)
      return belay_fail(BELAY_INVALID_ARGUMENT, "%c is %d, but must be above 0", "MNK"[axis],
                        split -> shape[axis]);
    if (base[axis] > 0 && base[axis] % (axis == K ? 8 : CORE_FRACTAL_ROWS) != 0)
      return belay_fail(BELAY_INVALID_ARGUMENT, "base%c is %d, but must be a multiple of 16",
                        "MNK"[axis], base[axis]);
  }
  split->cores = (int32_t)belay_max(1, belay_min(split->cores, MAX_CORES));
  share_out(split);
  if (split->single[K] <= 0) split->single[K] = split->shape[K];
  split->cores = (int32_t)(belay_ceil_div(split->shape[M], split->single[M]) *
                           belay_ceil_div(split->shape[N], split->single[N]));

  belay_core_platform platform;
  belay_core_describe_platform(&platform);
  const int64_t sums = platform.memory_bytes[BELAY_CORE_L0C] / 4;
  const int64_t operands = platform.memory_bytes[BELAY_CORE_L0A] / split->element_bytes;
  for (int axis = M; axis <= K; ++axis) {
    const int64_t room = axis == K ? operands / belay_max(base[M], base[N])
                                   : sums / belay_max(base[!axis], CORE_FRACTAL_ROWS);
    const int64_t whole = belay_round_up(split->single[axis], CORE_FRACTAL_ROWS);
    if (base[axis] <= 0)
      base[axis] = (int32_t)belay_max(
          CORE_FRACTAL_ROWS, belay_min(belay_min(USUAL_BASE, whole), room & -CORE_FRACTAL_ROWS));
  }
  if ((int64_t)base[M] * base[N] > sums || belay_max(base[M], base[N]) * base[K] > operands)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "a step of %d by %d by %d does not fit the cube's buffers", base[M], base[N],
                      base[K]);
  return BELAY_OK;
}
