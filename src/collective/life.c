#include "collective/life.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/pool.h"
#include "base/table.h"
#include "collective/carrier.h"
#include "collective/errors.h"
#include "collective/patience.h"
#include "collective/task.h"
#include "collective/watch.h"
#include "device/observer.h"
#include "runtime/runtime.h"

// ---- Ending

// The data leaves before the farewell does. `comm` is closing, so no other thread does this too.
static void leave(belay_comm *comm) {
  belay_carrier_stop(comm);
  belay_books_lock();
  belay_watch_remove(comm);
  belay_books_unlock();
}

static void free_comm(belay_comm *comm) {
  belay_company_deinit(&comm->company, comm->rank_count);
  belay_spare_block_deinit(&comm->spare);
  belay_bytes_deinit(&comm->invitations);
  free(comm);
}

belay_status belay_comm_destroy(HcclComm handle) {
  belay_comm *comm = NULL;
  belay_books_lock();
  const belay_status status = belay_comm_find(handle, &comm);
  if (status == BELAY_OK) {
    comm->is_closing = true;
    while (comm->tickets) belay_books_wait(BELAY_NO_DEADLINE);
  }
  belay_books_unlock();
  BELAY_TRY(status);
  leave(comm);
  belay_carrier_deinit(comm);
  free_comm(comm);
  return BELAY_OK;
}

// A process that exits has not died, and the other ranks may go on without it. This runs after the
// program's own destructors, and before those of UCX, which was loaded later.
__attribute__((destructor)) static void leave_all(void) {
  for (;;) {
    belay_books_lock();
    belay_comm *comm = belay_comms_first();
    while (comm && comm->is_closing) comm = comm->next;
    if (comm) comm->is_closing = true;
    belay_books_unlock();
    if (!comm) return;
    leave(comm);
  }
}

// ---- Making

static void share_cores(const belay_comm *comm) {
  const belay_identity *all = comm->company.identities;
  int process_count = 0;
  for (int32_t rank = 0; rank < comm->rank_count; ++rank) {
    int32_t earlier = 0;
    while (all[earlier].process != all[rank].process) ++earlier;
    process_count += earlier == rank && all[rank].cores == all[comm->rank].cores;
  }
  belay_pool_share(process_count);
}

// UCX finishes connecting at the first message that needs a buffer. That is better done now, when
// all ranks are known to be alive, and a network that does not work is the right call's failure.
static belay_status exchange_first(HcclComm handle, int32_t rank_count) {
  enum { EACH_BYTES = 256 };
  char *bytes = calloc((size_t)rank_count + 1, EACH_BYTES);
  if (!bytes) return belay_hccl_no_memory();
  const belay_lone_collective params = {
      {1},
      {.terms = {.count = EACH_BYTES, .kind = BELAY_ALL_GATHER, .type = HCCL_DATA_TYPE_UINT8},
       .comm = handle,
       .input_count = 1,
       .output_count = 1}};
  const belay_view views[] = {
      {.data = bytes, .numel = EACH_BYTES, .dtype = ACL_UINT8},
      {.data = bytes + EACH_BYTES, .numel = (int64_t)rank_count * EACH_BYTES, .dtype = ACL_UINT8}};
  const belay_status status =
      belay_collective_run(&(belay_call){views, views + 1, NULL, 1, 1, 0, &params});
  free(bytes);
  return status == BELAY_OK ? BELAY_OK : BELAY_HCCL(REMOTE);
}

static belay_status open_comm(belay_comm *comm) {
  belay_status status = belay_carrier_start(comm);
  belay_books_lock();
  const belay_status watching = belay_watch_add(comm);
  belay_books_unlock();
  if (status == BELAY_OK) status = watching;
  return status == BELAY_OK ? exchange_first(comm->handle, comm->rank_count) : status;
}

belay_status belay_comm_create(const belay_venue *venue, const belay_comm_request *request,
                               HcclComm *out_comm) {
  belay_comm *comm = calloc(1, sizeof *comm + (size_t)request->rank_count * sizeof(belay_peer));
  if (!comm) return belay_hccl_no_memory();
  comm->rank = request->rank;
  comm->rank_count = request->rank_count;
  comm->device_id = request->device_id;
  comm->patience_ns = BELAY_FIRST_NOTICE_NS;
  comm->tickets_end = &comm->tickets;
  belay_status status = belay_connect_timeout(&comm->timeout_ns);
  if (status == BELAY_OK)
    status = belay_company_join(venue, comm->rank, comm->rank_count,
                                belay_runtime.devices[comm->device_id].ordinal, &comm->company);
  if (status != BELAY_OK) {
    free_comm(comm);
    return status;
  }
  (void)snprintf(comm->name, sizeof comm->name, "hccl_%08" PRIx32, (uint32_t)comm->company.id);
  if (*request->name) memcpy(comm->name, request->name, sizeof comm->name);
  status = open_comm(comm);
  if (status != BELAY_OK) {
    (void)belay_comm_destroy(comm->handle);
    return status;
  }
  belay_books_lock();
  comm->timeout_ns = request->timeout_ns;
  belay_books_unlock();
  share_cores(comm);
  char role[32];
  (void)snprintf(role, sizeof role, "rank %d", comm->rank);
  BELAY_OBSERVE(BELAY_ACTIVITY_RANK, .name = role);
  belay_log(ACL_INFO, "%s of %d in communicator \"%s\", at %s", role, comm->rank_count, comm->name,
            belay_address_text(&comm->company.address).text);
  *out_comm = comm->handle;
  return BELAY_OK;
}

