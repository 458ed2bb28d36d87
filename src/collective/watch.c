#include "collective/watch.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fork.h"
#include "base/host.h"
#include "collective/deadlock.h"
#include "collective/errors.h"

enum { MAX_INVITATIONS = 4096 };

// An event's number is a communicator's handle plus a rank.
static int poller = -1;

static void forget_poller(void) {
  if (poller >= 0) (void)close(poller);
  poller = -1;
}

BELAY_AT_FORK(BELAY_RANK_LEAF, NULL, NULL, forget_poller)

static void drop_link(belay_link *link) {
  if (link->is_open) (void)epoll_ctl(poller, EPOLL_CTL_DEL, link->descriptor, NULL);
  belay_link_close(link);
}

static void note_departure(belay_comm *comm, int32_t rank, bool has_died) {
  drop_link(&comm->company.links[rank]);
  comm->peers[rank].gone_ns = belay_now_ns();
  comm->peers[rank].has_died = has_died;
  belay_books_announce();
}

// One that is dropped makes its receiver time out, with a message.
static void keep_invitation(belay_comm *comm, int32_t rank) {
  belay_invitation *kept = comm->invitations.size < MAX_INVITATIONS * sizeof *kept
                               ? belay_bytes_extend(&comm->invitations, sizeof *kept)
                               : NULL;
  if (!kept) return;
  *kept = *(const belay_invitation *)comm->company.links[rank].body;
  kept->sender = rank;
  belay_books_announce();
}

static void listen_to(belay_comm *comm, int32_t rank) {
  belay_link *link = &comm->company.links[rank];
  const belay_link_news news = link->is_open ? belay_link_read(link) : BELAY_LINK_QUIET;
  if (news == BELAY_LINK_QUIET) return;
  switch (news == BELAY_LINK_FRAME ? link->header.kind : 0) {
    case BELAY_FRAME_FAILURE: {
      const belay_verdict verdict = belay_verdict_read(link);
      belay_comm_accept(comm, &verdict, NULL);
      break;
    }
    case BELAY_FRAME_FAREWELL: note_departure(comm, rank, false); break;
    case BELAY_FRAME_QUESTION: belay_deadlock_take_question(comm, rank); break;
    case BELAY_FRAME_ANSWER: belay_deadlock_take_answer(comm, rank); break;
    case BELAY_FRAME_INVITATION: keep_invitation(comm, rank); break;
    default: note_departure(comm, rank, true);
  }
}

static void *keep_watch(void *descriptor) {
  for (struct epoll_event event; true;) {
    const int count = epoll_wait((int)(intptr_t)descriptor, &event, 1, -1);
    if (count < 0 && errno != EINTR) return NULL;
    if (count < 1) continue;
    const int32_t rank = (int32_t)(event.data.u64 % BELAY_MAX_RANKS);
    belay_books_lock();
    belay_comm *comm = belay_comms_first();
    while (comm && (uintptr_t)comm->handle + (uintptr_t)rank != event.data.u64) comm = comm->next;
    if (comm) listen_to(comm, rank);
    belay_books_unlock();
  }
}

static belay_status cannot_watch(void) {
  return belay_fail(BELAY_HCCL(SYSCALL), "cannot watch the other ranks: %s", strerror(errno));
}

static belay_status start_watching(void) {
  poller = epoll_create1(EPOLL_CLOEXEC);
  if (poller < 0) return cannot_watch();
  const belay_status status =
      belay_host_start_thread("belay-hccl-ear", keep_watch, (void *)(intptr_t)poller);
  if (status != BELAY_OK) forget_poller();
  return status;
}

belay_status belay_watch_add(belay_comm *comm) {
  belay_comms_add(comm);
  for (int32_t rank = 0; rank < comm->rank_count; ++rank) {
    if (rank == comm->rank) continue;
    if (poller < 0) BELAY_TRY(start_watching());
    struct epoll_event event = {EPOLLIN, {.u64 = (uintptr_t)comm->handle + (uintptr_t)rank}};
    if (epoll_ctl(poller, EPOLL_CTL_ADD, comm->company.links[rank].descriptor, &event) != 0)
      return cannot_watch();
  }
  return BELAY_OK;
}

void belay_watch_remove(belay_comm *comm) {
  belay_comms_remove(comm);
  for (int32_t rank = 0; rank < comm->rank_count; ++rank) {
    (void)belay_link_write(&comm->company.links[rank], BELAY_FRAME_FAREWELL, NULL, 0, 0);
    drop_link(&comm->company.links[rank]);
  }
}
