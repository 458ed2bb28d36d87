// Vector lanes for the simplest formulas on types other than float32. They change no result.
#ifndef BELAY_KERNELS_MAP_NARROW_H_
#define BELAY_KERNELS_MAP_NARROW_H_

#include "kernels/map/formula.h"

typedef struct belay_narrow_lane {
  // Null for a formula whose row is not marked for this lane.
  belay_formula_loop *(*find)(const belay_formula *formula);
} belay_narrow_lane;

// Each BELAY_WRAPPING_FORMULA on int32, int64 and float64, and each BELAY_TRUTH_FORMULA on bool.
BELAY_ISA_DECLARE(belay_narrow_lane, belay_lane_wrapping_i32);
BELAY_ISA_DECLARE(belay_narrow_lane, belay_lane_wrapping_i64);
BELAY_ISA_DECLARE(belay_narrow_lane, belay_lane_wrapping_f64);
BELAY_ISA_DECLARE(belay_narrow_lane, belay_lane_truth);

#endif  // BELAY_KERNELS_MAP_NARROW_H_
