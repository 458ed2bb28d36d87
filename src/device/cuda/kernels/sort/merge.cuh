// Merges pairs of runs. An element's new place is its old one, plus the number of elements of the
// other run that precede it.
#include "device/cuda/kernels/search.cuh"
#include "kernels/sort/key.h"

// Not positive for a run past the last.
__forceinline__ int64_t size_of(const arguments &a, int64_t run) {
  return min(a.length - run * a.span.size, a.kept.size);
}

KERNEL(THREADS) {
  FOR_EACH_ITEM(item, a.item_count) {
    int64_t line = item;
    const int64_t at = a.kept.take(line), run = a.runs.take(line);
    if (at >= size_of(a, run)) continue;
    const belay_keyed *from = (const belay_keyed *)a.from + line * a.from_pitch;
    const belay_keyed element = from[run * a.kept.size + at];
    const belay_keyed *other = from + (run ^ 1) * a.kept.size;
    const bool yields_ties = run & 1;
    const int64_t place =
        at + count_leading(size_of(a, run ^ 1), [&](int64_t i) {
          return other[i].key < element.key || (yields_ties && other[i].key == element.key);
        });
    if (place < a.merged_kept)
      ((belay_keyed *)a.to)[line * a.to_pitch + (run >> 1) * a.merged_kept + place] = element;
  }
}
