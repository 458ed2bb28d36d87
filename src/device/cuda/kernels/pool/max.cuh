// Max pooling. The positions may be bytes at any address.
#include "device/cuda/kernels/pool/windows.cuh"

struct candidate {
  x_t value;
  int position;  // -1 for none
};

// The last NaN, or else the first maximum.
__forceinline__ candidate better(candidate a, candidate b) {
  if (a.position < 0 || b.position < 0) return a.position < 0 ? b : a;
  const candidate early = a.position < b.position ? a : b, late = a.position < b.position ? b : a;
  return late.value > early.value || late.value != late.value ? late : early;
}

KERNEL(256) {
  const belay_window window = window_of(a);
  const x_t lowest = convert<x_t>(__uint_as_float(0xff800000));  // an integer saturates
  FOR_EACH_ITEM(item, a.count * TEAM) {
    const site at = a.output_planes.index_of(item / TEAM);
    const x_t *plane = a.x + at[0] * belay_window_inputs(&window);
    candidate best = {lowest, -1};
    share_window(window, at, [&](int position) {
      best = better(best, {plane[position], position});
    });
    best = warp_reduce<TEAM>(best, [](candidate x, candidate y) { return better(x, y); });
    if (item % TEAM != 0) continue;
    a.y[item / TEAM] = best.value;
    constexpr int PIECES = sizeof(int) / sizeof(positions_t);
#pragma unroll
    for (int i = 0; has_positions && i < PIECES; ++i)
      a.positions[item / TEAM * PIECES + i] = (positions_t)(best.position >> 8 * i);
  }
}
