#include "kernels/conv/regions.h"

bool belay_regions_init(const belay_window *window, belay_regions *out_regions) {
  out_regions->count = 1;
  for (int a = 0; a < BELAY_AXES; ++a) {
    const belay_axis *axis = &window->axes[a];
    belay_segment *segments = out_regions->segments[a];
    const belay_span with_last_tap = belay_axis_outputs(axis, axis->kernel - 1);
    int64_t count = 0;
    for (int64_t output = 0; output < axis->output; output = segments[count - 1].end) {
      belay_span taps = belay_axis_taps(axis, output);
      if (taps.count == 0) taps = (belay_span){0};
      if (count == 0 || segments[count - 1].taps.skipped != taps.skipped ||
          segments[count - 1].taps.count != taps.count) {
        if (count == BELAY_SEGMENTS_MAX) return false;
        segments[count++] = (belay_segment){.begin = output, .taps = taps};
      }
      segments[count - 1].end =
          taps.count == axis->kernel ? with_last_tap.skipped + with_last_tap.count : output + 1;
    }
    out_regions->counts[a] = count;
    out_regions->count *= count;
  }
  return true;
}

belay_region belay_regions_at(const belay_regions *regions, int64_t number) {
  belay_region region = {.outputs = 1, .taps = 1};
  for (int a = BELAY_AXES - 1; a >= 0; --a) {
    const belay_segment *side = &regions->segments[a][number % regions->counts[a]];
    number /= regions->counts[a];
    region.sides[a] = side;
    region.outputs *= side->end - side->begin;
    region.taps *= side->taps.count;
  }
  return region;
}
