// The order in which tokens go to their experts. Choice j of token t is slot t * k + j, and each
// slot that is not dropped gets a row of the experts' input.
#ifndef BELAY_KERNELS_MOE_SLOTS_H_
#define BELAY_KERNELS_MOE_SLOTS_H_

#include "belay/kernel.h"

// The numbers are those of aclnnMoeInitRoutingV3.
typedef enum belay_count_form {
  BELAY_COUNTS_RUNNING,
  BELAY_COUNTS_PLAIN,
  BELAY_COUNTS_PAIRS,  // (expert, count) for those that have any, and then zeros
} belay_count_form;

typedef struct belay_slot_params {
  int64_t k;
  int64_t first, last;  // a slot of any other expert is dropped
  int64_t capacity;     // if not 0: each expert has this many rows, and its later slots are dropped
  int64_t count_form;   // belay_count_form
} belay_slot_params;

// Each is optional.
enum {
  BELAY_SLOTS_ORDER,   // int32 [slots]: all, sorted stably by expert, with those below `first` last
  BELAY_SLOTS_ROWS,    // int32 [slots]: the row of each, or -1
  BELAY_SLOTS_TOKENS,  // int32 [any number of rows]: the token of each, or -1
  BELAY_SLOTS_COUNTS,  // int64: the slots of each expert from `first` on, before any capacity
};

// Input: the int32 or int64 expert of each slot. Scratch: int64 [slots, BELAY_SORT_WORDS].
extern const belay_kernel belay_kernel_sort_slots;

#endif  // BELAY_KERNELS_MOE_SLOTS_H_
