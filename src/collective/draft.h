// Calls of HCCL on their way to becoming one launch on one stream. For one thread at a time.
#ifndef BELAY_COLLECTIVE_DRAFT_H_
#define BELAY_COLLECTIVE_DRAFT_H_

#include "acl/acl.h"
#include "base/bytes.h"
#include "collective/call.h"

typedef struct belay_draft_operand {
  const char *name;  // a constant
  belay_span span;
} belay_draft_operand;

// A zeroed one with a stream is empty.
typedef struct belay_draft {
  aclrtStream stream;
  HcclComm comm;  // of the latest call
  belay_bytes calls;
  belay_bytes inputs;   // of belay_draft_operand
  belay_bytes outputs;  // likewise
} belay_draft;

// Adds a call that has no operands yet. `rank` is the caller's own.
belay_status belay_draft_add_call(belay_draft *draft, HcclComm comm, int32_t rank,
                                  belay_terms terms);

// Adds an operand to the latest call.
belay_status belay_draft_add_operand(belay_draft *draft, bool is_output,
                                     belay_draft_operand operand);

// Takes back what has been added since the draft was as `earlier`.
void belay_draft_rewind(belay_draft *draft, const belay_draft *earlier);

// Queues the calls, if there are any, as a launch called `name`, which is a constant.
belay_status belay_draft_submit(belay_draft *draft, const char *name);

void belay_draft_deinit(belay_draft *draft);

#endif  // BELAY_COLLECTIVE_DRAFT_H_
