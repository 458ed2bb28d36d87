// HCCL's entry points that queue work.
#include <inttypes.h>

#include "collective/communicator.h"
#include "collective/draft.h"
#include "collective/errors.h"
#include "hccl/hccl.h"
#include "runtime/api.h"
#include "runtime/stream.h"

#define MAX_BUFFER_BYTES (UINT64_C(1) << 56)

// The calls between HcclGroupStart and HcclGroupEnd.
static _Thread_local struct {
  int64_t depth;
  belay_bytes drafts;  // one for each stream
} group;

// One entry point at work. After a failure, the steps below do nothing.
typedef struct request {
  const char *function;
  belay_status status;
  HcclComm comm;
  aclrtStream stream;
  uint32_t rank;
  uint32_t rank_count;
  belay_draft *draft;  // `own`, or the group's
  belay_draft own;
  belay_draft earlier;
  uint64_t element_bytes;  // of the latest call
} request;

// ---- Beginning and ending

static belay_status find_draft(request *self, aclrtStream stream) {
  self->own.stream = stream;
  if (group.depth == 0) return BELAY_OK;
  belay_draft *draft = group.drafts.data;
  const belay_draft *end = draft ? draft + group.drafts.size / sizeof *draft : NULL;
  while (draft != end && draft->stream != stream) ++draft;
  if (draft == end) {
    draft = belay_bytes_extend(&group.drafts, sizeof *draft);
    if (!draft) return BELAY_OUT_OF_MEMORY;
    *draft = self->own;
  }
  self->draft = draft;
  self->earlier = *draft;
  return BELAY_OK;
}

static belay_status find_rank(request *self) {
  belay_comm *comm = NULL;
  int32_t device_id = 0;
  belay_books_lock();
  const belay_status status = belay_comm_find(self->comm, &comm);
  if (status == BELAY_OK) {
    self->rank = (uint32_t)comm->rank;
    self->rank_count = (uint32_t)comm->rank_count;
    device_id = comm->device_id;
  }
  belay_books_unlock();
  BELAY_TRY(status);
  belay_stream *stream = NULL;
  BELAY_TRY(belay_stream_find(self->stream, &stream));
  if (stream->device_id != device_id)
    return belay_fail(BELAY_HCCL(PARA), "stream is of device %d, but comm is of device %d",
                      stream->device_id, device_id);
  return find_draft(self, stream->handle);
}

static void begin(request *self, const char *function, HcclComm comm, aclrtStream stream) {
  *self = (request){.function = function, .comm = comm, .stream = stream, .draft = &self->own};
  self->status = find_rank(self);
}

static HcclResult end(request *self) {
  if (self->status != BELAY_OK)
    belay_draft_rewind(self->draft, &self->earlier);
  else
    self->status = belay_draft_submit(&self->own, self->function);
  belay_draft_deinit(&self->own);
  return belay_hccl_result_on(self->comm, self->stream, self->function, self->status);
}

// ---- Calls and their operands

typedef struct shape {
  belay_call_kind kind;
  HcclDataType type;
  uint64_t count;
  HcclReduceOp op;
  const char *root_name;
  uint32_t root;
} shape;

static belay_status check_call(request *self, shape call) {
  self->element_bytes = (uint64_t)belay_call_type_bytes(call.type);
  if (self->element_bytes == 0)
    return belay_fail(BELAY_HCCL(PARA), "dataType is %d, but must be an HcclDataType",
                      (int)call.type);
  if (call.count > MAX_BUFFER_BYTES / self->element_bytes / self->rank_count)
    return belay_fail(BELAY_HCCL(PARA),
                      "count is %" PRIu64 ", but all ranks together must have under 2^56 bytes",
                      call.count);
  if (call.root_name)
    BELAY_TRY(belay_check_range(call.root_name, call.root, 0, self->rank_count - 1));
  if (belay_call_reduces(call.kind))
    BELAY_TRY(belay_call_check_reduction(self->function, call.type, call.op));
  return belay_draft_add_call(self->draft, self->comm, (int32_t)self->rank,
                              (belay_terms){.count = (int64_t)call.count,
                                            .kind = (uint8_t)call.kind,
                                            .type = (uint8_t)call.type,
                                            .op = (uint8_t)call.op,
                                            .root = (int32_t)call.root});
}

