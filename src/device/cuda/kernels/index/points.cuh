// A gather, or a scatter whose threads never meet in the table unless they write the same value.
#include "device/cuda/kernels/index/picked.cuh"
#include "device/cuda/kernels/index/update.cuh"

KERNEL(THREADS) {
  FOR_EACH_ITEM(item, a.item_count) {
#pragma unroll 1
    for (int64_t position = item; position < a.point_count; position += a.item_count) {
      const auto point = a.loop.index_of(position);
      table_t *table =
          (table_t *)a.table + offset_of(point, a.table_loop) + picked_offset(a, point);
      const plain_t *plain = a.plain + offset_of(point, a.plain_loop);
      if constexpr (GATHERS)
        store_pack((table_t *)plain, load_pack<VECTOR>(table));
      else
        store_pack(table, update(load_target(table), plain));
    }
  }
}
