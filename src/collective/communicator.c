#include "collective/communicator.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/fork.h"
#include "collective/carrier.h"
#include "collective/errors.h"

uint64_t belay_books_version;

static struct books {
  pthread_mutex_t mutex;
  pthread_cond_t changed;
  belay_comm *first;  // the newest
} books = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, NULL};

// A handle is a number that is never used again, so a stale one is recognised.
static uintptr_t last_handle = UINT64_C(0x6863636c) << 24;

// The child is no rank: it has neither the threads nor the links.
static void forget_communicators(void) {
  books = (struct books){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, NULL};
}

BELAY_AT_FORK(BELAY_RANK_LEAF, NULL, NULL, forget_communicators)

void belay_books_lock(void) { pthread_mutex_lock(&books.mutex); }
void belay_books_unlock(void) { pthread_mutex_unlock(&books.mutex); }

void belay_books_wait(int64_t deadline_ns) {
  const struct timespec deadline = belay_timespec(deadline_ns);
  if (deadline_ns == BELAY_NO_DEADLINE)
    pthread_cond_wait(&books.changed, &books.mutex);
  else
    pthread_cond_clockwait(&books.changed, &books.mutex, CLOCK_MONOTONIC, &deadline);
}

void belay_books_announce(void) { pthread_cond_broadcast(&books.changed); }

// ---- The list

belay_comm *belay_comms_first(void) { return books.first; }

void belay_comms_add(belay_comm *comm) {
  last_handle += BELAY_MAX_RANKS;  // so that a rank can be added to one
  comm->handle = (HcclComm)last_handle;
  comm->next = books.first;
  books.first = comm;
}

void belay_comms_remove(const belay_comm *comm) {
  belay_comm **link = &books.first;
  while (*link && *link != comm) link = &(*link)->next;
  if (*link) *link = comm->next;
}

belay_status belay_comm_find(HcclComm handle, belay_comm **out_comm) {
  if (!handle) return belay_fail(BELAY_HCCL(PTR), "comm is null, but must be a communicator");
  for (belay_comm *comm = books.first; comm; comm = comm->next)
    if (comm->handle == handle && !comm->is_closing) {
      *out_comm = comm;
      return BELAY_OK;
    }
  return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                    "comm is %p, but must be a communicator that this process has made and not "
                    "destroyed",
                    handle);
}

belay_comm *belay_comm_named(const char *name, int32_t device_id) {
  belay_comm *comm = books.first;
  while (comm &&
         (comm->is_closing || comm->device_id != device_id || strcmp(comm->name, name) != 0))
    comm = comm->next;
  return comm;
}

// ---- Failing

static const char *fix_for(int32_t rule) {
  switch (rule) {
    case BELAY_RULE_COLLECTIVE_MISMATCH:
      return "Have every rank make the same calls on a communicator, in the same order, with the "
             "same count, type, operator and root.";
    case BELAY_RULE_COLLECTIVE_DEADLOCK:
      return "Have the ranks make these calls in one order, or start them together with "
             "HcclBatchSendRecv or HcclGroupStart.";
    default: return "Find why that rank did not make the call; its own output may say.";
  }
}

// A framework may end the process as soon as it sees a failure, so the cause is always printed.
void belay_comm_accept(belay_comm *comm, const belay_verdict *verdict, const belay_ticket *ticket) {
  if (comm->status != BELAY_OK) return;
  if (!ticket) ticket = comm->tickets;
  const belay_site origin = ticket ? ticket->batch->origin : comm->last_origin;
  if (verdict->rule != BELAY_NO_RULE && origin.call &&
      belay_finding_is_wanted((belay_rule)verdict->rule))
    belay_finding_raise(&(belay_concern){.rule = (belay_rule)verdict->rule,
                                         .origin = origin,
                                         .subject = comm->name,
                                         .fix = fix_for(verdict->rule)},
                        "%s", verdict->text);
  else if (comm->rank_count > 1)
    (void)fprintf(stderr, "belay: rank %d fails: %s\n", comm->rank, verdict->text);
  comm->verdict = *verdict;
  comm->status = (belay_status)verdict->status;
  belay_carrier_wake(&comm->carrier);
  belay_books_announce();
}

void belay_comm_fail(belay_comm *comm, belay_status status, int32_t rule,
                     const belay_ticket *ticket) {
  if (comm->status != BELAY_OK) return;
  const belay_verdict verdict = belay_verdict_of(status, rule);
  for (int32_t rank = 0; rank < comm->rank_count; ++rank)
    (void)belay_link_write(&comm->company.links[rank], BELAY_FRAME_FAILURE, &verdict,
                           sizeof verdict, 0);
  belay_comm_accept(comm, &verdict, ticket);
}

belay_call_sentence belay_comm_call_text(const belay_comm *comm, const belay_terms *terms,
                                         belay_site origin) {
  char place[100];
  belay_origin_text(origin, place, sizeof place);
  belay_call_sentence sentence = {""};
  belay_text_append(sentence.text, sizeof sentence.text, "%s of communicator \"%s\"%s%s",
                    belay_call_text(terms).text, comm->name, *place ? " from " : "", place);
  return sentence;
}
