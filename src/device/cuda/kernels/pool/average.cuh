// Average pooling. A warp's windows are large, so it adds reals in float64.
#include "device/cuda/kernels/pool/windows.cuh"

KERNEL(256) {
  const belay_pool pool = pool_of(a);
  FOR_EACH_ITEM(item, a.count * TEAM) {
    const site at = a.output_planes.index_of(item / TEAM);
    const x_t *plane = a.x + at[0] * belay_window_inputs(&pool.window);
    sum_t sum = 0;
    share_window(pool.window, at, [&](int position) { sum += plane[position]; });
    sum = warp_reduce<TEAM>(sum, plus());
    if (item % TEAM != 0) continue;
    const int64_t divisor = divisor_of(pool, at);
    if constexpr (is_real<sum_t>)
      a.y[item / TEAM] = sum / (sum_t)divisor;
    else  // the lowest integer over -1 is undefined
      a.y[item / TEAM] = divisor == -1 ? 0 - sum : (int64_t)sum / divisor;
  }
}
