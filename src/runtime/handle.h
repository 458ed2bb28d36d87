// The handles that programs hold.
//
// A handle is no address. It packs a kind, an index into a table, and a serial number that is never
// repeated, so a stale, mistyped or made-up one is always recognised, and nothing is read through
// it. Thread-safe.
#ifndef BELAY_RUNTIME_HANDLE_H_
#define BELAY_RUNTIME_HANDLE_H_

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "base/arith.h"
#include "belay/status.h"

typedef enum belay_handle_kind {
  BELAY_HANDLE_CONTEXT = 1,
  BELAY_HANDLE_STREAM,
  BELAY_HANDLE_EVENT,
  BELAY_HANDLE_GRAPH,
  BELAY_HANDLE_PHYSICAL_MEMORY,
  BELAY_HANDLE_TENSOR_DESC,
  BELAY_HANDLE_DATA_BUFFER,
  BELAY_HANDLE_ATTRIBUTES,
  BELAY_HANDLE_TASK_GROUP,
  BELAY_HANDLE_CONDITION,
  BELAY_HANDLE_PROFILER_CONFIG,
  BELAY_HANDLE_STAMP,
} belay_handle_kind;

// From the lowest bit: four zeros, since clients keep flags in a pointer's alignment, then these.
enum { BELAY_HANDLE_INDEX_SHIFT = 4, BELAY_HANDLE_KIND_SHIFT = 24, BELAY_HANDLE_SERIAL_SHIFT = 28 };
enum { BELAY_MAX_HANDLES = 1 << (BELAY_HANDLE_KIND_SHIFT - BELAY_HANDLE_INDEX_SHIFT) };

typedef struct belay_handle_slot {
  atomic_uintptr_t handle;  // with the kind cleared while the slot is free
  _Atomic(void *) object;
} belay_handle_slot;

// Only the pages that have been used take memory.
extern belay_handle_slot belay_handle_slots[BELAY_MAX_HANDLES];

static inline belay_handle_slot *belay_handle_slot_of(const void *handle) {
  return &belay_handle_slots[((uintptr_t)handle >> BELAY_HANDLE_INDEX_SHIFT) % BELAY_MAX_HANDLES];
}

static inline belay_handle_kind belay_handle_kind_of(const void *handle) {
  return (belay_handle_kind)(((uintptr_t)handle >> BELAY_HANDLE_KIND_SHIFT) & 15);
}

// The object, or null if `handle` is not a live one of that kind.
static inline void *belay_handle_peek(const void *handle, belay_handle_kind kind) {
  belay_handle_slot *slot = belay_handle_slot_of(handle);
  if (BELAY_UNLIKELY(belay_handle_kind_of(handle) != kind || slot->handle != (uintptr_t)handle))
    return NULL;
  return slot->object;
}

// Sets the message for a handle that belay_handle_peek refused. `name` is the argument's.
void belay_handle_explain(const void *handle, belay_handle_kind kind, const char *name)
    __attribute__((cold));

static inline belay_status belay_handle_fail(const void *handle, belay_handle_kind kind,
                                             const char *name) {
  belay_handle_explain(handle, kind, name);
  return handle ? BELAY_RT_INVALID_HANDLE : BELAY_RT_INVALID_ARGUMENT;
}

// Sets `*out_object`, a pointer to the object's type, or fails with what is wrong with `handle`.
#define BELAY_HANDLE_FIND(handle, kind, out_object)             \
  ((*(out_object) = belay_handle_peek(handle, kind)) ? BELAY_OK \
                                                     : belay_handle_fail(handle, kind, #handle))

// Makes a handle for a heap copy of `object`.
belay_status belay_handle_box(belay_handle_kind kind, const void *object, size_t size_bytes,
                              void **out_handle);

// Ends the handle, and gives its object for the caller to free. `name` is the argument's.
belay_status belay_handle_unbox(const void *handle, belay_handle_kind kind, const char *name,
                                void **out_object);

// These two need the runtime's lock.
belay_status belay_handle_create(belay_handle_kind kind, void *object, void **out_handle);
void belay_handle_destroy(const void *handle);

#endif  // BELAY_RUNTIME_HANDLE_H_
