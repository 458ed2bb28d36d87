#include "collective/exchange.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "collective/errors.h"
#include "collective/reduce.h"
#include "device/backend.h"

// A round of a combination brings this much from all ranks together, so that it is reduced from the
// second-level cache. With many ranks, each still sends enough to be worth a message.
enum { ROUND_BYTES = 256 << 10, LEAST_PIECE_BYTES = 16 << 10, LINE_BYTES = 64 };

// In a round, each peer may be sent a piece and a result, and send both.
enum { TRANSFERS_PER_PEER = 4 };

typedef enum message_kind { GREETING, DATA, RESULT } message_kind;

typedef struct greeting {
  belay_terms terms;
  int64_t sent_bytes;      // to the rank that is greeted; they follow, if they are few
  int64_t expected_bytes;  // from it
} greeting;

typedef struct transfer {
  belay_transfer state;
  int32_t peer;
  message_kind kind;
  int64_t expected_bytes;
} transfer;

struct belay_exchange {
  belay_errand errand;
  belay_route route;
  int64_t inline_bytes;
  int32_t ungreeted_count;
  int64_t round;  // the next to start
  int64_t round_count;
  int64_t piece_bytes;
  int32_t transfer_count;
  transfer *transfers;
  const void **sources;
  char *greetings;  // for each peer, one to send and room for its own
  char *pieces;     // for each rank, room for its piece
};

#define FOR_EACH_PEER(self, peer)                                                      \
  for (int32_t peer = (self)->route.first_peer; peer < (self)->route.peer_end; ++peer) \
    if (peer != (self)->route.rank)

// ---- Transfers

// Collectives have one sequence, and the messages one way between two ranks have another.
static uint64_t tag_of(const belay_exchange *self, message_kind kind, int32_t sender) {
  const belay_call_kind call = self->errand.terms->kind;
  const bool is_own = sender == self->route.rank;
  const uint64_t lane = !belay_call_is_paired(call) ? 0 : (call == BELAY_SEND) == is_own ? 1 : 2;
  return self->errand.sequence << 16 | lane << 14 | (uint64_t)kind << 12 | (uint64_t)sender;
}

static void send_to(belay_exchange *self, int32_t peer, message_kind kind, belay_span span) {
  self->transfers[self->transfer_count++] = (transfer){
      belay_transport_send(self->errand.transport, peer, tag_of(self, kind, self->route.rank),
                           span.data, span.size_bytes),
      peer, kind, span.size_bytes};
}

static void receive_from(belay_exchange *self, int32_t peer, message_kind kind, belay_span span) {
  self->transfers[self->transfer_count++] =
      (transfer){belay_transport_receive(self->errand.transport, tag_of(self, kind, peer),
                                         span.data, span.size_bytes),
                 peer, kind, span.size_bytes};
}

// ---- Greetings

static bool is_inline(const belay_exchange *self, int64_t size_bytes) {
  return size_bytes == 0 || (size_bytes <= self->inline_bytes && self->route.method != BELAY_RELAY);
}

static int64_t expected_from(const belay_exchange *self, int32_t peer) {
  const belay_route *route = &self->route;
  return route->method == BELAY_COMBINE ? route->legs[route->rank].send.size_bytes
                                        : route->legs[peer].receive.size_bytes;
}

static int64_t greeting_room_bytes(int64_t inline_bytes) {
  return belay_round_up((int64_t)sizeof(greeting) + inline_bytes, LINE_BYTES);
}

static greeting *greeting_at(const belay_exchange *self, int32_t peer, bool is_theirs) {
  const int64_t index = 2 * (peer - self->route.first_peer) + is_theirs;
  return (greeting *)(self->greetings + index * greeting_room_bytes(self->inline_bytes));
}

// Large data is received straight into place, and its receive is posted before the greeting that
// lets the other rank send it.
static void greet(belay_exchange *self, int32_t peer) {
  const belay_leg *leg = &self->route.legs[peer];
  if (self->route.method != BELAY_COMBINE && !is_inline(self, leg->receive.size_bytes))
    receive_from(self, peer, DATA, leg->receive);
  receive_from(
      self, peer, GREETING,
      (belay_span){(char *)greeting_at(self, peer, true), greeting_room_bytes(self->inline_bytes)});
  greeting *own = greeting_at(self, peer, false);
  *own = (greeting){*self->errand.terms, leg->send.size_bytes, expected_from(self, peer)};
  const int64_t carried_bytes = is_inline(self, own->sent_bytes) ? own->sent_bytes : 0;
  if (carried_bytes > 0) memcpy(own + 1, leg->send.data, (size_t)carried_bytes);
  send_to(self, peer, GREETING, (belay_span){(char *)own, (int64_t)sizeof *own + carried_bytes});
  ++self->ungreeted_count;
}

