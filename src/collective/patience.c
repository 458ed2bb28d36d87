#include "collective/patience.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/arith.h"
#include "base/clock.h"
#include "collective/deadlock.h"
#include "collective/errors.h"
#include "device/queue.h"

#define LONGEST_LOOK_NS INT64_C(400000000)

// A rank may have done its part and gone while its data is still on the way.
#define GRACE_NS INT64_C(400000000)

// A rank's own thread answers questions, whatever its program is doing.
#define ANSWER_NS (3 * BELAY_NS_PER_SECOND)

// ---- Calls that cannot end

void belay_ticket_fail(const belay_ticket *ticket, belay_status status) {
  belay_comm *comm = ticket->comm;
  if (comm->status != BELAY_OK) return;
  const belay_verdict cause = belay_verdict_of(status, BELAY_NO_RULE);
  belay_message_set("%s cannot go through with %s: %s", belay_comm_rank_text(comm, comm->rank).text,
                    belay_ticket_text(ticket).text, cause.text);
  belay_comm_fail(comm, status, BELAY_NO_RULE, ticket);
  belay_message_set("%s", cause.text);
}

void belay_comm_explain_absence(const belay_comm *comm, int32_t rank) {
  belay_message_set("%s has %s", belay_comm_rank_text(comm, rank).text,
                    comm->peers[rank].has_died ? "died, or its machine is out of reach"
                                               : "exited or destroyed its communicator");
}

static void fail_for_absence(const belay_ticket *ticket, int32_t rank) {
  belay_comm *comm = ticket->comm;
  const belay_call_sentence call = belay_ticket_text(ticket);
  belay_comm_explain_absence(comm, rank);
  belay_message_set("EI0002: %s, but rank %d needs it for %s", belay_message(), comm->rank,
                    call.text);
  belay_comm_fail(comm, BELAY_COLLECTIVE_TIMEOUT, BELAY_RULE_COLLECTIVE_STALL, ticket);
}

void belay_ticket_check_presence(const belay_ticket *ticket) {
  const belay_comm *comm = ticket->comm;
  for (int32_t rank = 0; rank < comm->rank_count && comm->status == BELAY_OK; ++rank)
    if (comm->peers[rank].gone_ns != 0 && belay_ticket_involves(ticket, rank))
      fail_for_absence(ticket, rank);
}

// The first to go is named, since the others may only have followed it.
static void check_departures(const belay_ticket *ticket, int64_t now_ns) {
  const belay_comm *comm = ticket->comm;
  int32_t first = -1;
  for (int32_t rank = 0; rank < comm->rank_count; ++rank)
    if (belay_ranks_have(&ticket->awaited, rank) && comm->peers[rank].gone_ns != 0 &&
        (first < 0 || comm->peers[rank].gone_ns < comm->peers[first].gone_ns))
      first = rank;
  if (first >= 0 && now_ns - comm->peers[first].gone_ns >= GRACE_NS)
    fail_for_absence(ticket, first);
}

// The failure of a transfer is reported only if no better news follows it.
static void check_breakage(belay_ticket *ticket) {
  int32_t rank = 0;
  const char *error = belay_exchange_breakage(ticket->exchange, &rank);
  if (!error || ticket->comm->peers[rank].gone_ns != 0) return;
  if (ticket->broke_ns == 0) ticket->broke_ns = belay_now_ns();
  if (belay_now_ns() - ticket->broke_ns < GRACE_NS) return;
  belay_message_set("a transfer between it and %s has failed: %s",
                    belay_comm_rank_text(ticket->comm, rank).text, error);
  belay_ticket_fail(ticket, BELAY_RT_INTERNAL);
}

static void check_stream(const belay_ticket *ticket) {
  if (!ticket->batch->queue || !belay_queue_is_stopped(ticket->batch->queue)) return;
  belay_message_set("its stream was stopped");
  belay_ticket_fail(ticket, BELAY_RT_INTERNAL);
}

// ---- Ranks that are slow

