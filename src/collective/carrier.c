#include "collective/carrier.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/float_mode.h"
#include "base/host.h"
#include "base/pool.h"
#include "base/spinlock.h"
#include "collective/errors.h"
#include "collective/patience.h"

// To sleep and be woken through UCX costs three threads' wake-ups, so a short wait is spun. The
// other rank may need this very core, which is soon offered.
enum { SPIN_ALONE_NS = 1000, SPIN_NS = 200000 };

// While streams move the data, the thread only looks in this often: if it asked UCX to wake it,
// every message would cost its sender a system call.
enum { LOOK_IN_NS = 4000000 };

// UCX cannot say when a full queue has room again.
enum { SHORTEST_POLL_NS = 20000, LONGEST_POLL_NS = 20000000 };

enum { FLUSH_S = 5 };

void belay_carrier_wake(const belay_carrier *carrier) {
  if (carrier->bell >= 0) (void)eventfd_write(carrier->bell, 1);
}

// ---- Moving data. These need the carrier's lock.

// The batch may end as soon as it is resumed.
static void retire(belay_ticket *ticket) {
  belay_batch *batch = ticket->batch;
  belay_exchange_destroy(ticket->exchange);
  ticket->exchange = NULL;
  ticket->comm->carrier.was_driven = true;
  ticket->is_done = true;
  if (--batch->unfinished_count == 0) batch->resume.call(batch->resume.context);
}

static void fail(belay_ticket *ticket, belay_status status) {
  belay_books_lock();
  belay_ticket_fail(ticket, status);
  belay_books_unlock();
}

static void fail_for_mismatch(belay_ticket *ticket) {
  belay_comm *comm = ticket->comm;
  // The first collective is belay's own.
  const bool is_paired = belay_call_is_paired(ticket->terms.kind);
  belay_message_set("EI0005: the ranks of communicator \"%s\" disagree on their %s %" PRIu64 ": %s",
                    comm->name, is_paired ? "message" : "collective", ticket->sequence + is_paired,
                    belay_message());
  belay_books_lock();
  belay_comm_fail(comm, BELAY_RT_INTERNAL, BELAY_RULE_COLLECTIVE_MISMATCH, ticket);
  belay_books_unlock();
}

static void begin(belay_ticket *ticket, int64_t now_ns) {
  belay_comm *comm = ticket->comm;
  const belay_staging *staging = &ticket->batch->staging;
  ticket->began_ns = now_ns;
  ticket->next_look_ns = now_ns + BELAY_FIRST_LOOK_NS;
  ticket->next_running = comm->carrier.running;
  comm->carrier.running = ticket;
  if (comm->status != BELAY_OK) return;
  const belay_errand errand = {ticket->call,
                               &ticket->terms,
                               staging->spans + ticket->call->first_input,
                               staging->spans + staging->input_count + ticket->call->first_output,
                               ticket->sequence,
                               comm->rank,
                               comm->rank_count,
                               comm->company.transport};
  const belay_status status = belay_exchange_create(&errand, &ticket->exchange);
  if (status != BELAY_OK) fail(ticket, status);
}

// Does what can be done without waiting, and says whether there was anything. Once the communicator
// has failed, the transport is left alone for good, so it touches no operand again.
static bool take_turn(belay_comm *comm) {
  belay_transport *transport = comm->company.transport;
  bool has_moved = comm->status == BELAY_OK && transport && belay_transport_progress(transport);
  for (belay_ticket **link = &comm->carrier.running; *link;) {
    belay_ticket *ticket = *link;
    const belay_exchange_step step =
        comm->status == BELAY_OK ? belay_exchange_advance(ticket->exchange) : BELAY_EXCHANGE_WAITS;
    if (step == BELAY_EXCHANGE_MISMATCHED) fail_for_mismatch(ticket);
    if (step == BELAY_EXCHANGE_GARBLED) fail(ticket, BELAY_RT_INTERNAL);
    has_moved = has_moved || step != BELAY_EXCHANGE_WAITS;
    ticket->has_succeeded = step == BELAY_EXCHANGE_ENDED;
    if (ticket->has_succeeded || comm->status != BELAY_OK) {
      *link = ticket->next_running;
      retire(ticket);
    } else {
      link = &ticket->next_running;
    }
  }
  return has_moved;
}

// One pause in a wait. False once the caller should sleep instead.
static bool spin(int64_t moved_ns) {
  const int64_t waited_ns = belay_now_ns() - moved_ns;
  if (waited_ns >= SPIN_NS) return false;
  if (waited_ns < SPIN_ALONE_NS)
    belay_cpu_relax();
  else
    sched_yield();
  return true;
}

// ---- A stream's thread

// The communicator of ticket `index`, unless the ticket before it has the same one.
static belay_comm *next_comm(const belay_batch *batch, int64_t index) {
  belay_comm *comm = batch->tickets[index].comm;
  return index > 0 && batch->tickets[index - 1].comm == comm ? NULL : comm;
}

static bool drive(const belay_batch *batch) {
  bool has_moved = false;
  for (int64_t i = 0; i < batch->ticket_count; ++i) {
    belay_comm *comm = next_comm(batch, i);
    if (!comm) continue;
    pthread_mutex_lock(&comm->carrier.mutex);
    has_moved |= take_turn(comm);
    pthread_mutex_unlock(&comm->carrier.mutex);
  }
  return has_moved;
}

