// See check_range.h.
KERNEL(THREADS) {
  FOR_EACH_ITEM(item, a.item_count) {
    const int64_t value = a.x[offset_of(a.loop.index_of(item), a.x_loop)];
    if (value >= a.lowest && value <= a.highest) continue;
    if (a.has_exception && value == a.exception) continue;
    raise_fault(a, value, a.lowest, a.highest, a.details[0], a.details[1], a.details[2],
                a.details[3]);
  }
}
