#include "base/bytes.h"

#include <stdint.h>
#include <stdlib.h>

#include "belay/status.h"

bool belay_bytes_reserve(belay_bytes *bytes, size_t extra) {
  enum { SMALLEST_CAPACITY = 256 };
  if (extra <= bytes->capacity - bytes->size) return true;
  size_t capacity = bytes->capacity ? 2 * bytes->capacity : SMALLEST_CAPACITY;
  if (capacity < bytes->size + extra) capacity = bytes->size + extra;
  void *data = extra < SIZE_MAX / 4 ? realloc(bytes->data, capacity) : NULL;
  if (!data) return belay_fail(false, "out of host memory for %zu more bytes", extra);
  bytes->data = data;
  bytes->capacity = capacity;
  return true;
}

void belay_bytes_deinit(belay_bytes *bytes) {
  free(bytes->data);
  *bytes = (belay_bytes){0};
}