bool belay_carrier_run(belay_batch *batch) {
  batch->unfinished_count = batch->ticket_count + 1;  // so that none resumes it while this runs
  int64_t moved_ns = belay_now_ns();
  for (int64_t i = 0; i < batch->ticket_count; ++i) {
    belay_carrier *carrier = &batch->tickets[i].comm->carrier;
    pthread_mutex_lock(&carrier->mutex);
    ++carrier->driver_count;
    begin(&batch->tickets[i], moved_ns);
    pthread_mutex_unlock(&carrier->mutex);
  }
  for (bool goes_on = true; goes_on && batch->unfinished_count > 1;) {
    const bool has_moved = drive(batch);
    if (has_moved) moved_ns = belay_now_ns();
    goes_on = !belay_pool_should_yield(NULL) && (has_moved || spin(moved_ns));
  }
  for (int64_t i = 0; i < batch->ticket_count; ++i) {
    belay_carrier *carrier = &batch->tickets[i].comm->carrier;
    pthread_mutex_lock(&carrier->mutex);
    carrier->moved_ns = moved_ns;
    const bool hands_over = --carrier->driver_count == 0 && carrier->running;
    pthread_mutex_unlock(&carrier->mutex);
    if (hands_over) belay_carrier_wake(carrier);
  }
  return --batch->unfinished_count > 0;
}

// ---- The communicator's thread

// Moves data until none has moved for a moment, or a stream's thread takes over.
static void work(belay_comm *comm) {
  belay_carrier *carrier = &comm->carrier;
  for (bool goes_on = true; goes_on && !carrier->is_stopped;) {
    if (take_turn(comm)) {
      carrier->moved_ns = belay_now_ns();
      continue;
    }
    if (!carrier->running || carrier->driver_count > 0) return;
    const int64_t moved_ns = carrier->moved_ns;
    pthread_mutex_unlock(&carrier->mutex);
    goes_on = spin(moved_ns);
    pthread_mutex_lock(&carrier->mutex);
  }
}

static int64_t examine_running(belay_comm *comm) {
  int64_t until_ns = BELAY_NO_DEADLINE;
  for (belay_ticket *ticket = comm->carrier.running; ticket; ticket = ticket->next_running) {
    if (comm->status == BELAY_OK && belay_now_ns() >= ticket->next_look_ns)
      belay_ticket_examine(ticket);
    until_ns = belay_min(until_ns, ticket->next_look_ns);
  }
  return until_ns;
}

static void rest(belay_comm *comm, int64_t until_ns) {
  belay_carrier *carrier = &comm->carrier;
  struct pollfd polled[2] = {{carrier->bell, POLLIN, 0}, {-1, POLLIN, 0}};
  const int64_t now_ns = belay_now_ns();
  if (carrier->driver_count > 0 || (carrier->was_driven && !carrier->running)) {
    until_ns = belay_min(until_ns, now_ns + LOOK_IN_NS);
  } else if (comm->status == BELAY_OK) {
    polled[1].fd = belay_transport_arm(comm->company.transport);
    const int64_t pause_ns = belay_max(SHORTEST_POLL_NS, (now_ns - carrier->moved_ns) / 4);
    if (polled[1].fd < 0)
      until_ns = belay_min(until_ns, now_ns + belay_min(pause_ns, LONGEST_POLL_NS));
  }
  carrier->was_driven = false;
  pthread_mutex_unlock(&carrier->mutex);
  const struct timespec left = belay_timespec(belay_max(0, until_ns - now_ns));
  eventfd_t rings = 0;
  if (ppoll(polled, 2, until_ns == BELAY_NO_DEADLINE ? NULL : &left, NULL) > 0 && polled[0].revents)
    (void)eventfd_read(carrier->bell, &rings);
  pthread_mutex_lock(&carrier->mutex);
}

static void *carry(void *argument) {
  belay_comm *comm = argument;
  belay_carrier *carrier = &comm->carrier;
  (void)belay_float_mode_enter();
  pthread_mutex_lock(&carrier->mutex);
  for (work(comm); !carrier->is_stopped; work(comm)) rest(comm, examine_running(comm));
  pthread_mutex_unlock(&carrier->mutex);
  belay_books_lock();
  carrier->has_ended = true;
  belay_books_announce();
  belay_books_unlock();
  return NULL;
}

belay_status belay_carrier_start(belay_comm *comm) {
  belay_carrier *carrier = &comm->carrier;
  *carrier = (belay_carrier){.mutex = PTHREAD_MUTEX_INITIALIZER, .bell = -1};
  belay_status status = BELAY_OK;
  if (comm->rank_count > 1) {
    carrier->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    status = carrier->bell < 0
                 ? belay_fail(BELAY_HCCL(SYSCALL), "cannot make an eventfd: %s", strerror(errno))
                 : belay_host_start_thread("belay-hccl", carry, comm);
  }
  if (comm->rank_count == 1 || status != BELAY_OK) carrier->has_ended = true;
  return status;
}

void belay_carrier_stop(belay_comm *comm) {
  belay_carrier *carrier = &comm->carrier;
  pthread_mutex_lock(&carrier->mutex);
  if (comm->status == BELAY_OK && comm->company.transport && !carrier->running)
    belay_transport_flush(comm->company.transport, belay_now_ns() + FLUSH_S * BELAY_NS_PER_SECOND);
  belay_books_lock();
  if (comm->status == BELAY_OK) {
    comm->verdict = (belay_verdict){BELAY_RT_INTERNAL, BELAY_NO_RULE, "the process is exiting"};
    comm->status = BELAY_RT_INTERNAL;
  }
  belay_books_unlock();
  (void)take_turn(comm);
  carrier->is_stopped = true;
  pthread_mutex_unlock(&carrier->mutex);
  belay_carrier_wake(carrier);
}

void belay_carrier_deinit(belay_comm *comm) {
  belay_books_lock();
  while (!comm->carrier.has_ended) belay_books_wait(BELAY_NO_DEADLINE);
  belay_books_unlock();
  if (comm->carrier.bell >= 0) (void)close(comm->carrier.bell);
}