// ---- Parts of a communicator. The first member keeps a hub, and invites the rest to it.

static belay_status invite(belay_comm *parent, const uint32_t *members, int32_t count,
                           belay_invitation *invitation) {
  BELAY_TRY(belay_hub_start(parent->company.address, &invitation->venue));
  for (int32_t i = 1; i < count; ++i)
    if (!belay_link_write(&parent->company.links[members[i]], BELAY_FRAME_INVITATION, invitation,
                          sizeof *invitation, belay_now_ns() + BELAY_NS_PER_SECOND))
      return belay_fail(BELAY_HCCL(REMOTE), "%s has gone",
                        belay_comm_rank_text(parent, (int32_t)members[i]).text);
  return BELAY_OK;
}

// Removes the oldest invitation that has the sender and the id of `*wanted`.
static bool take_invitation(belay_comm *parent, belay_invitation *wanted) {
  belay_invitation *all = parent->invitations.data;
  const size_t count = parent->invitations.size / sizeof *all;
  for (size_t i = 0; i < count; ++i) {
    if (all[i].id != wanted->id || all[i].sender != wanted->sender) continue;
    *wanted = all[i];
    memmove(all + i, all + i + 1, (count - i - 1) * sizeof *all);
    parent->invitations.size -= sizeof *all;
    return true;
  }
  return false;
}

static belay_status await_invitation(HcclComm handle, belay_invitation *invitation) {
  int64_t timeout_ns = 0;
  BELAY_TRY(belay_connect_timeout(&timeout_ns));
  const int64_t deadline_ns = belay_now_ns() + timeout_ns;
  const uint64_t members = invitation->members;
  for (;; belay_books_wait(deadline_ns)) {
    belay_comm *parent = NULL;
    BELAY_TRY(belay_comm_find(handle, &parent));
    const belay_rank_words first = belay_comm_rank_text(parent, invitation->sender);
    if (take_invitation(parent, invitation))
      return invitation->members == members
                 ? BELAY_OK
                 : belay_fail(BELAY_HCCL(PARA), "rankIds is not the list that %s gives",
                              first.text);
    if (parent->peers[invitation->sender].gone_ns != 0) {
      belay_comm_explain_absence(parent, invitation->sender);
      return BELAY_HCCL(REMOTE);
    }
    if (belay_now_ns() >= deadline_ns)
      return belay_fail(BELAY_HCCL(TIMEOUT),
                        "EI0006: %s has not made its part of subCommId %" PRIu64
                        " within HCCL_CONNECT_TIMEOUT",
                        first.text, invitation->id);
  }
}

static belay_status check_members(const belay_comm *parent, const uint32_t *members,
                                  const belay_comm_request *request) {
  bool is_member[BELAY_MAX_RANKS] = {0};
  for (int32_t i = 0; i < request->rank_count; ++i) {
    if (members[i] >= (uint32_t)parent->rank_count || is_member[members[i]])
      return belay_fail(BELAY_HCCL(PARA),
                        "rankIds[%d] is %u, but must be below %d and be listed once", i, members[i],
                        parent->rank_count);
    is_member[members[i]] = true;
  }
  if (members[request->rank] == (uint32_t)parent->rank) return BELAY_OK;
  return belay_fail(BELAY_HCCL(PARA),
                    "subCommRankId is %d, but must be where rankIds lists this rank, %d",
                    request->rank, parent->rank);
}

belay_status belay_comm_create_within(HcclComm parent, const uint32_t *members, uint64_t id,
                                      const belay_comm_request *request, HcclComm *out_comm) {
  belay_invitation invitation;
  memset(&invitation, 0, sizeof invitation);
  invitation.id = id;
  invitation.members = belay_hash_bytes(0, members, (size_t)request->rank_count * sizeof *members);
  invitation.sender = (int32_t)members[0];
  belay_comm *found = NULL;
  belay_books_lock();
  belay_status status = belay_comm_find(parent, &found);
  if (status == BELAY_OK) status = check_members(found, members, request);
  if (status == BELAY_OK)
    status = request->rank == 0 ? invite(found, members, request->rank_count, &invitation)
                                : await_invitation(parent, &invitation);
  belay_books_unlock();
  BELAY_TRY(status);
  BELAY_TRY(belay_venue_check(&invitation.venue));
  return belay_comm_create(&invitation.venue, request, out_comm);
}
