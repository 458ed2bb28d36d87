#include "kernels/sampling/ranking.h"

#include "base/arith.h"
#include "kernels/vector/vector.h"

enum {
  LANES = VF32_LANES,
  BLOCK = 1024  // weights that are summed in float32
};

BELAY_INLINE vi32 splat(int32_t x) { return (vi32){0} + x; }

BELAY_INLINE vi32 choose(vi32 mask, vi32 a, vi32 b) {
  return (vi32)vf32_select(mask, (vf32)a, (vf32)b);
}

// Compilers make one instruction of this loop.
BELAY_INLINE vi32 greater(vi32 a, vi32 b) {
  vi32 result = {0};
  for (int lane = 0; lane < LANES; ++lane) result[lane] = a[lane] > b[lane] ? a[lane] : b[lane];
  return result;
}

BELAY_INLINE vi32 lane_numbers(void) {
  vi32 numbers = {0};
#pragma GCC unroll 16
  for (int lane = 0; lane < LANES; ++lane) numbers[lane] = lane;
  return numbers;
}

// The greatest of the lanes, in each of them.
BELAY_INLINE vi32 greatest_lane(vi32 x) {
#pragma GCC unroll 4
  for (int step = LANES / 2; step > 0; step /= 2)
    x = greater(x, (vi32)vf32_permute((vf32)x, lane_numbers() ^ step));
  return x;
}

BELAY_INLINE vi32 keys_of(vf32 scores) {
  const vi32 magnitude = (vi32)vf32_abs(scores);
  const vi32 negative = (vi32)scores >> 31;
  return choose(magnitude > 0x7f800000, splat(0x7f800001), (magnitude ^ negative) - negative);
}

// The lanes past `count` get BELAY_NO_KEY.
BELAY_INLINE vi32 load_keys(const int32_t *keys, int64_t count) {
  if (count >= LANES) return (vi32)vf32_load(keys);
  return choose(vi32_first(count), (vi32)vf32_load_partial(keys, count), splat(BELAY_NO_KEY));
}

static belay_key_range make_keys(int64_t count, const float *scores, int32_t *out_keys) {
  vi32 negated_least = splat(BELAY_NO_KEY), greatest = splat(BELAY_NO_KEY);
  for (int64_t i = 0; i < count; i += LANES) {
    const int64_t part = belay_min(LANES, count - i);
    vi32 keys = keys_of(vf32_load_as(ACL_FLOAT, scores, i, part));
    vf32_store_as(ACL_FLOAT, out_keys, i, part, (vf32)keys);
    if (part < LANES) keys = choose(vi32_first(part), keys, splat(keys[0]));
    negated_least = greater(negated_least, -keys);
    greatest = greater(greatest, keys);
  }
  return (belay_key_range){-greatest_lane(negated_least)[0], greatest_lane(greatest)[0]};
}

// The pass that finds the next largest key also removes the last one, with stores of whole vectors
// that the following loads can be served from.
static void take_largest(int64_t count, int32_t *keys, int64_t k, int32_t *out_places) {
  const vi32 none = splat(BELAY_NO_KEY);
  vi32 taken = splat(-1);
  for (int64_t j = 0; j < k; ++j) {
    vi32 best = none, negated_place = none;
    for (int64_t i = 0; i < count; i += LANES) {
      const vi32 left =
          choose(lane_numbers() + (int32_t)i == taken, none, load_keys(keys + i, count - i));
      vf32_store_as(ACL_FLOAT, keys, i, belay_min(LANES, count - i), (vf32)left);
      best = greater(best, left);
    }
    best = greatest_lane(best);
    for (int64_t i = 0; i < count; i += LANES) {
      const vi32 is_best = load_keys(keys + i, count - i) == best;
      negated_place = greater(negated_place, choose(is_best, -(lane_numbers() + (int32_t)i), none));
    }
    taken = -greatest_lane(negated_place);
    out_places[j] = taken[0];
  }
}

static belay_key_split split(int64_t count, const int32_t *keys, const float *weights,
                             int32_t pivot) {
  belay_key_split result = {0};
  vi32 counts = {0};
  for (int64_t start = 0; start < count; start += BLOCK) {
    const int64_t end = belay_min(count, start + BLOCK);
    vf32 sums = vf32_zero();
    for (int64_t i = start; i < end; i += LANES) {
      const vi32 stays = load_keys(keys + i, end - i) >= pivot;
      counts -= stays;
      if (!weights) continue;
      sums += vf32_select(stays, vf32_zero(),
                          vf32_load_as(ACL_FLOAT, weights, i, belay_min(LANES, end - i)));
    }
    result.weight_below += vf32_sum(sums);
  }
  for (int lane = 0; lane < LANES; ++lane) result.count_from += counts[lane];
  return result;
}

static int64_t list_from(int64_t count, const int32_t *keys, int32_t pivot, int32_t *out_places) {
  int64_t listed = 0;
  for (int64_t start = 0; start < count; start += LANES) {
    if (!vi32_any(load_keys(keys + start, count - start) >= pivot)) continue;
    for (int64_t i = start; i < belay_min(count, start + LANES); ++i) {
      out_places[listed] = (int32_t)i;
      listed += keys[i] >= pivot;
    }
  }
  return listed;
}

static void fill_below(int64_t count, float *scores, int32_t pivot, float filler) {
  for (int64_t i = 0; i < count; i += LANES) {
    const int64_t part = belay_min(LANES, count - i);
    const vf32 x = vf32_load_as(ACL_FLOAT, scores, i, part);
    vf32_store_as(ACL_FLOAT, scores, i, part,
                  vf32_select(keys_of(x) < pivot, vf32_splat(filler), x));
  }
}

const belay_ranking_loops BELAY_ISA_NAME(belay_ranking) = {make_keys, take_largest, split,
                                                           list_from, fill_below};
