// One rank's part in a collective, as a task carries it. Everything here is thread-safe.
#ifndef BELAY_COLLECTIVE_CALL_H_
#define BELAY_COLLECTIVE_CALL_H_

#include <stdbool.h>
#include <stdint.h>

#include "belay/dtype.h"
#include "hccl/hccl_types.h"

// Operands are dense. Those of the kinds that end in V have one for each rank on the side that
// varies. A rank that gives or gets nothing has no operand on that side.
typedef enum belay_call_kind {
  BELAY_ALL_REDUCE,
  BELAY_REDUCE,
  BELAY_REDUCE_SCATTER,
  BELAY_REDUCE_SCATTER_V,
  BELAY_BROADCAST,
  BELAY_SCATTER,
  BELAY_ALL_GATHER,
  BELAY_ALL_GATHER_V,
  BELAY_ALL_TO_ALL,
  BELAY_ALL_TO_ALL_V,
  // Rows of `count` elements, packed in rank order. Two more inputs, of int64, say how many go to
  // each rank and how many come from each, so those may depend on the data.
  BELAY_ALL_TO_ALL_ROWS,
  BELAY_BARRIER,
  BELAY_SEND,  // to the rank itself, it has the matching receive's output too
  BELAY_RECEIVE,
  BELAY_CALL_KIND_COUNT
} belay_call_kind;

// What the ranks must agree on. It travels between them as it is. Unused members are zero.
typedef struct belay_terms {
  int64_t count;  // as the entry point takes it
  uint8_t kind;   // belay_call_kind
  uint8_t type;   // HcclDataType
  uint8_t op;     // HcclReduceOp
  uint8_t unused;
  int32_t root;    // or the other rank of a send or a receive
  char fused[48];  // the fused operator that it is part of, if any
} belay_terms;

typedef struct belay_collective {
  belay_terms terms;
  HcclComm comm;
  // Without a handle, the communicator of the current device that has this name and size.
  char group[COMM_NAME_MAX_LENGTH];
  int32_t rank_count;  // 0 for any
  // Among the task's operands.
  int32_t first_input, input_count;
  int32_t first_output, output_count;
} belay_collective;

// The params of a task of belay_kernel_collective: calls that start together. They follow this.
typedef struct belay_collectives {
  int64_t count;
} belay_collectives;

static inline const belay_collective *belay_collectives_at(const belay_collectives *all,
                                                           int64_t index) {
  return (const belay_collective *)(all + 1) + index;
}

// Memory that one call reads or writes.
typedef struct belay_span {
  char *data;
  int64_t size_bytes;
} belay_span;

// "HcclAllReduce".
const char *belay_call_name(belay_call_kind kind);

static inline bool belay_call_reduces(belay_call_kind kind) {
  return kind <= BELAY_REDUCE_SCATTER_V;
}
static inline bool belay_call_is_paired(belay_call_kind kind) { return kind >= BELAY_SEND; }

// "HcclAllReduce(count 4, FP32, SUM)". The terms may be anything that another process has sent.
typedef struct belay_call_words {
  char text[160];
} belay_call_words;
belay_call_words belay_call_text(const belay_terms *terms);

// 0 for a number that is no type.
int64_t belay_call_type_bytes(unsigned type);

// Of the types that can be reduced; otherwise ACL_DT_UNDEFINED, or HCCL_DATA_TYPE_RESERVED.
aclDataType belay_call_dtype(unsigned type);
HcclDataType belay_call_type_of(aclDataType dtype);

// Refuses what the chip cannot reduce, with a finding. `name` is the entry point's.
belay_status belay_call_check_reduction(const char *name, HcclDataType type, HcclReduceOp op);

#endif  // BELAY_COLLECTIVE_CALL_H_
