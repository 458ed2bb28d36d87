// How the ranks of a new communicator find each other.
//
// A hub is a thread that collects a card from each rank, checks them, and deals them all out. The
// ranks then connect to each other, and the hub ends once all have. So it is needed neither for
// data nor for the news of a death. Everything here is thread-safe.
#ifndef BELAY_COLLECTIVE_BOOTSTRAP_H_
#define BELAY_COLLECTIVE_BOOTSTRAP_H_

#include "collective/identity.h"
#include "collective/link.h"
#include "collective/transport.h"

// Where a hub is, and what it asks to see. A root info is one of these.
typedef struct belay_venue {
  uint64_t magic;
  uint8_t token[BELAY_TOKEN_BYTES];
  belay_address address;
  belay_identity keeper;
  uint32_t is_agreed;  // by a rank table, so the hub may open later, and the keeper is unknown
} belay_venue;

#define BELAY_VENUE_MAGIC UINT64_C(0x31686379616c6562)

// Fails unless bytes from elsewhere are a venue, and makes its text safe.
belay_status belay_venue_check(belay_venue *venue);

// Why the ranks cannot go on.
typedef struct belay_verdict {
  int32_t status;
  int32_t rule;  // the checker's, or BELAY_NO_RULE
  char text[BELAY_MESSAGE_CAPACITY];
} belay_verdict;

enum { BELAY_NO_RULE = -1 };

// The thread's message, as a verdict.
belay_verdict belay_verdict_of(belay_status status, int32_t rule);

// The one in the frame that `link` has just read.
belay_verdict belay_verdict_read(const belay_link *link);

// Only as much of `address` travels as is used.
typedef struct belay_card {
  uint8_t token[BELAY_TOKEN_BYTES];
  int32_t rank;
  int32_t rank_count;
  belay_identity identity;
  belay_address door;
  int32_t status;  // if the rank cannot take part; `address` then holds the message
  uint32_t address_bytes;
  char address[3072];  // its transport's
} belay_card;

static inline size_t belay_card_bytes(const belay_card *card) {
  return offsetof(belay_card, address) + card->address_bytes;
}

// The card in the frame that `link` has just read, or null if that is no sound card.
const belay_card *belay_card_read(belay_link *link);

// HCCL_CONNECT_TIMEOUT.
belay_status belay_connect_timeout(int64_t *out_timeout_ns);

// Starts a hub on a free port of `address`, with a random token.
belay_status belay_hub_start(belay_address address, belay_venue *out_venue);

// Starts one at a venue that the ranks have agreed on.
belay_status belay_hub_start_at(const belay_venue *venue);

// What a rank has once all have met. The arrays are by rank.
typedef struct belay_company {
  uint64_t id;  // the same on each rank, and on no other communicator
  belay_address address;
  belay_identity *identities;
  belay_link *links;
  belay_transport *transport;  // null for a single rank
} belay_company;

// Blocks until all ranks have met. The caller deinitialises `out_company` after a failure too.
belay_status belay_company_join(const belay_venue *venue, int32_t rank, int32_t rank_count,
                                int32_t ordinal, belay_company *out_company);
void belay_company_deinit(belay_company *company, int32_t rank_count);

// Reads the rank table at `path`, and gives the venue of its hub, which rank 0 is to start.
belay_status belay_rank_table_read(const char *path, belay_venue *out_venue,
                                   int32_t *out_rank_count);

#endif  // BELAY_COLLECTIVE_BOOTSTRAP_H_
