// The runtime's books on memory: which blocks exist, and how much each device has given out.
#ifndef BELAY_RUNTIME_MEMORY_H_
#define BELAY_RUNTIME_MEMORY_H_

#include "runtime/runtime.h"
#include "runtime/shared_file.h"

// The program holds one reference, and each graph or mapping that uses the block holds another.
// After the last, which must be released without the runtime's lock, the memory lasts until the
// work that was queued by then has ended.
typedef struct belay_memory_block {
  belay_ref ref;
  belay_memory memory;
  int32_t device_id;
  belay_shared_file *file;  // if it is shared; set once, under the runtime's lock
  void *registered;         // of pinned memory, where its registration starts; under that lock

  // For virtual memory, under the runtime's lock.
  struct belay_memory_block *mappings;      // of a reservation: the physical blocks in it
  struct belay_memory_block *next_mapping;  // of a physical block, as is the next
  char *mapped_address;
  bool was_mapped;

  // While it waits for queued work.
  struct belay_memory_block *next_retired;
  belay_marker **users;
  size_t user_count;
} belay_memory_block;

// Allocates what `request` describes, apart from its ordinal, unless it is borrowed. A block with
// addresses is listed.
belay_status belay_block_create(belay_memory request, int32_t device_id,
                                belay_memory_block **out_block);

// Ends the program's use of the listed block of `kind` at `address`, the argument called `name`.
belay_status belay_block_free(const char *name, const void *address, belay_memory_kind kind);

// Gives a handle for a block of physical memory, and takes over its reference, also on failure.
belay_status belay_block_give_handle(belay_memory_block *physical, aclrtDrvMemHandle *out_handle);

// How an observer sees a physical block where it is mapped. Needs the runtime's lock.
belay_memory belay_block_as_mapped(const belay_memory_block *physical);

// The listed block that holds `address`, or null. Needs the runtime's lock.
belay_memory_block *belay_block_find(const void *address);

// Fails unless the bytes at `address`, the argument called `name`, lie in one block or mapping.
belay_status belay_block_check_range(const char *name, const void *address, size_t size_bytes);

// Gives back the freed memory that queued work has finished with; with `wait`, all that it can.
void belay_memory_collect(bool wait);

#endif  // BELAY_RUNTIME_MEMORY_H_
