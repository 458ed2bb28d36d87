// Which bytes of a call go to which rank. A route is a pure function of the call and its operands.
#ifndef BELAY_COLLECTIVE_ROUTE_H_
#define BELAY_COLLECTIVE_ROUTE_H_

#include "collective/call.h"

typedef enum belay_method {
  // Each rank sends straight to each other one.
  BELAY_MOVE,
  // The root sends each other rank a slice, which that one passes on to the rest.
  BELAY_RELAY,
  // Each rank gets one slice from every rank and reduces it. It may then share the result.
  BELAY_COMBINE,
} belay_method;

// What passes between this rank and one, which may be itself.
typedef struct belay_leg {
  belay_span send;
  belay_span receive;  // in a combination, of that rank's result
  bool gets_result;    // this rank's, in a combination
} belay_leg;

typedef struct belay_route {
  belay_method method;
  int32_t rank;
  int32_t rank_count;
  int32_t first_peer, peer_end;  // the ranks that take part, perhaps with this one among them
  belay_leg *legs;               // by rank
} belay_route;

// Up to this size, data travels with the terms and saves a round.
int64_t belay_route_inline_bytes(int32_t rank_count);

// Fills in `route`, which has its rank, its count of ranks and zeroed legs. `inputs` and `outputs`
// are the call's own. Fails only on counts that come from the data.
belay_status belay_route_plan(const belay_collective *call, const belay_span *inputs,
                              const belay_span *outputs, belay_route *route);

// Whether the call's operands overlap in the one way for which its route needs no copy.
bool belay_route_is_in_place(const belay_collective *call, int32_t rank, const belay_span *inputs,
                             const belay_span *outputs);

// Up to `size_bytes` of `whole`, from `offset_bytes` on.
static inline belay_span belay_span_part(belay_span whole, int64_t offset_bytes,
                                         int64_t size_bytes) {
  if (offset_bytes >= whole.size_bytes) return (belay_span){0};
  const int64_t left_bytes = whole.size_bytes - offset_bytes;
  return (belay_span){whole.data + offset_bytes, size_bytes < left_bytes ? size_bytes : left_bytes};
}

#endif  // BELAY_COLLECTIVE_ROUTE_H_