static bool terms_agree(const belay_exchange *self, const belay_terms *theirs) {
  belay_terms wanted = *self->errand.terms;
  if (belay_call_is_paired(wanted.kind)) {
    wanted.kind = wanted.kind == BELAY_SEND ? BELAY_RECEIVE : BELAY_SEND;
    wanted.root = self->route.rank;
  }
  return memcmp(&wanted, theirs, sizeof wanted) == 0;
}

// Both ranks write the same sentence.
static belay_exchange_step explain_mismatch(const belay_exchange *self, int32_t peer) {
  const bool is_lower = self->route.rank < peer;
  const int32_t ranks[2] = {is_lower ? self->route.rank : peer, is_lower ? peer : self->route.rank};
  const greeting *sides[2] = {greeting_at(self, peer, !is_lower),
                              greeting_at(self, peer, is_lower)};
  belay_message_set("rank %d calls %s, but rank %d calls %s", ranks[0],
                    belay_call_text(&sides[0]->terms).text, ranks[1],
                    belay_call_text(&sides[1]->terms).text);
  if (terms_agree(self, &greeting_at(self, peer, true)->terms)) {
    const int from = sides[0]->sent_bytes == sides[1]->expected_bytes;
    const int64_t element_bytes = belay_call_type_bytes(self->errand.terms->type);
    belay_message_set("rank %d calls %s to send %" PRId64
                      " elements to rank %d, but that one calls "
                      "it to receive %" PRId64,
                      ranks[from], belay_call_text(self->errand.terms).text,
                      sides[from]->sent_bytes / element_bytes, ranks[!from],
                      sides[!from]->expected_bytes / element_bytes);
  }
  return BELAY_EXCHANGE_MISMATCHED;
}

static belay_exchange_step explain_length(const transfer *done, int64_t expected_bytes) {
  belay_message_set("rank %d has sent a message of %" PRId64 " bytes in place of %" PRId64,
                    done->peer, done->state.size_bytes, expected_bytes);
  return BELAY_EXCHANGE_GARBLED;
}

static belay_exchange_step check_greeting(belay_exchange *self, const transfer *done) {
  const int64_t header_bytes = sizeof(greeting);
  if (done->state.size_bytes < header_bytes) return explain_length(done, header_bytes);
  const greeting *own = greeting_at(self, done->peer, false);
  const greeting *theirs = greeting_at(self, done->peer, true);
  if (!terms_agree(self, &theirs->terms) || theirs->sent_bytes != own->expected_bytes ||
      theirs->expected_bytes != own->sent_bytes)
    return explain_mismatch(self, done->peer);
  const int64_t whole_bytes =
      header_bytes + (is_inline(self, own->expected_bytes) ? own->expected_bytes : 0);
  if (done->state.size_bytes != whole_bytes) return explain_length(done, whole_bytes);
  --self->ungreeted_count;
  return BELAY_EXCHANGE_MOVED;
}

// ---- Moves and relays

static void copy_span(belay_span to, const void *from) {
  if (to.size_bytes > 0 && to.data != from)
    (void)belay_cpu_backend.transfer(&(belay_command){
        .kind = BELAY_COMMAND_COPY, .copy = belay_copy_of(to.data, from, (size_t)to.size_bytes)});
}

// Each rank starts with the one after it, so that no rank is sent to by all at once.
static void move(belay_exchange *self) {
  const belay_route *route = &self->route;
  const int32_t count = route->peer_end - route->first_peer;
  for (int32_t i = 1; i <= count; ++i) {
    const int32_t peer = route->first_peer + (route->rank + i) % count;
    const belay_leg *leg = &route->legs[peer];
    if (peer == route->rank) {
      copy_span(leg->receive, leg->send.data);
      continue;
    }
    if (!is_inline(self, leg->send.size_bytes)) send_to(self, peer, DATA, leg->send);
    if (is_inline(self, leg->receive.size_bytes))
      copy_span(leg->receive, greeting_at(self, peer, true) + 1);
  }
}

