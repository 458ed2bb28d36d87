// Collectives, for plans to compose with. The rules are those of belay/compose.h. Rows are the
// first dimension, and the ranks' parts lie along it in order.
#ifndef BELAY_OPS_COLLECTIVE_GROUP_H_
#define BELAY_OPS_COLLECTIVE_GROUP_H_

#include "belay/compose.h"

// A communicator. A plan holds its name and size, and each launch looks it up again.
typedef struct belay_group {
  const char *name;
  int32_t rank_count;
  int32_t rank;
} belay_group;

belay_status belay_group_named(const char *name, belay_group *out_group);

// The same, for an operator that is also told the size, in the argument `size_name`.
belay_status belay_group_sized(const char *name, const char *size_name, int64_t size,
                               belay_group *out_group);

// Fails unless dimension `dim` of `x` divides among the ranks.
belay_status belay_expect_divisible(const belay_group *group, const belay_tensor *x, int64_t dim);

const belay_tensor *belay_all_reduce(belay_executor *ex, const belay_group *group,
                                     const belay_tensor *x);
const belay_tensor *belay_reduce_scatter(belay_executor *ex, const belay_group *group,
                                         const belay_tensor *x);
const belay_tensor *belay_all_gather(belay_executor *ex, const belay_group *group,
                                     const belay_tensor *x);
const belay_tensor *belay_all_to_all(belay_executor *ex, const belay_group *group,
                                     const belay_tensor *x);
belay_status belay_barrier(belay_executor *ex, const belay_group *group);

// Sends each rank as many rows of the matrix `x` as `sent` says, and gets as many as `received`
// does. The result has room for `capacity` rows, and then one of zeros.
const belay_tensor *belay_exchange_rows(belay_executor *ex, const belay_group *group,
                                        const belay_tensor *x, const belay_tensor *sent,
                                        const belay_tensor *received, int64_t capacity);

#endif  // BELAY_OPS_COLLECTIVE_GROUP_H_