static void add_call(request *self, shape call) {
  if (self->status == BELAY_OK) self->status = check_call(self, call);
}

typedef enum side { READS, WRITES } side;

static belay_status check_operand(const request *self, side use, const char *name,
                                  const void *buffer, uint64_t first, uint64_t count) {
  if (count == 0)
    return belay_draft_add_operand(self->draft, use, (belay_draft_operand){name, {0}});
  if (!buffer)
    return belay_fail(BELAY_HCCL(PTR), "%s is null, but must hold %" PRIu64 " elements", name,
                      count);
  const uint64_t limit = MAX_BUFFER_BYTES / self->element_bytes;
  if (first > limit || count > limit)
    return belay_fail(BELAY_HCCL(PARA),
                      "%s is to hold %" PRIu64 " elements from element %" PRIu64
                      ", but both must come to under 2^56 bytes",
                      name, count, first);
  return belay_draft_add_operand(
      self->draft, use,
      (belay_draft_operand){
          name,
          {(char *)buffer + first * self->element_bytes, (int64_t)(count * self->element_bytes)}});
}

static void add_operand(request *self, side use, const char *name, const void *buffer,
                        uint64_t count) {
  if (self->status == BELAY_OK) self->status = check_operand(self, use, name, buffer, 0, count);
}

// One operand for each rank.
static void add_operands(request *self, side use, const char *name, const void *buffer,
                         const uint64_t *counts, const uint64_t *displacements) {
  if (self->status == BELAY_OK && (!counts || !displacements))
    self->status = belay_fail(BELAY_HCCL(PTR), "the %s of %s are null, but must not be",
                              counts ? "displacements" : "counts", name);
  for (uint32_t i = 0; self->status == BELAY_OK && i < self->rank_count; ++i)
    self->status = check_operand(self, use, name, buffer, displacements[i], counts[i]);
}

static void expect_same(request *self, const char *what, uint64_t sent, uint64_t received) {
  if (self->status == BELAY_OK && sent != received)
    self->status =
        belay_fail(BELAY_HCCL(PARA), "send%s is %" PRIu64 ", but must equal recv%s, %" PRIu64, what,
                   sent, what, received);
}

// ---- Collectives

HcclResult HcclAllReduce(void *sendBuf, void *recvBuf, uint64_t count, HcclDataType dataType,
                         HcclReduceOp op, HcclComm comm, aclrtStream stream) {
  request r;
  begin(&r, __func__, comm, stream);
  add_call(&r, (shape){BELAY_ALL_REDUCE, dataType, count, .op = op});
  add_operand(&r, READS, "sendBuf", sendBuf, count);
  add_operand(&r, WRITES, "recvBuf", recvBuf, count);
  return end(&r);
}

HcclResult HcclReduce(void *sendBuf, void *recvBuf, uint64_t count, HcclDataType dataType,
                      HcclReduceOp op, uint32_t root, HcclComm comm, aclrtStream stream) {
  request r;
  begin(&r, __func__, comm, stream);
  add_call(&r, (shape){BELAY_REDUCE, dataType, count, op, "root", root});
  add_operand(&r, READS, "sendBuf", sendBuf, count);
  if (r.rank == root) add_operand(&r, WRITES, "recvBuf", recvBuf, count);
  return end(&r);
}

HcclResult HcclReduceScatter(void *sendBuf, void *recvBuf, uint64_t recvCount,
                             HcclDataType dataType, HcclReduceOp op, HcclComm comm,
                             aclrtStream stream) {
  request r;
  begin(&r, __func__, comm, stream);
  add_call(&r, (shape){BELAY_REDUCE_SCATTER, dataType, recvCount, .op = op});
  add_operand(&r, READS, "sendBuf", sendBuf, recvCount * r.rank_count);
  add_operand(&r, WRITES, "recvBuf", recvBuf, recvCount);
  return end(&r);
}