static bool awaits_root(const belay_exchange *self) {
  for (int32_t i = 0; i < self->transfer_count; ++i)
    if (self->transfers[i].peer == self->errand.terms->root) return true;
  return false;
}

// ---- Combinations

static belay_span piece_of(const belay_exchange *self, belay_span whole, int64_t round) {
  return belay_span_part(whole, round * self->piece_bytes, self->piece_bytes);
}

static belay_span room_for(const belay_exchange *self, int32_t peer, int64_t round) {
  const belay_span own = self->route.legs[self->route.rank].send;
  return (belay_span){self->pieces + peer * belay_min(self->piece_bytes, own.size_bytes),
                      piece_of(self, own, round).size_bytes};
}

// A rank that only passes its result on keeps it in its own room, which is otherwise unused.
static belay_span result_of(const belay_exchange *self, int64_t round) {
  const belay_span out = self->route.legs[self->route.rank].receive;
  return out.size_bytes > 0 ? piece_of(self, out, round) : room_for(self, self->route.rank, round);
}

static void reduce_piece(belay_exchange *self, int64_t round) {
  const belay_span own = self->route.legs[self->route.rank].send;
  const belay_span result = result_of(self, round);
  if (result.size_bytes == 0) return;
  self->sources[self->route.rank] = piece_of(self, own, round).data;
  FOR_EACH_PEER(self, peer) {
    self->sources[peer] = is_inline(self, own.size_bytes)
                              ? (const void *)(greeting_at(self, peer, true) + 1)
                              : room_for(self, peer, round).data;
  }
  belay_reduce_ranks(self->errand.terms, self->sources, self->route.rank_count, result.size_bytes,
                     result.data);
}

// Round r reduces piece r - 1, shares that, and fetches piece r. After the first, a piece is sent
// even if it is empty, which keeps the ranks in step.
static void combine(belay_exchange *self) {
  const int64_t round = self->round;
  const bool fetches = round < self->round_count - 1;
  if (round > 0) reduce_piece(self, round - 1);
  FOR_EACH_PEER(self, peer) {
    const belay_span theirs =
        round > 0 ? piece_of(self, self->route.legs[peer].receive, round - 1) : (belay_span){0};
    if (theirs.size_bytes > 0) receive_from(self, peer, RESULT, theirs);
    if (fetches && (round > 0 || !is_inline(self, expected_from(self, peer))))
      receive_from(self, peer, DATA, room_for(self, peer, round));
  }
  FOR_EACH_PEER(self, peer) {
    const belay_leg *leg = &self->route.legs[peer];
    if (round > 0 && leg->gets_result && result_of(self, round - 1).size_bytes > 0)
      send_to(self, peer, RESULT, result_of(self, round - 1));
    if (fetches && (round > 0 || !is_inline(self, leg->send.size_bytes)))
      send_to(self, peer, DATA, piece_of(self, leg->send, round));
  }
}

static belay_status prepare_combination(belay_exchange *self) {
  const belay_route *route = &self->route;
  self->piece_bytes =
      belay_max(LEAST_PIECE_BYTES, ROUND_BYTES / (route->rank_count - 1) / LINE_BYTES * LINE_BYTES);
  int64_t longest_bytes = 1;
  for (int32_t peer = 0; peer < route->rank_count; ++peer)
    longest_bytes = belay_max(longest_bytes, route->legs[peer].send.size_bytes);
  self->round_count = belay_ceil_div(longest_bytes, self->piece_bytes) + 1;
  const int64_t room_bytes = belay_min(self->piece_bytes, route->legs[route->rank].send.size_bytes);
  self->pieces = malloc((size_t)(route->rank_count * room_bytes + 1));
  return self->pieces ? BELAY_OK : belay_hccl_no_memory();
}

// ---- The whole

