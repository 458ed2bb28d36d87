// A command as the checker sees it: who asked for it, and the bytes that it touches.
#ifndef BELAY_CHECK_WORK_H_
#define BELAY_CHECK_WORK_H_

#include "base/arena.h"
#include "base/bytes.h"
#include "base/overlap.h"
#include "check/ranges.h"
#include "check/stack.h"
#include "device/command.h"

struct belay_executor_state;

typedef enum belay_access_flag {
  BELAY_ACCESS_WRITES = 1 << 0,
  BELAY_ACCESS_WORKSPACE = 1 << 1,
  BELAY_ACCESS_USES_SOME = 1 << 2,  // an operator computes with some of the elements
  BELAY_ACCESS_USES_ALL = 1 << 3,   // or with all
  BELAY_ACCESS_USES = BELAY_ACCESS_USES_SOME | BELAY_ACCESS_USES_ALL,
  BELAY_ACCESS_ON_HOST = 1 << 4,
  BELAY_ACCESS_VAGUE = 1 << 5,  // it only bounds what is touched, so it conflicts with a free alone
  BELAY_ACCESS_FREES = 1 << 6,
  BELAY_ACCESS_CARRIES = 1 << 7,  // it takes the elements of the access before it, uncomputed
  BELAY_ACCESS_ADDEND = 1 << 8,   // it is not used if its factor is zero
} belay_access_flag;

// One of a program's buffers, as the caller described it. Unlike a belay_program_argument, it
// outlives the program, and a tensor that the operator never declared has one too.
typedef struct belay_tensor_facts {
  const char *name;
  belay_view view;        // with no address; absent if it is not known
  int32_t first_write;    // a task, or -1
  int64_t written_count;  // elements, by all tasks
  bool is_used;           // and known exactly
  bool overlaps_itself;

  // Whether an output may be the very same view, on an NPU.
  bool is_mixed;            // no: each result depends on other elements of it
  bool must_be_dense;       // only if the view is dense
  int32_t rearranged_into;  // not the output in this buffer, which gets its elements in new places
} belay_tensor_facts;

typedef struct belay_access {
  belay_range range;  // from its first byte to its last
  belay_view view;    // the very bytes
  uint32_t flags;     // belay_access_flag
  int32_t buffer;     // of a launch
  const char *name;
  const belay_tensor_facts *tensor;  // null unless it is one
} belay_access;

// What every launch of one program does. It borrows nothing from the program.
typedef struct belay_digest {
  belay_ref ref;
  belay_arena arena;
  const char *name;
  belay_tensor_facts *tensors;  // by buffer
  int32_t tensor_end;           // the buffer after the last tensor
  belay_bytes accesses;         // in the tasks' order, with offsets in place of addresses
  bool has_nonfinite_argument;
} belay_digest;

// Makes the digest of a new plan, while the caller's descriptors are alive. Null if out of memory.
belay_digest *belay_digest_create(const struct belay_executor_state *executor);

// The same for a program that no executor made, in which each operand is a whole buffer.
belay_digest *belay_digest_create_bare(const belay_program *program);

typedef struct belay_work {
  int references;
  belay_site site;
  int32_t stream_id;     // -1 for none
  belay_digest *digest;  // of a launch

  bool is_unsure;  // it may be skipped, or come after work that is yet to be queued

  // In its stream's history.
  struct belay_work *older;
  struct belay_work *newer;
  uint64_t tick;

  // Until it has run.
  bool is_hashed;
  bool has_finite_inputs;
  uint64_t upload_hash;

  int64_t layouts[2][4];  // the dimensions and strides of accesses to plain bytes
  int32_t access_count;
  belay_access accesses[];  // a copy has its destination first
} belay_work;

// A launch gets an access to `workspace_bytes` of its workspace; a replay, which no longer knows
// what it was given, passes -1. Null if the command cannot be checked. The caller releases it.
belay_work *belay_work_create(const belay_command *command, belay_site site, int32_t stream_id,
                              int64_t workspace_bytes);
void belay_work_release(belay_work *work);

// An access to the view `view`.
belay_access belay_access_to(belay_view view, const char *name, uint32_t flags);

// An access to all of `range`. It points into `layout`.
belay_access belay_access_to_range(belay_range range, const char *name, uint32_t flags,
                                   int64_t layout[4]);

// An access to the whole of `tensor`, whose first element is at `address`.
belay_access belay_access_to_tensor(const belay_tensor_facts *tensor, void *address);

static inline bool belay_access_writes(const belay_access *access) {
  return access->flags & BELAY_ACCESS_WRITES;
}
static inline const char *belay_access_verb(const belay_access *access) {
  return belay_access_writes(access) ? "writes" : "reads";
}

// Whether the two share a byte.
static inline bool belay_accesses_meet(const belay_access *a, const belay_access *b) {
  return belay_range_meets(a->range, b->range) && belay_views_overlap(&a->view, &b->view);
}
bool belay_access_meets_range(const belay_access *access, belay_range range);

// Whether they share a byte, and one of them writes it.
static inline bool belay_accesses_conflict(const belay_access *a, const belay_access *b) {
  const uint32_t flags = a->flags | b->flags;
  return (flags & BELAY_ACCESS_WRITES) &&
         (flags & (BELAY_ACCESS_VAGUE | BELAY_ACCESS_FREES)) != BELAY_ACCESS_VAGUE &&
         belay_accesses_meet(a, b);
}

// The first access of `work` that conflicts with `access`.
static inline const belay_access *belay_work_conflict(const belay_work *work,
                                                      const belay_access *access) {
  for (const belay_access *other = work->accesses; other < work->accesses + work->access_count;
       ++other)
    if (belay_accesses_conflict(other, access)) return other;
  return NULL;
}

#endif  // BELAY_CHECK_WORK_H_
