// The offsets of bags start at zero, and rise to no more than the number of indices.
KERNEL(THREADS) {
  FOR_EACH_ITEM(i, a.item_count) {
    const int64_t lowest = i ? a.offsets[i - 1] : 0, highest = i ? a.index_count : 0;
    // If the one before is past the end, that is the fault to report.
    if (lowest <= highest && (a.offsets[i] < lowest || a.offsets[i] > highest))
      raise_fault(a, i, a.offsets[i], lowest, highest);
  }
}