belay_status belay_exchange_create(const belay_errand *errand, belay_exchange **out_exchange) {
  const size_t rank_count = (size_t)errand->rank_count;
  const size_t peer_count = belay_call_is_paired(errand->terms->kind) ? 1 : rank_count;
  const int64_t inline_bytes = belay_route_inline_bytes(errand->rank_count);
  belay_exchange *self = malloc(sizeof *self + rank_count * (sizeof(belay_leg) + sizeof(void *)) +
                                peer_count * (TRANSFERS_PER_PEER * sizeof(transfer) +
                                              2 * (size_t)greeting_room_bytes(inline_bytes)));
  if (!self) return belay_hccl_no_memory();
  belay_leg *legs = memset(self + 1, 0, rank_count * sizeof *legs);
  *self = (belay_exchange){
      .errand = *errand,
      .route = {.rank = errand->rank, .rank_count = errand->rank_count, .legs = legs},
      .inline_bytes = inline_bytes,
      .round_count = 1,
      .sources = (const void **)(legs + rank_count)};
  self->transfers = (transfer *)(self->sources + rank_count);
  self->greetings = (char *)(self->transfers + TRANSFERS_PER_PEER * peer_count);
  belay_status status =
      belay_route_plan(errand->call, errand->inputs, errand->outputs, &self->route);
  if (status == BELAY_OK && self->route.method == BELAY_COMBINE) status = prepare_combination(self);
  if (status != BELAY_OK) {
    belay_exchange_destroy(self);
    return status;
  }
  FOR_EACH_PEER(self, peer) { greet(self, peer); }
  *out_exchange = self;
  return BELAY_OK;
}

void belay_exchange_destroy(belay_exchange *exchange) {
  if (!exchange) return;
  for (int32_t i = 0; i < exchange->transfer_count; ++i)
    belay_transfer_abandon(exchange->errand.transport, &exchange->transfers[i].state);
  free(exchange->pieces);
  free(exchange);
}

// Removes the transfers that are done.
static belay_exchange_step collect(belay_exchange *self) {
  belay_exchange_step step = BELAY_EXCHANGE_WAITS;
  for (int32_t i = self->transfer_count - 1; i >= 0 && step <= BELAY_EXCHANGE_MOVED; --i) {
    transfer *each = &self->transfers[i];
    if (belay_transfer_check(&each->state) != BELAY_TRANSFER_DONE) continue;
    if (each->state.is_receive && each->kind == GREETING)
      step = check_greeting(self, each);
    else if (each->state.size_bytes != each->expected_bytes)
      step = explain_length(each, each->expected_bytes);
    else
      step = BELAY_EXCHANGE_MOVED;
    *each = self->transfers[--self->transfer_count];
  }
  return step;
}

static bool can_start_round(const belay_exchange *self) {
  if (self->ungreeted_count > 0 || self->round == self->round_count) return false;
  if (self->route.method == BELAY_COMBINE) return self->transfer_count == 0;
  return self->route.method == BELAY_MOVE || !awaits_root(self);
}

belay_exchange_step belay_exchange_advance(belay_exchange *exchange) {
  belay_exchange_step step = collect(exchange);
  if (step > BELAY_EXCHANGE_MOVED) return step;
  if (can_start_round(exchange)) {
    (exchange->route.method == BELAY_COMBINE ? combine : move)(exchange);
    ++exchange->round;
    step = BELAY_EXCHANGE_MOVED;
  }
  const bool has_ended = exchange->round == exchange->round_count && exchange->transfer_count == 0;
  return has_ended ? BELAY_EXCHANGE_ENDED : step;
}

belay_ranks belay_exchange_awaited(const belay_exchange *exchange) {
  belay_ranks ranks = {0};
  for (int32_t i = 0; i < exchange->transfer_count; ++i) {
    const transfer *each = &exchange->transfers[i];
    if (exchange->ungreeted_count == 0 || (each->kind == GREETING && each->state.is_receive))
      ranks.words[each->peer / 64] |= UINT64_C(1) << each->peer % 64;
  }
  return ranks;
}

const char *belay_exchange_breakage(const belay_exchange *exchange, int32_t *out_rank) {
  for (int32_t i = 0; i < exchange->transfer_count; ++i) {
    belay_transfer state = exchange->transfers[i].state;
    if (state.request || belay_transfer_check(&state) != BELAY_TRANSFER_BROKEN) continue;
    *out_rank = exchange->transfers[i].peer;
    return belay_transfer_error(&state);
  }
  return NULL;
}
