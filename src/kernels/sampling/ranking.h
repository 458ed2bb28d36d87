// The vector loops that find the largest of `count` dense scores without sorting them.
//
// They work on keys: integers that rise with the scores. The two zeros share a key, and so do all
// NaNs, whose key is the largest.
#ifndef BELAY_KERNELS_SAMPLING_RANKING_H_
#define BELAY_KERNELS_SAMPLING_RANKING_H_

#include <stdint.h>

#include "base/isa.h"

// Below the key of every score.
#define BELAY_NO_KEY INT32_MIN

typedef struct belay_key_range {
  int32_t least, greatest;
} belay_key_range;

// The two sides of a pivot.
typedef struct belay_key_split {
  int64_t count_from;   // of the keys that are no less than it
  double weight_below;  // of the others, which never falls as the pivot rises
} belay_key_split;

typedef struct belay_ranking_loops {
  belay_key_range (*make_keys)(int64_t count, const float *scores, int32_t *out_keys);

  // The places of the `k` largest keys, largest first and the earlier of equals first. It spoils
  // the keys, makes 2 `k` passes, and needs as many keys above BELAY_NO_KEY.
  void (*take_largest)(int64_t count, int32_t *keys, int64_t k, int32_t *out_places);

  // `weights` may be null.
  belay_key_split (*split)(int64_t count, const int32_t *keys, const float *weights, int32_t pivot);

  // Lists the places of the keys that are no less than `pivot`, in order, and gives their number.
  int64_t (*list_from)(int64_t count, const int32_t *keys, int32_t pivot, int32_t *out_places);

  // Stores `filler` over the scores whose keys are below `pivot`.
  void (*fill_below)(int64_t count, float *scores, int32_t pivot, float filler);
} belay_ranking_loops;

BELAY_ISA_DECLARE(belay_ranking_loops, belay_ranking);

#endif  // BELAY_KERNELS_SAMPLING_RANKING_H_
