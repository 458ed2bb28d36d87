// Fixed-size objects whose memory is never returned to the system.
//
// Handles come from slabs, so reading the tag of a stale handle is safe. Freed objects are reused
// oldest first, and only once enough others wait behind them, so a stale handle stays recognisable
// for a while. Thread-safe.
#ifndef BELAY_BASE_SLAB_H_
#define BELAY_BASE_SLAB_H_

#include <stddef.h>

#include "base/fork.h"

typedef struct belay_slab_entry belay_slab_entry;

typedef struct belay_slab {
  size_t object_size_bytes;
  size_t quarantine;  // frees that pass before an object is reused
  belay_spinlock lock;
  size_t free_count;
  belay_slab_entry *oldest;
  belay_slab_entry *newest;
} belay_slab;

// Defines the static slab `name`.
#define BELAY_SLAB(name, type, quarantine_count)                                                  \
  static belay_slab name = {.object_size_bytes = sizeof(type), .quarantine = (quarantine_count)}; \
  BELAY_HOLD_OVER_FORK(BELAY_RANK_LEAF, name, &name.lock)

// Adds to every slab's quarantine. Set before objects are in use.
extern size_t belay_slab_extra_quarantine;

// A new object is zeroed; a reused one is as it was freed. Null if memory is exhausted.
void *belay_slab_allocate(belay_slab *slab);

void belay_slab_free(belay_slab *slab, void *object);

#endif  // BELAY_BASE_SLAB_H_
