#include "belay/list_desc.h"

#include <inttypes.h>

belay_status belay_list_desc_pack(const belay_view *views, int32_t count, void **out_block,
                                  uint32_t *out_length) {
  if (!out_block || (!views && count > 0))
    return belay_fail(BELAY_NULL_ARGUMENT, "%s is null", out_block ? "views" : "out_block");
  if (count < 0)
    return belay_fail(BELAY_INVALID_ARGUMENT, "count is %d, but may not be negative", count);

  // Every field is one word, if a rank and its index are taken together.
  uint64_t table_word = 1;
  for (int32_t i = 0; i < count; ++i) {
    if (views[i].rank < 0 || views[i].rank > BELAY_MAX_RANK)
      return belay_fail(BELAY_INVALID_ARGUMENT, "views[%d] has rank %d, but must have 0 to %d", i,
                        views[i].rank, BELAY_MAX_RANK);
    table_word += 1 + (uint64_t)views[i].rank;
  }
  const uint64_t length = 8 * (table_word + (uint64_t)count);
  if (length >= BELAY_LIST_UNCHECKED)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "count is %d, which takes %" PRIu64 " bytes, but a list must be under 4 GiB",
                      count, length);
  uint64_t *words = belay_scratch_push(length);
  if (!words) return BELAY_OUT_OF_MEMORY;

  uint64_t *next = words;
  *next++ = 8 * table_word;
  for (int32_t i = 0; i < count; ++i) {
    *next++ = (uint64_t)i << 32 | (uint32_t)views[i].rank;
    for (int32_t d = 0; d < views[i].rank; ++d) *next++ = (uint64_t)views[i].dims[d];
    words[table_word + (uint64_t)i] = (uintptr_t)views[i].data;
  }
  *out_block = words;
  if (out_length) *out_length = (uint32_t)length;
  return BELAY_OK;
}
