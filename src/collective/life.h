// The making and the end of a communicator. Thread-safe.
#ifndef BELAY_COLLECTIVE_LIFE_H_
#define BELAY_COLLECTIVE_LIFE_H_

#include "collective/bootstrap.h"
#include "hccl/hccl_types.h"

// What one rank asks for.
typedef struct belay_comm_request {
  int32_t rank;
  int32_t rank_count;
  int32_t device_id;
  int64_t timeout_ns;               // 0 for none
  char name[COMM_NAME_MAX_LENGTH];  // empty for one of belay's choosing
} belay_comm_request;

// Blocks until all ranks have come.
belay_status belay_comm_create(const belay_venue *venue, const belay_comm_request *request,
                               HcclComm *out_comm);

// The same for some ranks of `parent`, which `members` lists in their new order.
belay_status belay_comm_create_within(HcclComm parent, const uint32_t *members, uint64_t id,
                                      const belay_comm_request *request, HcclComm *out_comm);

// Waits for its calls first.
belay_status belay_comm_destroy(HcclComm handle);

#endif  // BELAY_COLLECTIVE_LIFE_H_
