// Marks each slice that differs from the one before it.
#include "device/cuda/kernels/sort/format.cuh"
#include "device/cuda/kernels/sort/slices.cuh"

KERNEL(THREADS) {
  FOR_EACH_ITEM(at, a.item_count) {
    bool differs = at == 0;
    for (int64_t outer = 0; !differs && outer < a.x_shape.dims[0].size; ++outer) {
      for (int64_t inner = 0; !differs && inner < a.x_shape.dims[2].size; ++inner) {
        const belay_key key = belay_key_of(format_of(a), element_of(a, outer, at, inner));
        differs = key != belay_key_of(format_of(a), element_of(a, outer, at - 1, inner)) ||
                  belay_key_exceeds_infinity(a.infinity, key);
      }
    }
    a.heads[at] = differs;
  }
}
