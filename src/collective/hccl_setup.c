// HCCL's entry points that make, describe and end communicators.
#include <stdio.h>
#include <stdlib.h>

#include "base/chip.h"
#include "base/clock.h"
#include "base/settings.h"
#include "collective/communicator.h"
#include "collective/errors.h"
#include "collective/life.h"
#include "collective/patience.h"
#include "hccl/hccl.h"
#include "runtime/api.h"
#include "runtime/runtime.h"

enum { EXEC_TIMEOUT_S = 1836 };

_Static_assert(sizeof(belay_venue) <= sizeof(HcclRootInfo), "a root info holds a venue");
_Static_assert(sizeof(HcclCommConfig) == 2232 && sizeof(HcclSendRecvItem) == 32,
               "clients are compiled with these layouts");

// ---- Requests

// Clients of other releases have shorter and longer ones.
static belay_status read_config(const HcclCommConfig *config, belay_comm_request *request) {
  struct {
    size_t size_bytes;
    uint32_t magic;
  } head;
  BELAY_TRY(BELAY_HCCL_NOT_NULL(config));
  memcpy(&head, config->reserved, sizeof head);
  if (head.magic != HCCL_COMM_CONFIG_MAGIC_WORD)
    return belay_fail(BELAY_HCCL(PARA), "config has not been through HcclCommConfigInit");
  if (head.size_bytes >= offsetof(HcclCommConfig, hcclUdi)) {
    if (strnlen(config->hcclCommName, COMM_NAME_MAX_LENGTH) == COMM_NAME_MAX_LENGTH)
      return belay_fail(BELAY_HCCL(PARA), "hcclCommName has no end, but must be under %d bytes",
                        COMM_NAME_MAX_LENGTH);
    (void)snprintf(request->name, sizeof request->name, "%s", config->hcclCommName);
  }
  if (head.size_bytes >= offsetof(HcclCommConfig, hcclAlgo) && config->hcclExecTimeOut >= 0)
    request->timeout_ns = config->hcclExecTimeOut * BELAY_NS_PER_SECOND;
  return BELAY_OK;
}

static belay_status configure(const char *function, const HcclCommConfig *config,
                              belay_comm_request *request) {
  BELAY_TRY(read_config(config, request));
  belay_books_lock();
  const bool is_taken = belay_comm_named(request->name, request->device_id) != NULL;
  belay_books_unlock();
  if (!is_taken) return BELAY_OK;
  return belay_chip_refuse(
      (belay_chip_rule){.weak = BELAY_ON_ALL, .source = "the manual", .call = function},
      "hcclCommName is \"%s\", which another communicator of the device has", request->name);
}

static belay_status request_on(int32_t device_id, uint32_t nRanks, uint32_t rank,
                               belay_comm_request *out_request) {
  BELAY_TRY(BELAY_IN_RANGE(nRanks, 1, BELAY_MAX_RANKS));
  BELAY_TRY(BELAY_IN_RANGE(rank, 0, nRanks - 1));
  int64_t timeout_s = 0;
  BELAY_TRY(belay_setting_integer("HCCL_EXEC_TIMEOUT", 0, INT32_MAX, EXEC_TIMEOUT_S, &timeout_s));
  *out_request = (belay_comm_request){(int32_t)rank, (int32_t)nRanks, device_id,
                                      timeout_s * BELAY_NS_PER_SECOND, ""};
  return BELAY_OK;
}

static belay_status request_here(uint32_t nRanks, uint32_t rank, const HcclComm *comm,
                                 belay_comm_request *out_request) {
  BELAY_TRY(BELAY_HCCL_NOT_NULL(comm));
  belay_context *context = NULL;
  BELAY_TRY(belay_context_current(&context));
  return request_on(context->device_id, nRanks, rank, out_request);
}

// ---- From a root info

static belay_status get_root_info(HcclRootInfo *rootInfo) {
  BELAY_TRY(BELAY_HCCL_NOT_NULL(rootInfo));
  belay_address address = belay_address_loopback();
  BELAY_TRY(belay_address_configure(&address));
  belay_venue venue;
  BELAY_TRY(belay_hub_start(address, &venue));
  memcpy(memset(rootInfo, 0, sizeof *rootInfo), &venue, sizeof venue);
  return BELAY_OK;
}

HcclResult HcclGetRootInfo(HcclRootInfo *rootInfo) {
  return BELAY_HCCL_RESULT(get_root_info(rootInfo));
}

static belay_status join_root(const HcclRootInfo *rootInfo, const belay_comm_request *request,
                              HcclComm *comm) {
  BELAY_TRY(BELAY_HCCL_NOT_NULL(rootInfo));
  belay_venue venue;
  memcpy(&venue, rootInfo, sizeof venue);
  BELAY_TRY(belay_venue_check(&venue));
  return belay_comm_create(&venue, request, comm);
}

