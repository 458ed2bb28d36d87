// Turning the descriptions and buffers of a legacy call into the lists that its row's operator
// takes.
#ifndef BELAY_ACLOP_OPERANDS_H_
#define BELAY_ACLOP_OPERANDS_H_

#include "aclop/table.h"

// The inputs or the outputs, as the caller passed them.
typedef struct belay_aclop_side {
  const char *role;
  int count;
  const aclTensorDesc *const *descs;
  const aclDataBuffer *const *buffers;
} belay_aclop_side;

// Makes a list for each side, which the caller destroys even after a failure, and adds the constant
// inputs to `attributes`. It waits for `stream` if one of those is in device memory.
belay_status belay_aclop_operands(const belay_aclop_row *row, const belay_aclop_side sides[2],
                                  aclrtStream stream, belay_bytes *attributes,
                                  aclTensorList *out_lists[2]);

#endif  // BELAY_ACLOP_OPERANDS_H_
