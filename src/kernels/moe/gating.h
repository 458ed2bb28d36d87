// The kernels that say which experts a token goes to.
#ifndef BELAY_KERNELS_MOE_GATING_H_
#define BELAY_KERNELS_MOE_GATING_H_

#include "belay/kernel.h"

// These bound a thread's buffer, and the passes that it makes over a row.
enum { BELAY_MOST_EXPERTS = 1 << 20, BELAY_MOST_CHOICES = 2048 };

typedef struct belay_gating_params {
  int64_t group_count;  // equal runs of experts
  int64_t kept_groups;  // the best of those, outside which nothing is chosen
  uint32_t sums_two;    // a group is as good as its best two together, and not as its best one
  uint32_t normalizes;  // the weights are divided by their sum plus `eps`
  float eps;
  float scale;
} belay_gating_params;

// Inputs: float32 scores [tokens, experts], and an optional bias [experts] that counts only towards
// the choice. Outputs, [tokens, k]: the float32 weights and the int32 experts, best first.
extern const belay_kernel belay_kernel_choose_experts;

// Input: a bool or int8 map [tokens, experts]. Output: int32 [tokens, k], the experts that each row
// marks. It faults if a row does not mark k.
extern const belay_kernel belay_kernel_list_experts;

typedef struct belay_balance_params {
  int64_t rank, rank_count;
  int64_t by_token;  // or else by rank
} belay_balance_params;

// Inputs: experts [tokens, k], and an int32 table whose row for each is a count and then that many
// copies. Output: int32 [tokens, k], one copy of each.
extern const belay_kernel belay_kernel_balance_experts;

#endif  // BELAY_KERNELS_MOE_GATING_H_