HcclResult HcclCommInitRootInfo(uint32_t nRanks, const HcclRootInfo *rootInfo, uint32_t rank,
                                HcclComm *comm) {
  belay_comm_request request;
  belay_status status = request_here(nRanks, rank, comm, &request);
  if (status == BELAY_OK) status = join_root(rootInfo, &request, comm);
  return BELAY_HCCL_RESULT(status);
}

HcclResult HcclCommInitRootInfoConfig(uint32_t nRanks, const HcclRootInfo *rootInfo, uint32_t rank,
                                      const HcclCommConfig *config, HcclComm *comm) {
  belay_comm_request request;
  belay_status status = request_here(nRanks, rank, comm, &request);
  if (status == BELAY_OK) status = configure(__func__, config, &request);
  if (status == BELAY_OK) status = join_root(rootInfo, &request, comm);
  return BELAY_HCCL_RESULT(status);
}

// ---- From a rank table

static belay_status request_by_table(const char *clusterInfo, uint32_t rank, const HcclComm *comm,
                                     belay_venue *out_venue, belay_comm_request *out_request) {
  BELAY_TRY(BELAY_HCCL_NOT_NULL(clusterInfo));
  int32_t rank_count = 0;
  BELAY_TRY(belay_rank_table_read(clusterInfo, out_venue, &rank_count));
  return request_here((uint32_t)rank_count, rank, comm, out_request);
}

static belay_status join_table(const belay_venue *venue, const belay_comm_request *request,
                               HcclComm *comm) {
  if (request->rank == 0) BELAY_TRY(belay_hub_start_at(venue));
  return belay_comm_create(venue, request, comm);
}

HcclResult HcclCommInitClusterInfo(const char *clusterInfo, uint32_t rank, HcclComm *comm) {
  belay_venue venue;
  belay_comm_request request;
  belay_status status = request_by_table(clusterInfo, rank, comm, &venue, &request);
  if (status == BELAY_OK) status = join_table(&venue, &request, comm);
  return BELAY_HCCL_RESULT(status);
}

HcclResult HcclCommInitClusterInfoConfig(const char *clusterInfo, uint32_t rank,
                                         HcclCommConfig *config, HcclComm *comm) {
  belay_venue venue;
  belay_comm_request request;
  belay_status status = request_by_table(clusterInfo, rank, comm, &venue, &request);
  if (status == BELAY_OK) status = configure(__func__, config, &request);
  if (status == BELAY_OK) status = join_table(&venue, &request, comm);
  return BELAY_HCCL_RESULT(status);
}

// ---- From another communicator

HcclResult HcclCreateSubCommConfig(HcclComm *comm, uint32_t rankNum, uint32_t *rankIds,
                                   uint64_t subCommId, uint32_t subCommRankId,
                                   HcclCommConfig *config, HcclComm *subComm) {
  belay_comm_request request;
  belay_status status = BELAY_HCCL_NOT_NULL(comm);
  if (status == BELAY_OK) status = BELAY_HCCL_NOT_NULL(rankIds);
  if (status == BELAY_OK) status = BELAY_HCCL_NOT_NULL(subComm);
  if (status == BELAY_OK) status = BELAY_IN_RANGE(rankNum, 1, BELAY_MAX_RANKS);
  if (status == BELAY_OK) status = BELAY_IN_RANGE(subCommRankId, 0, rankNum - 1);
  if (status == BELAY_OK) status = request_here(rankNum, subCommRankId, subComm, &request);
  if (status == BELAY_OK) status = configure(__func__, config, &request);
  if (status == BELAY_OK)
    status = belay_comm_create_within(*comm, rankIds, subCommId, &request, subComm);
  return BELAY_HCCL_RESULT(status);
}

// ---- All ranks at once, each on a thread of its own

typedef struct local_rank {
  const belay_venue *venue;
  belay_comm_request request;
  bool has_thread;
  pthread_t thread;
  HcclComm comm;
  belay_verdict verdict;
} local_rank;

static void *create_local_rank(void *argument) {
  local_rank *self = argument;
  const belay_status status = belay_comm_create(self->venue, &self->request, &self->comm);
  self->verdict = belay_verdict_of(status, BELAY_NO_RULE);
  return NULL;
}

