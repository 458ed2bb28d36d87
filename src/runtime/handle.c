#include "runtime/handle.h"

belay_handle_slot belay_handle_slots[BELAY_MAX_HANDLES];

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
  *out_handle = (void *)handle;  // NOLINT(performance-no-int-to-ptr): never read through
  return BELAY_OK;
}

void belay_handle_destroy(const void *handle) {
  belay_handle_slot *slot = belay_handle_slot_of(handle);
  slot->handle = (uintptr_t)handle >> BELAY_HANDLE_SERIAL_SHIFT << BELAY_HANDLE_SERIAL_SHIFT;
  slot->object = free_slots;
  free_slots = slot;
}

void belay_handle_explain(const void *handle, belay_handle_kind kind, const char *name) {
  static const char *const kinds[] = {NULL,       "a context", "a stream",
                                      "an event", "a graph",   "physical memory"};
  const belay_handle_kind actual = belay_handle_kind_of(handle);
  const uintptr_t serial = (uintptr_t)handle >> BELAY_HANDLE_SERIAL_SHIFT;
  const uintptr_t latest = belay_handle_slot_of(handle)->handle >> BELAY_HANDLE_SERIAL_SHIFT;
  if (!handle)
    belay_message_set("%s is null, but must be %s", name, kinds[kind]);
  else if (actual != 0 && belay_handle_peek(handle, actual))
    belay_message_set("%s is %p, which is %s, but must be %s", name, handle, kinds[actual],
                      kinds[kind]);
  else if (actual == kind && serial != 0 && serial <= latest)
    belay_message_set("%s is %p, %s that has been destroyed", name, handle, kinds[kind]);
  else
    belay_message_set("%s is %p, which is not %s", name, handle, kinds[kind]);
}
