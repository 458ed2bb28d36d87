// A result has at most MOST elements, one to a way, and a thread makes a pack of results.
#include "device/cuda/kernels/reduce/partial.cuh"

KERNEL(THREADS) {
  FOR_EACH_ITEM(item, a.item_count) {
    const item_place place(a, item, 0);
    pack<x_t, VECTOR> x[MOST] = {};
#pragma unroll
    for (int at = 0; at < MOST; ++at)
      if (at < place.length) x[at] = load_pack<VECTOR>(place.element(a, at));
#pragma unroll
    for (int i = 0; i < VECTOR; ++i) {
      partial empty;
      empty.start(a, place.neighbour(a, i));
      const auto way = [&](int at) {
        partial one = empty;
        if (at < place.length) one.take(x[at][i], at);
        return one.value;
      };
      place.store(a, i, fold<MOST>(way));
    }
  }
}
