// Communicators, and the books on their calls.
//
// One lock, the books', guards the list of communicators and whatever is marked so below. It is
// held briefly, and may be taken with a carrier's lock held, but not the other way round. A
// communicator lasts while it is listed or has a ticket.
#ifndef BELAY_COLLECTIVE_COMMUNICATOR_H_
#define BELAY_COLLECTIVE_COMMUNICATOR_H_

#include <pthread.h>

#include "base/bytes.h"
#include "collective/bootstrap.h"
#include "collective/exchange.h"
#include "collective/staging.h"
#include "device/finding.h"

typedef struct belay_comm belay_comm;
typedef struct belay_batch belay_batch;

// One call, from its submit until its task has ended.
typedef struct belay_ticket {
  belay_batch *batch;
  belay_comm *comm;
  const belay_collective *call;
  belay_terms terms;
  uint64_t sequence;
  atomic_bool is_done;

  // The books'.
  struct belay_ticket *next;
  struct belay_ticket **link;
  belay_ranks awaited;  // when it was last examined
  uint64_t last_question;

  // The carrier's.
  struct belay_ticket *next_running;
  belay_exchange *exchange;
  bool has_succeeded;
  int64_t began_ns;
  int64_t next_look_ns;
  int64_t broke_ns;  // when a transfer was first seen to have failed
} belay_ticket;

// The calls of one task.
struct belay_batch {
  const char *name;
  belay_queue *queue;
  belay_site origin;
  bool has_started;  // the books'
  atomic_int_least64_t unfinished_count;
  belay_resume resume;
  belay_staging staging;
  int64_t ticket_count;
  belay_ticket tickets[];
};

// Another rank, as this one knows it. All of it is the books'.
typedef struct belay_peer {
  uint64_t send_count;
  uint64_t receive_count;
  int64_t gone_ns;  // 0 while it is there
  bool has_died;    // it has gone without a farewell
  int32_t unanswered_count;
  int64_t asked_ns;  // when it was first left owing an answer
  char answer[512];  // its latest, on what it is doing
} belay_peer;

// What moves a communicator's data while no stream's thread does. The lock guards the rest, and
// the transport.
typedef struct belay_carrier {
  pthread_mutex_t mutex;
  int bell;  // an eventfd; -1 if there is no thread
  belay_ticket *running;
  int32_t driver_count;  // threads of streams that are moving data
  bool was_driven;
  bool is_stopped;
  bool has_ended;  // its thread; the books'
  int64_t moved_ns;
} belay_carrier;

struct belay_comm {
  HcclComm handle;
  char name[COMM_NAME_MAX_LENGTH];
  int32_t rank;
  int32_t rank_count;
  int32_t device_id;
  int64_t timeout_ns;     // 0 for none
  belay_company company;  // its links are the books'
  belay_carrier carrier;
  belay_spare_block spare;
  _Atomic(belay_status) status;  // of the verdict, which never changes once this is set

  // The books'.
  belay_comm *next;
  belay_verdict verdict;
  bool is_closing;
  bool has_told_of_death;
  int64_t patience_ns;
  uint64_t collective_count;
  belay_ticket *tickets;  // oldest first
  belay_ticket **tickets_end;
  belay_terms last_terms;
  belay_site last_origin;
  int64_t last_call_ns;  // 0 before the program's first
  belay_bytes invitations;
  belay_peer peers[];
};

void belay_books_lock(void);
void belay_books_unlock(void);

// These need the books' lock.

// Releases it until belay_books_announce is called, or the deadline comes. May return early.
void belay_books_wait(int64_t deadline_ns);
void belay_books_announce(void);

belay_comm *belay_comms_first(void);
void belay_comms_add(belay_comm *comm);
void belay_comms_remove(const belay_comm *comm);

// Fails unless `handle` is that of a communicator which takes calls.
belay_status belay_comm_find(HcclComm handle, belay_comm **out_comm);

// The newest communicator of the device that is called `name`, or null.
belay_comm *belay_comm_named(const char *name, int32_t device_id);

// Fails the communicator for good with the thread's message, on every rank, unless it has failed.
// `ticket` is the call to blame, if one is.
void belay_comm_fail(belay_comm *comm, belay_status status, int32_t rule,
                     const belay_ticket *ticket);

// The same for a verdict that another rank has reached.
void belay_comm_accept(belay_comm *comm, const belay_verdict *verdict, const belay_ticket *ticket);

// "rank 2 (process 4242 on alpha)".
static inline belay_rank_words belay_comm_rank_text(const belay_comm *comm, int32_t rank) {
  return belay_rank_text(rank, &comm->company.identities[rank]);
}

// `HcclAllReduce(count 4, FP32, SUM) of communicator "world" from train.py:12`.
typedef struct belay_call_sentence {
  char text[400];
} belay_call_sentence;
belay_call_sentence belay_comm_call_text(const belay_comm *comm, const belay_terms *terms,
                                         belay_site origin);

static inline belay_call_sentence belay_ticket_text(const belay_ticket *ticket) {
  return belay_comm_call_text(ticket->comm, &ticket->terms, ticket->batch->origin);
}

static inline bool belay_ticket_is_running(const belay_ticket *ticket) {
  return ticket->batch->has_started && !ticket->is_done;
}

static inline bool belay_ticket_involves(const belay_ticket *ticket, int32_t rank) {
  return rank != ticket->comm->rank &&
         (!belay_call_is_paired(ticket->terms.kind) || rank == ticket->terms.root);
}

// How many calls of the sequence that holds a call of `kind`, with `peer`, have been submitted.
static inline uint64_t *belay_comm_counter(belay_comm *comm, belay_call_kind kind, int32_t peer) {
  if (!belay_call_is_paired(kind)) return &comm->collective_count;
  return kind == BELAY_SEND ? &comm->peers[peer].send_count : &comm->peers[peer].receive_count;
}

// Rises whenever a batch is submitted, starts or ends.
extern uint64_t belay_books_version;

#endif  // BELAY_COLLECTIVE_COMMUNICATOR_H_
