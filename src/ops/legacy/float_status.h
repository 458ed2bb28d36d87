// The legacy operators through which torch-npu reads and clears the overflow flag.
#ifndef BELAY_OPS_LEGACY_FLOAT_STATUS_H_
#define BELAY_OPS_LEGACY_FLOAT_STATUS_H_

#include <stdbool.h>

#include "acl/acl_op.h"
#include "belay/status.h"

typedef struct belay_legacy_buffers {
  const aclDataBuffer *const *items;
  int count;
} belay_legacy_buffers;

// False if `type` is none of them. Otherwise queues it, and says how that went.
bool belay_legacy_float_status(const char *type, belay_legacy_buffers inputs,
                               belay_legacy_buffers outputs, aclrtStream stream,
                               belay_status *out_status);

#endif  // BELAY_OPS_LEGACY_FLOAT_STATUS_H_
