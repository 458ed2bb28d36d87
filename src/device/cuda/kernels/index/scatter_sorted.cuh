// A scatter whose points are sorted by their offsets, stably. An item is a pack of columns at one
// place in the sorted list, and the last place of each run of equal offsets does the run's work.
#include "device/cuda/kernels/index/update.cuh"
#include "device/cuda/kernels/search.cuh"
#include "kernels/sort/key.h"

KERNEL(THREADS, 4) {
  FOR_EACH_ITEM(item, a.item_count) {
    int64_t number = item;
    const auto column = a.columns.index_of(a.packs.take(number));
    const int64_t last = a.places.take(number);
    const belay_keyed *sorted = (const belay_keyed *)a.sorted + number * a.sorted_pitch;
    const belay_key key = sorted[last].key;
    if (last + 1 < a.places.size && sorted[last + 1].key == key) continue;

    int64_t first = last;
    if (!REPLACES && last > 0 && sorted[last - 1].key == key)
      first = count_leading(last, [&](int64_t at) { return sorted[at].key < key; });

    const auto line = a.lines.index_of(number);
    table_t *table = a.table + offset_of(line, a.table_lines) + offset_of(column, a.table_columns) +
                     a.offsets[number * a.places.size + sorted[last].index];
    const plain_t *plain =
        a.plain + offset_of(line, a.plain_lines) + offset_of(column, a.plain_columns);
    table_pack target = load_target(table);
#pragma unroll 4
    for (int64_t at = first; at <= last; ++at)
      target = update(target, plain + offset_of(a.free.index_of(sorted[at].index), a.plain_free));
    store_pack(table, target);
  }
}
