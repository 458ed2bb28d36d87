// A belay_resampling that came as the words of an argument.
#pragma once

#include "kernels/resample/filter.h"

template <int COUNT>
__forceinline__ belay_resampling axis_at(const integers<COUNT> &words, int number) {
  belay_resampling axis;
  memcpy(&axis, &words[number * sizeof axis / sizeof(int64_t)], sizeof axis);
  return axis;
}
