// Attention over triples, as in the Floyd-Warshall algorithm: the query of the pair (i, k) meets
// the keys of (i, j) and of (j, k) together, and its softmax is over j.
#ifndef BELAY_OPS_ATTENTION_FLOYD_H_
#define BELAY_OPS_ATTENTION_FLOYD_H_

#include "belay/compose.h"

// Each is [batch, head, first of the pair, second, element].
typedef struct belay_floyd_operands {
  const belay_tensor *query, *key_ij, *value_ij, *key_jk, *value_jk;
} belay_floyd_operands;

typedef struct belay_floyd {
  belay_floyd_operands in;
  const belay_tensor *mask;  // optional
  double scale;
  const belay_tensor *largest, *sum, *out;
} belay_floyd;

belay_status belay_plan_floyd(belay_executor *ex, belay_floyd floyd);
belay_status belay_plan_floyd_backward(belay_executor *ex, belay_floyd floyd,
                                       const belay_tensor *dy, belay_floyd_operands gradients);

#endif  // BELAY_OPS_ATTENTION_FLOYD_H_