HcclResult HcclReduceScatterV(void *sendBuf, const void *sendCounts, const void *sendDispls,
                              void *recvBuf, uint64_t recvCount, HcclDataType dataType,
                              HcclReduceOp op, HcclComm comm, aclrtStream stream) {
  request r;
  begin(&r, __func__, comm, stream);
  add_call(&r, (shape){BELAY_REDUCE_SCATTER_V, dataType, .op = op});
  add_operands(&r, READS, "sendBuf", sendBuf, sendCounts, sendDispls);
  add_operand(&r, WRITES, "recvBuf", recvBuf, recvCount);
  if (r.status == BELAY_OK)
    expect_same(&r, "Count for this rank", ((const uint64_t *)sendCounts)[r.rank], recvCount);
  return end(&r);
}

HcclResult HcclBroadcast(void *buf, uint64_t count, HcclDataType dataType, uint32_t root,
                         HcclComm comm, aclrtStream stream) {
  request r;
  begin(&r, __func__, comm, stream);
  add_call(&r, (shape){BELAY_BROADCAST, dataType, count, .root_name = "root", .root = root});
  add_operand(&r, r.rank == root ? READS : WRITES, "buf", buf, count);
  return end(&r);
}

HcclResult HcclScatter(void *sendBuf, void *recvBuf, uint64_t recvCount, HcclDataType dataType,
                       uint32_t root, HcclComm comm, aclrtStream stream) {
  request r;
  begin(&r, __func__, comm, stream);
  add_call(&r, (shape){BELAY_SCATTER, dataType, recvCount, .root_name = "root", .root = root});
  if (r.rank == root) add_operand(&r, READS, "sendBuf", sendBuf, recvCount * r.rank_count);
  add_operand(&r, WRITES, "recvBuf", recvBuf, recvCount);
  return end(&r);
}

HcclResult HcclAllGather(void *sendBuf, void *recvBuf, uint64_t sendCount, HcclDataType dataType,
                         HcclComm comm, aclrtStream stream) {
  request r;
  begin(&r, __func__, comm, stream);
  add_call(&r, (shape){BELAY_ALL_GATHER, dataType, .count = sendCount});
  add_operand(&r, READS, "sendBuf", sendBuf, sendCount);
  add_operand(&r, WRITES, "recvBuf", recvBuf, sendCount * r.rank_count);
  return end(&r);
}

HcclResult HcclAllGatherV(void *sendBuf, uint64_t sendCount, void *recvBuf, const void *recvCounts,
                          const void *recvDispls, HcclDataType dataType, HcclComm comm,
                          aclrtStream stream) {
  request r;
  begin(&r, __func__, comm, stream);
  add_call(&r, (shape){BELAY_ALL_GATHER_V, .type = dataType});
  add_operand(&r, READS, "sendBuf", sendBuf, sendCount);
  add_operands(&r, WRITES, "recvBuf", recvBuf, recvCounts, recvDispls);
  if (r.status == BELAY_OK)
    expect_same(&r, "Count for this rank", sendCount, ((const uint64_t *)recvCounts)[r.rank]);
  return end(&r);
}

HcclResult HcclAlltoAll(const void *sendBuf, uint64_t sendCount, HcclDataType sendType,
                        const void *recvBuf, uint64_t recvCount, HcclDataType recvType,
                        HcclComm comm, aclrtStream stream) {
  request r;
  begin(&r, __func__, comm, stream);
  expect_same(&r, "Type", sendType, recvType);
  expect_same(&r, "Count", sendCount, recvCount);
  add_call(&r, (shape){BELAY_ALL_TO_ALL, sendType, .count = sendCount});
  add_operand(&r, READS, "sendBuf", sendBuf, sendCount * r.rank_count);
  add_operand(&r, WRITES, "recvBuf", recvBuf, recvCount * r.rank_count);
  return end(&r);
}

