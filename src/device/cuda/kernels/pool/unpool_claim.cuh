// Checks the positions of an unpooling, and fills in the claims.
#include "device/cuda/kernels/pool/claims.cuh"

KERNEL(256) {
  FOR_EACH_ITEM(item, a.count) {
    const int64_t position = position_at(a, item);
    if (position < a.lowest || position >= a.result_plane.size) {
      raise_fault(a, item, position, a.result_plane.size);
    } else if (position >= 0) {
      int64_t plane = item;
      const uint32_t source = a.value_plane.take(plane);
      claims *to = (claims *)a.claims + plane * a.result_plane.size + position;
      atomicAdd(&to->count, 1U);
      atomicMax(&to->first_complement, ~source);
      atomicMax(&to->last, source);
    }
  }
}
