#include "authoring/op_type.h"

#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "base/fork.h"
#include "base/message.h"
#include "executor/handle.h"

// An id is one more than its position. Entries last as long as the process.
static belay_spinlock lock;
static belay_bytes entries;

BELAY_HOLD_OVER_FORK(BELAY_RANK_LEAF, entries, &lock)

static belay_op_type *entry_of(uint32_t type) {
  const bool exists = type > 0 && type <= entries.size / sizeof(belay_op_type);
  return exists ? (belay_op_type *)entries.data + (type - 1) : NULL;
}

static uint32_t find_or_add(const char *name) {
  uint32_t type = 1;
  for (; entry_of(type); ++type)
    if (strcmp(entry_of(type)->name, name) == 0) return type;
  char *copy = strdup(name);
  belay_op_type *added = copy ? belay_bytes_extend(&entries, sizeof *added) : NULL;
  if (!added) {
    free(copy);
    return belay_fail(0, "out of host memory for the operator type %s", name);
  }
  *added = (belay_op_type){.name = copy};
  return type;
}

uint32_t belay_op_type_register(const char *name) {
  if (belay_pointer_check(name, "name") != BELAY_OK) return 0;
  belay_spinlock_acquire(&lock);
  const uint32_t type = find_or_add(name);
  belay_spinlock_release(&lock);
  return type;
}

belay_op_type belay_op_type_find(uint32_t type) {
  belay_spinlock_acquire(&lock);
  const belay_op_type entry = entry_of(type) ? *entry_of(type) : (belay_op_type){0};
  belay_spinlock_release(&lock);
  return entry;
}

const char *belay_op_type_name(uint32_t type) { return belay_op_type_find(type).name; }

belay_status belay_op_type_update(uint32_t type, belay_op_type changes) {
  if (!changes.kernel && !changes.infer_shape && !changes.record)
    return belay_fail(BELAY_NULL_ARGUMENT, "the function to register is null");
  belay_spinlock_acquire(&lock);
  belay_op_type *entry = entry_of(type);
  if (entry && changes.kernel) entry->kernel = changes.kernel;
  if (entry && changes.infer_shape) entry->infer_shape = changes.infer_shape;
  if (entry && changes.record) {
    entry->record = changes.record;
    entry->context = changes.context;
  }
  belay_spinlock_release(&lock);
  return entry
             ? BELAY_OK
             : belay_fail(BELAY_INVALID_ARGUMENT, "opType is %u, which was never registered", type);
}

belay_status belay_op_type_set_kernel(uint32_t type, belay_block_fn kernel) {
  return belay_op_type_update(type, (belay_op_type){.kernel = kernel});
}

belay_status belay_op_type_set_infer_shape(uint32_t type, belay_infer_shape_fn infer) {
  return belay_op_type_update(type, (belay_op_type){.infer_shape = infer});
}

belay_status belay_infer_shape(uint32_t type, const belay_op_args *args) {
  BELAY_TRY(belay_pointer_check(args, "args"));
  const belay_op_type entry = belay_op_type_find(type);
  if (!entry.infer_shape)
    return belay_fail(BELAY_INFER_SHAPE_FAILED, "opType is %u (%s), which has no shape rule", type,
                      entry.name ? entry.name : "never registered");
  const uint64_t failures = belay_message_count();
  if (entry.infer_shape(args) == BELAY_OK) return BELAY_OK;
  return belay_fail(BELAY_INFER_SHAPE_FAILED, "%s: %s", entry.name,
                    belay_message_count() != failures ? belay_message() : "its shape rule failed");
}
