#include "runtime/handle.h"

#include <stdlib.h>
#include <string.h>

#include "device/observer.h"
#include "runtime/runtime.h"

belay_handle_slot belay_handle_slots[BELAY_MAX_HANDLES];

static const char *const kinds[] = {
    [BELAY_HANDLE_CONTEXT] = "a context",
    [BELAY_HANDLE_STREAM] = "a stream",
    [BELAY_HANDLE_EVENT] = "an event",
    [BELAY_HANDLE_GRAPH] = "a graph",
    [BELAY_HANDLE_PHYSICAL_MEMORY] = "physical memory",
    [BELAY_HANDLE_TENSOR_DESC] = "a tensor description",
    [BELAY_HANDLE_DATA_BUFFER] = "a data buffer",
    [BELAY_HANDLE_ATTRIBUTES] = "a set of attributes",
    [BELAY_HANDLE_TASK_GROUP] = "a task group",
    [BELAY_HANDLE_CONDITION] = "a condition",
    [BELAY_HANDLE_PROFILER_CONFIG] = "a configuration of the profiler",
    [BELAY_HANDLE_STAMP] = "a stamp or a step",
};

static size_t used_count;
static belay_handle_slot *free_slots;  // linked through their objects

belay_status belay_handle_create(belay_handle_kind kind, void *object, void **out_handle) {
  belay_handle_slot *slot = free_slots;
  if (slot)
    free_slots = slot->object;
  else if (used_count < BELAY_MAX_HANDLES)
    slot = &belay_handle_slots[used_count++];
  else
    return belay_fail(BELAY_OUT_OF_MEMORY,
                      "all %d handles for streams, events and other objects are in use",
                      BELAY_MAX_HANDLES);
  const uintptr_t serial = (slot->handle >> BELAY_HANDLE_SERIAL_SHIFT) + 1;
  const uintptr_t handle = serial << BELAY_HANDLE_SERIAL_SHIFT |
                           (uintptr_t)kind << BELAY_HANDLE_KIND_SHIFT |
                           (uintptr_t)(slot - belay_handle_slots) << BELAY_HANDLE_INDEX_SHIFT;
  slot->object = object;
  slot->handle = handle;
  *out_handle = (void *)handle;
  return BELAY_OK;
}

void belay_handle_destroy(const void *handle) {
  belay_handle_slot *slot = belay_handle_slot_of(handle);
  slot->handle = (uintptr_t)handle >> BELAY_HANDLE_SERIAL_SHIFT << BELAY_HANDLE_SERIAL_SHIFT;
  slot->object = free_slots;
  free_slots = slot;
}

belay_status belay_handle_box(belay_handle_kind kind, const void *object, size_t size_bytes,
                              void **out_handle) {
  void *copy = malloc(size_bytes);
  if (!copy) return belay_fail(BELAY_OUT_OF_MEMORY, "cannot allocate %s", kinds[kind]);
  memcpy(copy, object, size_bytes);
  belay_runtime_lock();
  const belay_status status = belay_handle_create(kind, copy, out_handle);
  belay_runtime_unlock();
  if (status != BELAY_OK) free(copy);
  return status;
}

belay_status belay_handle_unbox(const void *handle, belay_handle_kind kind, const char *name,
                                void **out_object) {
  belay_runtime_lock();
  *out_object = belay_handle_peek(handle, kind);
  if (*out_object) belay_handle_destroy(handle);
  belay_runtime_unlock();
  return *out_object ? BELAY_OK : belay_handle_fail(handle, kind, name);
}

void belay_handle_explain(const void *handle, belay_handle_kind kind, const char *name) {
  const belay_handle_kind actual = belay_handle_kind_of(handle);
  const uintptr_t serial = (uintptr_t)handle >> BELAY_HANDLE_SERIAL_SHIFT;
  const uintptr_t latest = belay_handle_slot_of(handle)->handle >> BELAY_HANDLE_SERIAL_SHIFT;
  const bool is_dead = actual == kind && serial != 0 && serial <= latest;
  if (!handle)
    belay_message_set("%s is null, but must be %s", name, kinds[kind]);
  else if (actual != 0 && belay_handle_peek(handle, actual))
    belay_message_set("%s is %p, which is %s, but must be %s", name, handle, kinds[actual],
                      kinds[kind]);
  else if (is_dead)
    belay_message_set("%s is %p, %s that has been destroyed", name, handle, kinds[kind]);
  else
    belay_message_set("%s is %p, which is not %s", name, handle, kinds[kind]);
  if (is_dead) BELAY_OBSERVE(BELAY_ACTIVITY_DEAD_HANDLE, .object = handle);
}