void belay_comm_describe_doings(const belay_comm *comm, char *out_text, size_t capacity_bytes) {
  const belay_comm *latest = comm;
  const belay_ticket *running = NULL;
  for (const belay_comm *each = belay_comms_first(); each; each = each->next) {
    if (each->device_id != comm->device_id) continue;
    if (each->last_call_ns > latest->last_call_ns) latest = each;
    if (each->tickets && belay_ticket_is_running(each->tickets)) running = each->tickets;
  }
  *out_text = '\0';
  if (latest->last_call_ns == 0)
    belay_text_append(out_text, capacity_bytes, "has made no call yet");
  else
    belay_text_append(out_text, capacity_bytes, "made its last call %" PRId64 " s ago: %s",
                      (belay_now_ns() - latest->last_call_ns) / BELAY_NS_PER_SECOND,
                      belay_comm_call_text(latest, &latest->last_terms, latest->last_origin).text);
  if (running)
    belay_text_append(out_text, capacity_bytes, ", and is itself waiting in %s",
                      belay_ticket_text(running).text);
}

static void describe_wait(const belay_ticket *ticket, int64_t now_ns) {
  enum { MAX_DESCRIBED = 2 };
  const belay_comm *comm = ticket->comm;
  char text[BELAY_MESSAGE_CAPACITY] = "";
  int32_t count = 0;
  for (int32_t rank = 0; rank < comm->rank_count; ++rank) {
    const belay_peer *peer = &comm->peers[rank];
    if (!belay_ranks_have(&ticket->awaited, rank) || count++ >= MAX_DESCRIBED) continue;
    const bool is_silent =
        !*peer->answer || (peer->unanswered_count > 0 && now_ns - peer->asked_ns > ANSWER_NS);
    belay_text_append(text, sizeof text, "%s%s, which %s", count > 1 ? "; and for " : "",
                      belay_comm_rank_text(comm, rank).text,
                      is_silent ? "does not answer, and may be stopped" : peer->answer);
  }
  if (count > MAX_DESCRIBED)
    belay_text_append(text, sizeof text, "; and for %d more", count - MAX_DESCRIBED);
  const belay_call_sentence call = belay_ticket_text(ticket);
  belay_message_set("rank %d has waited %" PRId64 " s in %s for %s", comm->rank,
                    (now_ns - ticket->began_ns) / BELAY_NS_PER_SECOND, call.text, text);
}

// Each notice doubles the patience, so a job with one slow stage is not flooded.
static void check_time(const belay_ticket *ticket, int64_t now_ns) {
  belay_comm *comm = ticket->comm;
  const int64_t waited_ns = now_ns - ticket->began_ns;
  if (comm->timeout_ns > 0 && waited_ns >= comm->timeout_ns) {
    describe_wait(ticket, now_ns);
    belay_message_set("EI0002: HCCL_EXEC_TIMEOUT has passed: %s", belay_message());
    belay_comm_fail(comm, BELAY_COLLECTIVE_TIMEOUT, BELAY_RULE_COLLECTIVE_STALL, ticket);
  } else if (waited_ns >= comm->patience_ns) {
    describe_wait(ticket, now_ns);
    (void)fprintf(stderr, "belay: %s\n", belay_message());
    comm->patience_ns = 2 * waited_ns;
  }
}

void belay_ticket_examine(belay_ticket *ticket) {
  const belay_comm *comm = ticket->comm;
  const int64_t now_ns = belay_now_ns();
  ticket->next_look_ns = now_ns + belay_min(now_ns - ticket->began_ns, LONGEST_LOOK_NS);
  belay_books_lock();
  ticket->awaited = belay_exchange_awaited(ticket->exchange);
  check_departures(ticket, now_ns);
  if (comm->status == BELAY_OK) check_breakage(ticket);
  if (comm->status == BELAY_OK) check_stream(ticket);
  if (comm->status == BELAY_OK) check_time(ticket, now_ns);
  if (comm->status == BELAY_OK) belay_deadlock_inquire(ticket);
  belay_books_unlock();
}
