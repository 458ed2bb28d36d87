#include "collective/deadlock.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/table.h"
#include "collective/errors.h"
#include "collective/inert.h"
#include "collective/patience.h"
#include "device/queue.h"

// So few frames always fit a socket's buffer, however long its reader is stopped.
enum { MAX_UNANSWERED = 8, MAX_HOPS = 2 * BELAY_MAX_RANKS };

typedef struct question {
  uint64_t id;
  uint64_t first_meeting;
  uint64_t sequence;  // of the asker's call
  uint32_t kind;      // likewise
  uint32_t hop_count;
  char trail[BELAY_MESSAGE_CAPACITY - 64];  // the story so far
} question;

#define FOR_EACH_TICKET(ticket)                                                                  \
  for (belay_comm *ticket##_comm = belay_comms_first(); ticket##_comm;                           \
       ticket##_comm = ticket##_comm->next)                                                      \
    for (belay_ticket *ticket = ticket##_comm->tickets; ticket; ticket = ticket->next) /* NOLINT \
                                                                                        */

static uint64_t meeting_of(const belay_ticket *ticket) {
  const uint64_t own = (uint64_t)ticket->comm->rank;
  const uint64_t other = (uint64_t)ticket->terms.root;
  uint64_t lane = 0;
  if (belay_call_is_paired(ticket->terms.kind))
    lane = 1 + (ticket->terms.kind == BELAY_SEND ? own << 32 | other : other << 32 | own);
  return belay_hash_word(belay_hash_word(ticket->comm->company.id, lane), ticket->sequence);
}

// ---- Asking

static void pass_on(belay_ticket *ticket, const question *story) {
  belay_comm *comm = ticket->comm;
  ticket->last_question = story->id;
  for (int32_t rank = 0; rank < comm->rank_count; ++rank) {
    belay_peer *peer = &comm->peers[rank];
    if (!belay_ranks_have(&ticket->awaited, rank) || peer->unanswered_count >= MAX_UNANSWERED)
      continue;
    question next = *story;
    next.sequence = ticket->sequence;
    next.kind = ticket->terms.kind;
    ++next.hop_count;
    belay_text_append(next.trail, sizeof next.trail, ", which needs %s",
                      belay_comm_rank_text(comm, rank).text);
    if (belay_link_write(&comm->company.links[rank], BELAY_FRAME_QUESTION, &next,
                         offsetof(question, trail) + strlen(next.trail), 0) &&
        peer->unanswered_count++ == 0)
      peer->asked_ns = belay_now_ns();
  }
}

void belay_deadlock_inquire(belay_ticket *ticket) {
  const uint64_t meeting = meeting_of(ticket);
  question story = {.id = belay_hash_word(meeting, (uint64_t)belay_now_ns()),
                    .first_meeting = meeting};
  belay_text_append(story.trail, sizeof story.trail, "rank %d is in %s", ticket->comm->rank,
                    belay_ticket_text(ticket).text);
  pass_on(ticket, &story);
}

void belay_deadlock_take_answer(belay_comm *comm, int32_t rank) {
  belay_peer *peer = &comm->peers[rank];
  memcpy(peer->answer, comm->company.links[rank].body, sizeof peer->answer);
  belay_text_disarm(peer->answer, sizeof peer->answer);
  if (peer->unanswered_count > 0) --peer->unanswered_count;
  peer->asked_ns = belay_now_ns();
}

// ---- Being asked

static void declare(belay_comm *comm, const belay_ticket *ticket, const char *trail) {
  belay_message_set("EI0002: the ranks are deadlocked: %s", trail);
  belay_comm_fail(comm, BELAY_COLLECTIVE_TIMEOUT, BELAY_RULE_COLLECTIVE_DEADLOCK, ticket);
}

// The call that was asked for cannot begin until `batch` ends.
static void follow(belay_batch *batch, const question *story, const char *reason) {
  for (int64_t i = 0; i < batch->ticket_count; ++i) {
    belay_ticket *ticket = &batch->tickets[i];
    if (!belay_ticket_is_running(ticket) || ticket->comm->status != BELAY_OK) continue;
    question next = *story;
    belay_text_append(next.trail, sizeof next.trail, "; but that rank %s %s", reason,
                      belay_ticket_text(ticket).text);
    if (meeting_of(ticket) == story->first_meeting)
      declare(ticket->comm, ticket, next.trail);
    else if (ticket->last_question != story->id && story->hop_count < MAX_HOPS)
      pass_on(ticket, &next);
  }
}

static belay_call_kind counterpart(belay_call_kind kind) {
  return !belay_call_is_paired(kind) ? kind : kind == BELAY_SEND ? BELAY_RECEIVE : BELAY_SEND;
}

typedef struct standing {
  bool is_submitted;
  const belay_ticket *queued;  // if it has been submitted, and has not started
} standing;

// Of `comm`'s call that matches one of `asker`.
static standing standing_of(belay_comm *comm, int32_t asker, belay_call_kind kind,
                            uint64_t sequence) {
  const uint64_t *counter = belay_comm_counter(comm, counterpart(kind), asker);
  standing found = {sequence < *counter, NULL};
  for (const belay_ticket *ticket = comm->tickets; found.is_submitted && ticket;
       ticket = ticket->next)
    if (ticket->sequence == sequence && !ticket->batch->has_started &&
        belay_comm_counter(comm, ticket->terms.kind, ticket->terms.root) == counter)
      found.queued = ticket;
  return found;
}

static void follow_queue(belay_queue *queue, const question *story) {
  const belay_queue *holdup = belay_queue_holdup(queue);
  FOR_EACH_TICKET(ticket) {
    if (ticket->batch->queue != holdup || !ticket->batch->has_started) continue;
    follow(ticket->batch, story, "has queued its part behind");
    return;
  }
}

// Whether a rank of this very process has yet to begin its part in the meeting of `ticket`.
static bool lacks_local_rank(const belay_ticket *ticket) {
  for (belay_comm *comm = belay_comms_first(); comm; comm = comm->next) {
    if (comm->company.id != ticket->comm->company.id || !belay_ticket_involves(ticket, comm->rank))
      continue;
    const standing theirs =
        standing_of(comm, ticket->comm->rank, ticket->terms.kind, ticket->sequence);
    if (!theirs.is_submitted || theirs.queued) return true;
  }
  return false;
}

static bool is_stuck_locally(const belay_batch *batch) {
  for (int64_t i = 0; i < batch->ticket_count; ++i)
    if (belay_ticket_is_running(&batch->tickets[i]) && lacks_local_rank(&batch->tickets[i]))
      return true;
  return false;
}

// The call has not been made. It never will be before one of the running batches ends, if no thread
// of the program can wake by itself. That is one step of a cycle if just one batch is running, and
// a whole deadlock if each of them needs a rank of this process.
static void follow_program(belay_comm *comm, const question *story) {
  belay_batch *running = NULL;
  bool has_several = false;
  bool are_all_stuck = true;
  FOR_EACH_TICKET(ticket) {
    if (!ticket->batch->has_started || ticket != ticket->batch->tickets) continue;
    has_several = running != NULL;
    running = ticket->batch;
    are_all_stuck = are_all_stuck && is_stuck_locally(running);
  }
  if (!running || (has_several && !are_all_stuck)) return;
  HcclComm handle = comm->handle;
  const uint64_t version = belay_books_version;
  belay_books_unlock();
  const bool is_inert = belay_program_is_inert();
  belay_books_lock();
  if (!is_inert || version != belay_books_version) return;
  if (!are_all_stuck) {
    follow(running, story, "waits, with no other thread to make the call, for its");
  } else if (belay_comm_find(handle, &comm) == BELAY_OK) {
    question last = *story;
    char doings[sizeof comm->peers->answer];
    belay_comm_describe_doings(comm, doings, sizeof doings);
    belay_text_append(last.trail, sizeof last.trail,
                      "; but every thread of that process is waiting. That rank %s", doings);
    declare(comm, NULL, last.trail);
  }
}

void belay_deadlock_take_question(belay_comm *comm, int32_t rank) {
  const belay_link *link = &comm->company.links[rank];
  question story = *(const question *)link->body;
  belay_text_disarm(story.trail, sizeof story.trail);
  char answer[sizeof comm->peers->answer];
  belay_comm_describe_doings(comm, answer, sizeof answer);
  (void)belay_link_write(link, BELAY_FRAME_ANSWER, answer, strlen(answer), 0);
  if (story.kind >= BELAY_CALL_KIND_COUNT || comm->status != BELAY_OK) return;
  const standing own = standing_of(comm, rank, (belay_call_kind)story.kind, story.sequence);
  if (!own.is_submitted)
    follow_program(comm, &story);
  else if (own.queued && own.queued->batch->queue)
    follow_queue(own.queued->batch->queue, &story);
}
