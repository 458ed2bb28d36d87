// See belay_kernel_sequence.
KERNEL(THREADS) {
  FOR_EACH_ITEM(item, a.item_count) {
    // Unsigned, so that it wraps.
    const uint64_t integer = (uint64_t)a.integer_start + (uint64_t)a.integer_step * item;
    a.out[item * a.out_step] = is_real<lane_t<out_t>>
                                   ? convert<out_t>(a.start + a.step * (double)item)
                                   : convert<out_t>((int64_t)integer);
  }
}
