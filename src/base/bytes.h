// A growing array. A zeroed one is empty. Not thread-safe.
#ifndef BELAY_BASE_BYTES_H_
#define BELAY_BASE_BYTES_H_

#include <stdbool.h>
#include <stddef.h>

typedef struct belay_bytes {
  void *data;  // aligned for any type
  size_t size;
  size_t capacity;
} belay_bytes;

// Makes room for `extra` more bytes. False, with the thread's message set, if memory is exhausted.
bool belay_bytes_reserve(belay_bytes *bytes, size_t extra);

// Adds `count` (above 0) uninitialised bytes and gives their address, or null as above. Earlier
// addresses may be stale afterwards.
static inline void *belay_bytes_extend(belay_bytes *bytes, size_t count) {
  if (__builtin_expect(count > bytes->capacity - bytes->size, 0) &&
      !belay_bytes_reserve(bytes, count))
    return NULL;
  void *added = (char *)bytes->data + bytes->size;
  bytes->size += count;
  return added;
}

void belay_bytes_deinit(belay_bytes *bytes);

#endif  // BELAY_BASE_BYTES_H_
