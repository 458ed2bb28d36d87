// The program's allocations, live and freed, and the rules on where an access may lie.
#ifndef BELAY_CHECK_MEMORY_H_
#define BELAY_CHECK_MEMORY_H_

#include "check/order.h"
#include "device/backend.h"

typedef enum belay_side { BELAY_SIDE_ANY, BELAY_SIDE_DEVICE, BELAY_SIDE_HOST } belay_side;

// A block, a mapping, a reservation, or a piece that a pool has declared.
typedef struct belay_region {
  belay_range range;
  belay_memory_kind kind;
  int32_t ordinal;
  bool is_mapping;
  bool is_borrowed;   // registered host memory, which has no slack
  bool is_shared;     // other processes may use it, or operators if it is pinned
  bool is_kept;       // it was used after its free, so its memory is never given back
  bool is_inherited;  // from the parent of a fork
  belay_site made;
  belay_site freed;  // has no call while it lives
} belay_region;

void belay_regions_add(const belay_memory *memory, bool is_new);

void belay_regions_share(const belay_memory *memory);

// Reports work in `order` that still uses the memory.
void belay_regions_free(const belay_memory *memory, belay_order *order);

// For a free that the runtime has refused.
void belay_regions_explain_free(const belay_memory *memory);

// Takes memory that the runtime is done with, and holds it back for a while, so that a stale
// pointer does not find a new block. Takes the lock.
void belay_regions_dispose(belay_memory *memory);

// The block or the mapping that holds `address`, live or lately freed. Null if there is none.
const belay_region *belay_regions_find_block(uintptr_t address);

typedef struct belay_placement_verdict {
  bool would_fault;
  bool is_on_host;
  int32_t ordinal;  // of a device, or -1
} belay_placement_verdict;

// Reports an access that is not within one live allocation on `side`. `base` is the address that
// the program gave, before any offset.
belay_placement_verdict belay_regions_check(belay_site site, const belay_access *access,
                                            uintptr_t base, belay_side side);

// A pool's pieces. These fail as belay/annotate.h says.
belay_status belay_regions_add_piece(belay_range range);
belay_status belay_regions_free_piece(uintptr_t address);

// Calls `visit` for each live block or reservation of this process.
void belay_regions_list_live(void (*visit)(const char *noun, belay_site made, size_t size_bytes));

void belay_regions_inherit(void);  // in the child of a fork

#endif  // BELAY_CHECK_MEMORY_H_
