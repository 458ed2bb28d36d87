// Moving tokens to their experts and back, for any plan to compose with. The rules are those of
// belay/compose.h, and the words are those of kernels/moe/slots.h.
#ifndef BELAY_OPS_MOE_MOE_H_
#define BELAY_OPS_MOE_MOE_H_

#include "belay/compose.h"
#include "kernels/moe/slots.h"

// The kernel's outputs. Those that are null are left out.
typedef struct belay_slots {
  const belay_tensor *order, *rows, *tokens, *counts;
} belay_slots;

belay_status belay_sort_slots(belay_executor *ex, const belay_tensor *experts,
                              belay_slot_params params, belay_slots out);

// The rows of `x` that `tokens`, from belay_sort_slots, names.
const belay_tensor *belay_take_rows(belay_executor *ex, const belay_tensor *x,
                                    const belay_tensor *tokens);

// Which rows each token has. An index from `lowest` to `highest` that names none stands for zeros.
typedef struct belay_routes {
  const belay_tensor *index;    // [tokens, k]
  const belay_tensor *weights;  // optional, of that shape
  int64_t lowest, highest;
} belay_routes;

// result[t] = addend[t] + the sum of weights[t][j] * rows[index[t][j]]. `addend` is optional.
const belay_tensor *belay_sum_rows(belay_executor *ex, const belay_tensor *rows,
                                   belay_routes routes, const belay_tensor *addend,
                                   aclDataType dtype);

// Its gradients, from that of the result: of the `row_count` rows, and in float32 of the weights.
const belay_tensor *belay_spread_rows(belay_executor *ex, const belay_tensor *gradient,
                                      belay_routes routes, int64_t row_count);
const belay_tensor *belay_dot_rows(belay_executor *ex, const belay_tensor *gradient,
                                   belay_routes routes, const belay_tensor *rows);

#endif  // BELAY_OPS_MOE_MOE_H_
