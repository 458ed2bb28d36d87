#include "kernels/moe/slots.h"

#include "kernels/sort/order.h"
#include "kernels/walk.h"

static void fill_bytes(const belay_view *out, int byte) {
  if (out->numel > 0) memset(out->data, byte, (size_t)(out->numel * belay_dtype_size(out->dtype)));
}

// An absent output has no elements, so it takes none.
static void put(const belay_view *out, int64_t at, int64_t value) {
  if (at < out->numel) ((int32_t *)out->data)[at] = (int32_t)value;
}

// Gives rows to the `count` slots of one expert, which start at `start` in the order.
static void place_run(const belay_call *call, const belay_keyed *items, int64_t start,
                      int64_t count) {
  const belay_slot_params *params = call->params;
  const int64_t expert = (int64_t)items[start].key;
  const int64_t first_row = params->capacity ? expert * params->capacity : start;
  if (params->capacity && count > params->capacity) count = params->capacity;
  for (int64_t turn = 0; turn < count; ++turn) {
    const int64_t slot = items[start + turn].index;
    put(&call->outputs[BELAY_SLOTS_ROWS], slot, first_row + turn);
    put(&call->outputs[BELAY_SLOTS_TOKENS], first_row + turn, (int32_t)slot / (int32_t)params->k);
  }
}

static belay_status sort_slots(const belay_call *call) {
  const belay_slot_params *params = call->params;
  const belay_view *out = call->outputs;
  const int64_t slot_count = call->inputs->numel;
  belay_keyed *items = call->scratch->data;
  for (int64_t slot = 0; slot < slot_count; ++slot) {
    const int64_t expert = belay_view_index(call->inputs, slot);
    const belay_key key = (belay_key)expert - (belay_key)params->first;
    items[slot] = (belay_keyed){expert < params->first ? UINT64_MAX : key, slot};
  }
  if (slot_count > 0) belay_sort_keyed(items, items + slot_count, slot_count);
  for (int64_t i = 0; i < out[BELAY_SLOTS_ORDER].numel; ++i)
    put(&out[BELAY_SLOTS_ORDER], i, items[i].index);

  fill_bytes(&out[BELAY_SLOTS_ROWS], -1);
  fill_bytes(&out[BELAY_SLOTS_TOKENS], -1);
  fill_bytes(&out[BELAY_SLOTS_COUNTS], 0);
  int64_t *counts = out[BELAY_SLOTS_COUNTS].numel ? out[BELAY_SLOTS_COUNTS].data : NULL;
  const belay_key last_key = (belay_key)params->last - (belay_key)params->first;
  for (int64_t start = 0, end, run = 0; start < slot_count; start = end, ++run) {
    const belay_key key = items[start].key;
    if (key > last_key) break;
    for (end = start; end < slot_count && items[end].key == key;) ++end;
    place_run(call, items, start, end - start);
    if (!counts) continue;
    const bool has_pairs = params->count_form == BELAY_COUNTS_PAIRS;
    if (has_pairs) counts[2 * run] = params->first + (int64_t)key;
    counts[has_pairs ? 2 * run + 1 : (int64_t)key] = end - start;
  }
  if (counts && params->count_form == BELAY_COUNTS_RUNNING)
    for (int64_t i = 1; i < out[BELAY_SLOTS_COUNTS].numel; ++i) counts[i] += counts[i - 1];
  return BELAY_OK;
}

const belay_kernel belay_kernel_sort_slots = {
    .name = "sort_slots", .run = sort_slots, .flags = BELAY_KERNEL_READS_ALL};
