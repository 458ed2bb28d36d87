// Cuts a window's outputs into regions: boxes in which every output has the same taps inside the
// input. A 3 x 3 window with padding has nine: the middle, four edges and four corners.
#ifndef BELAY_KERNELS_CONV_REGIONS_H_
#define BELAY_KERNELS_CONV_REGIONS_H_

#include "kernels/conv/window.h"

enum { BELAY_SEGMENTS_MAX = 12 };

// The side of a region: outputs [begin, end) of an axis. `taps` are those of the first.
typedef struct belay_segment {
  int64_t begin, end;
  belay_span taps;
} belay_segment;

typedef struct belay_regions {
  int64_t count;
  int64_t counts[BELAY_AXES];
  belay_segment segments[BELAY_AXES][BELAY_SEGMENTS_MAX];
} belay_regions;

typedef struct belay_region {
  const belay_segment *sides[BELAY_AXES];
  int64_t outputs, taps;
} belay_region;

// False if an axis has too many segments. The window must have taps.
bool belay_regions_init(const belay_window *window, belay_regions *out_regions);

belay_region belay_regions_at(const belay_regions *regions, int64_t number);

#endif  // BELAY_KERNELS_CONV_REGIONS_H_
