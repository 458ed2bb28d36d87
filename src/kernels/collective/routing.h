// The bookkeeping of experts that are spread over ranks. These kernels make counts and indices, and
// leave the rows themselves to gathers and exchanges.
#ifndef BELAY_KERNELS_COLLECTIVE_ROUTING_H_
#define BELAY_KERNELS_COLLECTIVE_ROUTING_H_

#include "belay/kernel.h"

// The first `shared_rank_count` ranks hold copies of the shared experts, and each of the others has
// `local_count` routed ones. Ids past those name experts that need no rank: zero experts, then copy
// experts, then constant ones.
typedef struct belay_expert_layout {
  int64_t rank_count;
  int64_t rank;
  int64_t local_count;
  int64_t shared_count;  // 0 without ranks for them
  int64_t shared_rank_count;
  int64_t zero_count, copy_count, constant_count;
} belay_expert_layout;

// A token has a slot for each of its k ids, and then one for each shared expert. The slots that go
// to a rank are sent in order of rank, of expert and of token.
enum {
  BELAY_ROUTE_IDS,      // int32 [tokens, k]
  BELAY_ROUTE_MASK,     // optional: bool [tokens] or [tokens, k]
  BELAY_ROUTE_EARLIER,  // optional: the turns that the same ids gave before, to compare
  BELAY_ROUTE_INPUT_COUNT
};
enum {
  BELAY_ROUTE_COUNTS,   // int64 [ranks, local_count]
  BELAY_ROUTE_SLOTS,    // int64 [slots]: that of each row that is sent, and then zeros
  BELAY_ROUTE_ROWS,     // int64 [tokens, slots of one]: each slot's row, or else the count of slots
  BELAY_ROUTE_EXPERTS,  // the same shape: each slot's expert, counting the shared ones first
  BELAY_ROUTE_TURNS,    // int32 [tokens, k]: how many earlier tokens have gone to the same expert
  BELAY_ROUTE_SPECIAL,  // int64 [tokens, k]: 1 for a copy expert, 2 + i for constant one i, else 0
  BELAY_ROUTE_OUTPUT_COUNT
};

// Its params are a belay_expert_layout.
extern const belay_kernel belay_kernel_route_tokens;

// Rows travel in order of rank and then of expert, but the experts want them the other way round.
typedef struct belay_regrouping {
  int64_t for_experts;  // or else for the ranks
  int64_t reads_ends;   // the input is BELAY_REGROUP_ENDS, and not int64 counts [ranks, experts]
} belay_regrouping;

enum {
  BELAY_REGROUP_SOURCES,        // int64 [capacity]: the row that each comes from, or else a filler
  BELAY_REGROUP_RANK_COUNTS,    // int64 [ranks]
  BELAY_REGROUP_EXPERT_COUNTS,  // int64 [experts]
  BELAY_REGROUP_ENDS,           // int32 [experts, ranks]: the running sum of the counts
  BELAY_REGROUP_OUTPUT_COUNT
};

// The filler is `capacity` for the experts, and 0 for the ranks.
extern const belay_kernel belay_kernel_regroup_rows;

#endif  // BELAY_KERNELS_COLLECTIVE_ROUTING_H_
