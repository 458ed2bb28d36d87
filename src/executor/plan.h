// A plan: an immutable program, with what the executor must know to bind addresses into it.
#ifndef BELAY_EXECUTOR_PLAN_H_
#define BELAY_EXECUTOR_PLAN_H_

#include "base/overlap.h"
#include "device/program.h"
#include "executor/graph.h"
#include "executor/workspace.h"

// How the tasks use the tensor in one slot. A task number is -1 where there is none.
typedef struct belay_slot_use {
  belay_extent extent;
  int32_t slot;
  int32_t first_write;
  int32_t last_write;
  int32_t first_read;
  int32_t last_read;
} belay_slot_use;

// Buffer BELAY_BUFFER_FIRST_BOUND + i is slot i, and the shape cells follow the slots.
typedef struct belay_plan {
  belay_program program;  // first, with the reference count
  belay_arena arena;
  void *constants;

  // The slots that tasks touch: those that they write, and then those that they only read.
  const belay_slot_use *uses;
  int32_t use_count;
  int32_t written_count;

  const int32_t *cell_slots;
  int32_t cell_count;
  const belay_lifetime *temporaries;
  int32_t temporary_count;
  int32_t recorded_node_count;
  bool runs_once;
  belay_cleanup *cleanups;
  struct belay_plan *parent;  // that a relocated plan borrows from

  // The cache's, under its lock.
  struct belay_plan *next_in_bucket;
  struct belay_plan *older;
  struct belay_plan *newer;
  uint64_t hash;
  const void *key;  // null while it is not in the cache
  size_t key_size_bytes;
} belay_plan;

// Makes the plan for the nodes that are left in `graph`, and tells each temporary's storage its
// offset. The caller releases it.
belay_status belay_plan_create(belay_graph *graph, const char *name, int32_t slot_count,
                               belay_plan **out_plan);

// A plan like `plan` whose temporaries lie at `offsets`. Temporaries that are alive together must
// not overlap there.
belay_status belay_plan_relocate(belay_plan *plan, const uint64_t *offsets, belay_plan **out_plan);

static inline void belay_plan_release(belay_plan *plan) { belay_ref_release((belay_ref *)plan); }

#endif  // BELAY_EXECUTOR_PLAN_H_
