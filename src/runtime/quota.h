// The streams and events of which a chip has only so many. Thread-safe; these must be called
// without the runtime's lock.
#ifndef BELAY_RUNTIME_QUOTA_H_
#define BELAY_RUNTIME_QUOTA_H_

#include "base/chip.h"

typedef enum belay_resource {
  BELAY_RESOURCE_STREAM,
  BELAY_RESOURCE_EVENT,
  BELAY_RESOURCE_COUNT
} belay_resource;

// What an object holds. A zeroed one holds nothing.
typedef struct belay_quota {
  belay_resource resource;
  int32_t ordinal;
  int32_t count;
} belay_quota;

// Takes `count` on a device, or fails with `code` if the chip has no more. `call` is the entry
// point.
belay_status belay_quota_take(belay_resource resource, int32_t device_id, int32_t count,
                              int32_t code, const char *call, belay_quota *out_quota);

// May be called with the lock too, and again.
void belay_quota_return(belay_quota *quota);

#endif  // BELAY_RUNTIME_QUOTA_H_
