// The legacy operators through which torch-npu reads and clears the overflow flag.
#ifndef BELAY_ACLOP_FLOAT_STATUS_H_
#define BELAY_ACLOP_FLOAT_STATUS_H_

#include <stdbool.h>

#include "acl/acl_op.h"
#include "belay/status.h"

typedef struct belay_aclop_buffers {
  const aclDataBuffer *const *items;
  int count;
} belay_aclop_buffers;

// False if `type` is none of them. Otherwise queues it, and says how that went.
bool belay_aclop_float_status(const char *type, belay_aclop_buffers inputs,
                              belay_aclop_buffers outputs, aclrtStream stream,
                              belay_status *out_status);

#endif  // BELAY_ACLOP_FLOAT_STATUS_H_
