#include "collective/route.h"

#include <inttypes.h>

#include "base/arith.h"

// Slices end on cache lines, and so on elements of every type.
enum { LINE_BYTES = 64 };

int64_t belay_route_inline_bytes(int32_t rank_count) {
  // One message to a rank fits one of UCX's segments, and those to all ranks have a fixed sum.
  enum { EACH_BYTES = 7936, ALL_BYTES = 32 << 10 };
  return belay_min(EACH_BYTES, ALL_BYTES / belay_max(1, rank_count - 1)) / LINE_BYTES * LINE_BYTES;
}

static belay_span slice(belay_span whole, int32_t index, int32_t count) {
  const int64_t size_bytes = belay_round_up(belay_ceil_div(whole.size_bytes, count), LINE_BYTES);
  return belay_span_part(whole, index * size_bytes, size_bytes);
}

static belay_span block(belay_span whole, int32_t index, int32_t count) {
  const int64_t size_bytes = whole.size_bytes / count;
  return belay_span_part(whole, index * size_bytes, size_bytes);
}

static bool is_small(const belay_route *route, belay_span span) {
  return span.size_bytes <= belay_route_inline_bytes(route->rank_count);
}

// Small data is reduced whole, by every rank that wants it. `root` is -1 if all do.
static belay_leg reduction_leg(const belay_route *route, int32_t peer, int32_t root, belay_span in,
                               belay_span out) {
  const bool wants = root < 0 || root == peer;
  const bool is_own = peer == route->rank;
  if (is_small(route, in))
    return (belay_leg){wants ? in : (belay_span){0}, is_own ? out : (belay_span){0}, false};
  return (belay_leg){slice(in, peer, route->rank_count), slice(out, peer, route->rank_count),
                     wants && !is_own};
}

static belay_leg broadcast_leg(const belay_route *route, int32_t peer, int32_t root,
                               belay_span data) {
  const belay_span none = {0};
  const int32_t rank = route->rank;
  if (peer == rank) return (belay_leg){0};
  if (route->method == BELAY_MOVE)
    return (belay_leg){rank == root ? data : none, peer == root ? data : none, false};
  const belay_span own = slice(data, rank - (rank > root), route->rank_count - 1);
  const belay_span theirs = slice(data, peer - (peer > root), route->rank_count - 1);
  if (rank == root) return (belay_leg){.send = theirs};
  return peer == root ? (belay_leg){.receive = own} : (belay_leg){own, theirs, false};
}

static belay_leg leg_to(const belay_collective *call, const belay_route *route, int32_t peer,
                        const belay_span *inputs, const belay_span *outputs) {
  const belay_span none = {0};
  const belay_span in = call->input_count > 0 ? inputs[0] : none;
  const belay_span out = call->output_count > 0 ? outputs[0] : none;
  const belay_span own_out = peer == route->rank ? out : none;
  const int32_t count = route->rank_count;
  const int32_t root = call->terms.root;
  switch (call->terms.kind) {
    case BELAY_ALL_REDUCE: return reduction_leg(route, peer, -1, in, out);
    case BELAY_REDUCE: return reduction_leg(route, peer, root, in, out);
    case BELAY_REDUCE_SCATTER: return (belay_leg){block(in, peer, count), own_out, false};
    case BELAY_REDUCE_SCATTER_V: return (belay_leg){inputs[peer], own_out, false};
    case BELAY_BROADCAST: return broadcast_leg(route, peer, root, route->rank == root ? in : out);
    case BELAY_SCATTER:
      return (belay_leg){block(in, peer, count), peer == root ? out : none, false};
    case BELAY_ALL_GATHER: return (belay_leg){in, block(out, peer, count), false};
    case BELAY_ALL_GATHER_V: return (belay_leg){in, outputs[peer], false};
    case BELAY_ALL_TO_ALL:
      return (belay_leg){block(in, peer, count), block(out, peer, count), false};
    case BELAY_ALL_TO_ALL_V: return (belay_leg){inputs[peer], outputs[peer], false};
    default: return (belay_leg){in, out, false};
  }
}

// Takes as many rows from the front of `*rest` as entry `peer` of `counts` says.
static belay_status take_rows(belay_span counts, int32_t peer, int64_t row_bytes, belay_span *rest,
                              belay_span *out_rows) {
  const int64_t count = ((const int64_t *)counts.data)[peer];
  int64_t size_bytes = 0;
  if (count < 0 || !belay_checked_mul(count, row_bytes, &size_bytes) ||
      size_bytes > rest->size_bytes)
    return belay_fail(BELAY_KERNEL_FAULT,
                      "%" PRId64 " rows are to pass between it and rank %d, but %" PRId64
                      " are left in the tensor",
                      count, peer, rest->size_bytes / belay_max(1, row_bytes));
  *out_rows = belay_span_part(*rest, 0, size_bytes);
  *rest = belay_span_part(*rest, size_bytes, INT64_MAX);
  return BELAY_OK;
}

static belay_status plan_rows(const belay_collective *call, const belay_span *inputs,
                              belay_span out, belay_route *route) {
  const int64_t row_bytes = call->terms.count * belay_call_type_bytes(call->terms.type);
  belay_span in = inputs[0];
  for (int32_t peer = 0; peer < route->rank_count; ++peer) {
    BELAY_TRY(take_rows(inputs[1], peer, row_bytes, &in, &route->legs[peer].send));
    BELAY_TRY(take_rows(inputs[2], peer, row_bytes, &out, &route->legs[peer].receive));
  }
  const belay_leg *own = &route->legs[route->rank];
  if (own->send.size_bytes == own->receive.size_bytes) return BELAY_OK;
  return belay_fail(BELAY_KERNEL_FAULT, "it sends itself %" PRId64 " rows, but expects %" PRId64,
                    own->send.size_bytes / row_bytes, own->receive.size_bytes / row_bytes);
}

belay_status belay_route_plan(const belay_collective *call, const belay_span *inputs,
                              const belay_span *outputs, belay_route *route) {
  const belay_terms *terms = &call->terms;
  const bool is_paired = belay_call_is_paired(terms->kind);
  route->first_peer = is_paired ? terms->root : 0;
  route->peer_end = is_paired ? terms->root + 1 : route->rank_count;
  route->method = BELAY_MOVE;
  if (belay_call_reduces(terms->kind) && route->rank_count > 1) route->method = BELAY_COMBINE;
  if (terms->kind == BELAY_BROADCAST && route->rank_count > 2 &&
      !is_small(route, route->rank == terms->root ? inputs[0] : outputs[0]))
    route->method = BELAY_RELAY;
  if (terms->kind == BELAY_ALL_TO_ALL_ROWS) return plan_rows(call, inputs, outputs[0], route);
  for (int32_t peer = route->first_peer; peer < route->peer_end; ++peer)
    route->legs[peer] = leg_to(call, route, peer, inputs, outputs);
  return BELAY_OK;
}

bool belay_route_is_in_place(const belay_collective *call, int32_t rank, const belay_span *inputs,
                             const belay_span *outputs) {
  if (call->input_count != 1 || call->output_count != 1) return false;
  const uintptr_t in = (uintptr_t)inputs->data;
  const uintptr_t out = (uintptr_t)outputs->data;
  switch (call->terms.kind) {
    case BELAY_ALL_REDUCE:
    case BELAY_REDUCE: return in == out;
    case BELAY_ALL_GATHER: return in == out + (uintptr_t)(rank * inputs->size_bytes);
    case BELAY_REDUCE_SCATTER:
    case BELAY_SCATTER: return out == in + (uintptr_t)(rank * outputs->size_bytes);
    default: return false;
  }
}