HcclResult HcclAlltoAllV(const void *sendBuf, const void *sendCounts, const void *sdispls,
                         HcclDataType sendType, const void *recvBuf, const void *recvCounts,
                         const void *rdispls, HcclDataType recvType, HcclComm comm,
                         aclrtStream stream) {
  request r;
  begin(&r, __func__, comm, stream);
  expect_same(&r, "Type", sendType, recvType);
  add_call(&r, (shape){BELAY_ALL_TO_ALL_V, .type = sendType});
  add_operands(&r, READS, "sendBuf", sendBuf, sendCounts, sdispls);
  add_operands(&r, WRITES, "recvBuf", recvBuf, recvCounts, rdispls);
  if (r.status == BELAY_OK)
    expect_same(&r, "Count for this rank", ((const uint64_t *)sendCounts)[r.rank],
                ((const uint64_t *)recvCounts)[r.rank]);
  return end(&r);
}

HcclResult HcclBarrier(HcclComm comm, aclrtStream stream) {
  request r;
  begin(&r, __func__, comm, stream);
  add_call(&r, (shape){.kind = BELAY_BARRIER});
  return end(&r);
}

// ---- Between two ranks

static void add_message(request *self, const HcclSendRecvItem *item, const char *buffer_name,
                        const char *rank_name) {
  const bool sends = item->sendRecvType == HCCL_SEND;
  if (self->status == BELAY_OK)
    self->status = belay_check_range("sendRecvType", item->sendRecvType, HCCL_SEND, HCCL_RECV);
  add_call(self, (shape){sends ? BELAY_SEND : BELAY_RECEIVE, item->dataType, item->count,
                         .root_name = rank_name, .root = item->remoteRank});
  add_operand(self, sends ? READS : WRITES, buffer_name, item->buf, item->count);
}

HcclResult HcclSend(void *sendBuf, uint64_t count, HcclDataType dataType, uint32_t destRank,
                    HcclComm comm, aclrtStream stream) {
  request r;
  begin(&r, __func__, comm, stream);
  add_message(&r, &(HcclSendRecvItem){HCCL_SEND, sendBuf, count, dataType, destRank}, "sendBuf",
              "destRank");
  return end(&r);
}

HcclResult HcclRecv(void *recvBuf, uint64_t count, HcclDataType dataType, uint32_t srcRank,
                    HcclComm comm, aclrtStream stream) {
  request r;
  begin(&r, __func__, comm, stream);
  add_message(&r, &(HcclSendRecvItem){HCCL_RECV, recvBuf, count, dataType, srcRank}, "recvBuf",
              "srcRank");
  return end(&r);
}

HcclResult HcclBatchSendRecv(HcclSendRecvItem *sendRecvInfo, uint32_t itemNum, HcclComm comm,
                             aclrtStream stream) {
  request r;
  begin(&r, __func__, comm, stream);
  if (r.status == BELAY_OK && itemNum > 0) r.status = BELAY_HCCL_NOT_NULL(sendRecvInfo);
  for (uint32_t i = 0; r.status == BELAY_OK && i < itemNum; ++i) {
    add_message(&r, &sendRecvInfo[i], "buf", "remoteRank");
    if (r.status != BELAY_OK) belay_message_set("item %u: %s", i, belay_message());
  }
  return end(&r);
}

// ---- Groups

HcclResult HcclGroupStart(void) {
  ++group.depth;
  return HCCL_SUCCESS;
}

HcclResult HcclGroupEnd(void) {
  if (group.depth == 0)
    return BELAY_HCCL_RESULT(
        belay_fail(BELAY_HCCL(PARA), "this thread has no HcclGroupStart to match"));
  if (--group.depth > 0) return HCCL_SUCCESS;
  belay_draft *drafts = group.drafts.data;
  HcclResult result = HCCL_SUCCESS;
  for (size_t i = 0; i < group.drafts.size / sizeof *drafts; ++i) {
    if (result == HCCL_SUCCESS)
      result = belay_hccl_result_on(drafts[i].comm, drafts[i].stream, __func__,
                                    belay_draft_submit(&drafts[i], __func__));
    belay_draft_deinit(&drafts[i]);
  }
  belay_bytes_deinit(&group.drafts);
  return result;
}
