// One call in flight: a machine that never blocks.
//
// The ranks first greet each other with their terms and any small data, so none ends before all
// have begun, and nothing is written unless they agree. The rest goes in rounds. A rank sends only
// what the other has room for, or is at most one round from having room for. The caller keeps other
// threads from the transport.
#ifndef BELAY_COLLECTIVE_EXCHANGE_H_
#define BELAY_COLLECTIVE_EXCHANGE_H_

#include "collective/link.h"
#include "collective/route.h"
#include "collective/transport.h"

// A set of ranks.
typedef struct belay_ranks {
  uint64_t words[BELAY_MAX_RANKS / 64];
} belay_ranks;

static inline bool belay_ranks_have(const belay_ranks *ranks, int32_t rank) {
  return ranks->words[rank / 64] >> rank % 64 & 1;
}

// What an exchange is told. All of it outlives the exchange.
typedef struct belay_errand {
  const belay_collective *call;
  const belay_terms *terms;  // the call's, with the name of its operator
  const belay_span *inputs;
  const belay_span *outputs;
  uint64_t sequence;  // among the collectives, or among the messages one way between two ranks
  int32_t rank;
  int32_t rank_count;
  belay_transport *transport;  // null for a single rank
} belay_errand;

typedef struct belay_exchange belay_exchange;

// Sends the greetings.
belay_status belay_exchange_create(const belay_errand *errand, belay_exchange **out_exchange);

// Unless it has ended well, the transport must make no more progress. Accepts null.
void belay_exchange_destroy(belay_exchange *exchange);

typedef enum belay_exchange_step {
  BELAY_EXCHANGE_WAITS,
  BELAY_EXCHANGE_MOVED,
  BELAY_EXCHANGE_ENDED,
  // These two set the thread's message.
  BELAY_EXCHANGE_MISMATCHED,
  BELAY_EXCHANGE_GARBLED,
} belay_exchange_step;

// Acts on the transfers that the transport has finished.
belay_exchange_step belay_exchange_advance(belay_exchange *exchange);

// Those that have not greeted it or, if all have, those with which it has a transfer to finish.
belay_ranks belay_exchange_awaited(const belay_exchange *exchange);

// Why a transfer has failed, and with which rank; null if none has. The exchange waits on, since
// the news of that rank's end or failure, which says more, is likely to follow.
const char *belay_exchange_breakage(const belay_exchange *exchange, int32_t *out_rank);

#endif  // BELAY_COLLECTIVE_EXCHANGE_H_