static belay_status create_local_ranks(uint32_t ndev, const int32_t *devices, local_rank *ranks) {
  for (uint32_t i = 0; i < ndev; ++i) {
    BELAY_TRY(belay_runtime_check_device("an entry of devices", devices[i]));
    BELAY_TRY(request_on(devices[i], ndev, i, &ranks[i].request));
  }
  belay_venue venue;
  BELAY_TRY(belay_hub_start(belay_address_loopback(), &venue));
  belay_status status = BELAY_OK;
  for (local_rank *each = ranks; each < ranks + ndev; ++each) {
    each->venue = &venue;
    each->has_thread = pthread_create(&each->thread, NULL, create_local_rank, each) == 0;
    if (!each->has_thread) status = belay_fail(BELAY_OUT_OF_MEMORY, "cannot start a thread");
  }
  for (const local_rank *each = ranks; each < ranks + ndev; ++each) {
    if (each->has_thread) pthread_join(each->thread, NULL);
    if (status == BELAY_OK && each->verdict.status != BELAY_OK)
      status = belay_fail((belay_status)each->verdict.status, "%s", each->verdict.text);
  }
  return status;
}

static belay_status init_all(uint32_t ndev, const int32_t *devices, HcclComm *comms) {
  BELAY_TRY(BELAY_HCCL_NOT_NULL(devices));
  BELAY_TRY(BELAY_HCCL_NOT_NULL(comms));
  BELAY_TRY(BELAY_IN_RANGE(ndev, 1, BELAY_MAX_DEVICES));
  local_rank ranks[BELAY_MAX_DEVICES] = {0};
  const belay_status status = create_local_ranks(ndev, devices, ranks);
  for (uint32_t i = 0; i < ndev; ++i)
    if (status == BELAY_OK)
      comms[i] = ranks[i].comm;
    else if (ranks[i].comm)
      (void)belay_comm_destroy(ranks[i].comm);
  return status;
}

HcclResult HcclCommInitAll(uint32_t ndev, int32_t *devices, HcclComm *comms) {
  return BELAY_HCCL_RESULT(init_all(ndev, devices, comms));
}

HcclResult HcclCommDestroy(HcclComm comm) { return BELAY_HCCL_RESULT(belay_comm_destroy(comm)); }

// ---- Questions

typedef enum property { RANK, RANK_COUNT, NAME, ERROR } property;

// A framework may end the process on this answer, so the reason is printed too.
static HcclResult error_of(belay_comm *comm) {
  if (comm->status != BELAY_OK) return belay_fail(HCCL_E_REMOTE, "%s", comm->verdict.text);
  for (int32_t rank = 0; rank < comm->rank_count; ++rank) {
    if (!comm->peers[rank].has_died) continue;
    belay_comm_explain_absence(comm, rank);
    if (!comm->has_told_of_death)
      (void)fprintf(stderr, "belay: rank %d of communicator \"%s\" finds that %s\n", comm->rank,
                    comm->name, belay_message());
    comm->has_told_of_death = true;
    return HCCL_E_REMOTE;
  }
  return HCCL_SUCCESS;
}

static belay_status ask(HcclComm handle, property wanted, const char *name, void *out_value) {
  if (!out_value) return belay_fail(BELAY_HCCL(PTR), "%s is null, but must not be", name);
  belay_comm *comm = NULL;
  belay_books_lock();
  const belay_status status = belay_comm_find(handle, &comm);
  if (status != BELAY_OK) {
    // There is nothing to give.
  } else if (wanted == NAME) {
    memcpy(out_value, comm->name, strlen(comm->name) + 1);
  } else if (wanted == ERROR) {
    *(HcclResult *)out_value = error_of(comm);
  } else {
    *(uint32_t *)out_value = (uint32_t)(wanted == RANK ? comm->rank : comm->rank_count);
  }
  belay_books_unlock();
  return status;
}

HcclResult HcclGetRankSize(HcclComm comm, uint32_t *rankSize) {
  return BELAY_HCCL_RESULT(ask(comm, RANK_COUNT, "rankSize", rankSize));
}

HcclResult HcclGetRankId(HcclComm comm, uint32_t *rank) {
  return BELAY_HCCL_RESULT(ask(comm, RANK, "rank", rank));
}

HcclResult HcclGetCommName(HcclComm comm, char *commName) {
  return BELAY_HCCL_RESULT(ask(comm, NAME, "commName", commName));
}

HcclResult HcclGetCommAsyncError(HcclComm comm, HcclResult *asyncError) {
  return BELAY_HCCL_RESULT(ask(comm, ERROR, "asyncError", asyncError));
}

uint32_t HcclGetCommConfigCapability(void) { return HCCL_COMM_CONFIG_EXEC_TIMEOUT + 1; }

HcclResult HcclSetConfig(HcclConfig config, HcclConfigValue configValue) {
  belay_status status = BELAY_IN_RANGE(config, HCCL_DETERMINISTIC, HCCL_DETERMINISTIC);
  if (status == BELAY_OK) status = BELAY_IN_RANGE(configValue.value, 0, 2);
  return BELAY_HCCL_RESULT(status);
}
