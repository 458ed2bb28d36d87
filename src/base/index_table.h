// A belay_table whose values are positions in an array.
#ifndef BELAY_BASE_INDEX_TABLE_H_
#define BELAY_BASE_INDEX_TABLE_H_

#include "base/table.h"
#include "belay/status.h"

// -1 if there is none.
static inline int64_t belay_table_get_index(const belay_table *table, uint64_t key) {
  return (int64_t)(uintptr_t)belay_table_get(table, key) - 1;
}

static inline belay_status belay_table_put_index(belay_table *table, uint64_t key, int64_t index) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it is never used as a pointer
  if (belay_table_put(table, key, (void *)(uintptr_t)(index + 1))) return BELAY_OK;
  return belay_fail(BELAY_OUT_OF_MEMORY, "out of host memory for an index of %zu entries",
                    table->count + 1);
}

#endif  // BELAY_BASE_INDEX_TABLE_H_
