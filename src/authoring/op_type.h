// The registry of operator types.
#ifndef BELAY_AUTHORING_OP_TYPE_H_
#define BELAY_AUTHORING_OP_TYPE_H_

#include "belay/launcher.h"

typedef struct belay_op_type {
  const char *name;
  belay_block_fn kernel;
  belay_infer_shape_fn infer_shape;
  // Optional: records a launcher that has no function of its own, in place of `kernel`.
  belay_status (*record)(const void *context, belay_executor *executor, const belay_op_args *args);
  const void *context;
} belay_op_type;

// Sets the functions that `changes` has. Thread-safe.
belay_status belay_op_type_update(uint32_t type, belay_op_type changes);

// A copy of the entry; all null for an unknown id. Thread-safe.
belay_op_type belay_op_type_find(uint32_t type);

#endif  // BELAY_AUTHORING_OP_TYPE_H_
