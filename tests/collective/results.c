// Compares every call of HCCL, bit for bit, with a plain reference in rank order.
//
// Usage: results RANK_COUNT RANK|threads ROOT_INFO_FILE all|few direct|captured
// With a rank, it is one process of several; rank 0 writes the file, and the others wait for it.
#include <math.h>
#include <pthread.h>
#include <stdbool.h>
#include <unistd.h>

#include "belay/half.h"
#include "hccl/hccl.h"
#include "support/program.h"

// Each rank's values repeat, so that a long reference costs a copy. The period is prime, so no
// misplaced slice lands on itself.
enum { PERIOD = 509, MAX_RANKS = 8, MAX_ELEMENT_BYTES = 16, GUARD_BYTES = 48, UNTOUCHED = 0xa5 };

typedef enum kind {
  ALL_REDUCE,
  REDUCE,
  REDUCE_SCATTER,
  REDUCE_SCATTER_V,
  BROADCAST,
  SCATTER,
  ALL_GATHER,
  ALL_GATHER_V,
  ALL_TO_ALL,
  ALL_TO_ALL_V,
  RING_BATCH,
  RING_GROUP,
  CHAIN,
  KIND_COUNT
} kind;

// The first seven can be reduced.
static const struct {
  HcclDataType type;
  size_t size_bytes;
} types[] = {{HCCL_DATA_TYPE_FP32, 4},    {HCCL_DATA_TYPE_FP16, 2},   {HCCL_DATA_TYPE_BFP16, 2},
             {HCCL_DATA_TYPE_INT8, 1},    {HCCL_DATA_TYPE_INT16, 2},  {HCCL_DATA_TYPE_INT32, 4},
             {HCCL_DATA_TYPE_INT64, 8},   {HCCL_DATA_TYPE_FP64, 8},   {HCCL_DATA_TYPE_UINT8, 1},
             {HCCL_DATA_TYPE_UINT16, 2},  {HCCL_DATA_TYPE_UINT32, 4}, {HCCL_DATA_TYPE_UINT64, 8},
             {HCCL_DATA_TYPE_INT128, 16}, {HCCL_DATA_TYPE_HIF8, 1},   {HCCL_DATA_TYPE_FP8E4M3, 1},
             {HCCL_DATA_TYPE_FP8E5M2, 1}, {HCCL_DATA_TYPE_FP8E8M0, 1}};
enum { FLOAT_TYPE_COUNT = 3, REDUCIBLE_COUNT = 7, TYPE_COUNT = sizeof types / sizeof *types };

static uint32_t rank_count;
static const char *breadth;
static bool is_captured;

typedef struct trial {
  uint32_t rank;
  HcclComm comm;
  aclrtStream stream;
  uint64_t number;

  kind kind;
  size_t type;
  HcclReduceOp op;
  uint64_t count;
  bool is_in_place;
  uint32_t root;

  // One period of each rank's values, and then of their reduction.
  char values[MAX_RANKS + 1][PERIOD * MAX_ELEMENT_BYTES];
  // In elements, for the kinds that vary.
  uint64_t send_counts[MAX_RANKS], send_starts[MAX_RANKS];
  uint64_t receive_counts[MAX_RANKS], receive_starts[MAX_RANKS];
  // Both buffers lie in one block, all of which is compared.
  size_t send_at, receive_at, size_bytes, capacity_bytes;
  char *device, *before, *after, *got;
} trial;

// ---- The reference

static uint64_t mix(uint64_t x) {
  x = (x + 1) * UINT64_C(0xbf58476d1ce4e5b9);
  x = (x ^ x >> 29) * UINT64_C(0x94d049bb133111eb);
  return x ^ x >> 32;
}

static void put_real(size_t type, char *to, float value) {
  const uint16_t half = type == 1 ? belay_f32_to_f16(value) : belay_f32_to_bf16(value);
  memcpy(to, type == 0 ? (const void *)&value : &half, types[type].size_bytes);
}

static float get_real(size_t type, const char *from) {
  float value = 0;
  uint16_t half = 0;
  memcpy(type == 0 ? (void *)&value : &half, from, types[type].size_bytes);
  return type == 0 ? value : type == 1 ? belay_f16_to_f32(half) : belay_bf16_to_f32(half);
}

static int64_t get_integer(size_t size_bytes, const char *from) {
  uint64_t bits = 0;
  memcpy(&bits, from, size_bytes);
  return (int64_t)(bits << (64 - 8 * size_bytes)) >> (64 - 8 * size_bytes);
}

static void reduce_element(trial *t, size_t at) {
  const size_t size = types[t->type].size_bytes;
  if (t->type < FLOAT_TYPE_COUNT) {
    float x = get_real(t->type, t->values[0] + at);
    for (uint32_t rank = 1; rank < rank_count; ++rank) {
      const float y = get_real(t->type, t->values[rank] + at);
      x = (float[]){x + y, x * y, x > y ? x : y, x < y ? x : y}[t->op];
    }
    put_real(t->type, t->values[rank_count] + at, x);
    return;
  }
  int64_t x = get_integer(size, t->values[0] + at);
  for (uint32_t rank = 1; rank < rank_count; ++rank) {
    const int64_t y = get_integer(size, t->values[rank] + at);
    x = (int64_t[]){(int64_t)((uint64_t)x + (uint64_t)y), (int64_t)((uint64_t)x * (uint64_t)y),
                    x > y ? x : y, x < y ? x : y}[t->op];
  }
  memcpy(t->values[rank_count] + at, &x, size);
}

// The floats differ widely in size, so that a sum in another order has other bits.
static void draw_values(trial *t) {
  const size_t size = types[t->type].size_bytes;
  for (size_t i = 0; i < PERIOD; ++i) {
    for (uint32_t rank = 0; rank < rank_count; ++rank) {
      const uint64_t bits[2] = {mix(t->number << 20 | rank << 16 | i), mix(i + rank)};
      if (t->type < FLOAT_TYPE_COUNT)
        put_real(t->type, t->values[rank] + i * size,
                 ldexpf((float)((int32_t)bits[0] | 1 << 28), (int)(bits[0] >> 60) - 38));
      else
        memcpy(t->values[rank] + i * size, bits, size);
    }
    if (t->type < REDUCIBLE_COUNT) reduce_element(t, i * size);
  }
}

// Writes elements [first, first + count) of `source`, which is a rank or else the reduction.
static void lay(const trial *t, char *to, uint32_t source, uint64_t first, uint64_t count) {
  const size_t size = types[t->type].size_bytes;
  for (uint64_t done = 0, run = 0; done < count; done += run) {
    const uint64_t at = (first + done) % PERIOD;
    run = count - done < PERIOD - at ? count - done : PERIOD - at;
    memcpy(to + done * size, t->values[source] + at * size, run * size);
  }
}

// What `from` gives `to` in the kinds that vary: nothing, a third, or all. Pieces have gaps, and
// lie in falling order of rank.
static uint64_t piece_count(const trial *t, uint32_t from, uint32_t to) {
  const uint64_t key = t->kind == ALL_GATHER_V       ? from
                       : t->kind == REDUCE_SCATTER_V ? to
                                                     : 2 * from + to;
  return (uint64_t[]){t->count, t->count / 3, 0}[(key + t->number / 2) % 3];
}

static uint64_t piece_start(const trial *t, uint32_t rank) {
  return (rank_count - 1 - rank) * (t->count + 3);
}

// ---- One trial

static void place_buffers(trial *t) {
  const uint64_t all = t->count * rank_count;
  const uint64_t spread = (t->count + 3) * rank_count;
  const uint64_t send[KIND_COUNT] = {[REDUCE_SCATTER] = all,
                                     [REDUCE_SCATTER_V] = spread,
                                     [SCATTER] = all,
                                     [ALL_TO_ALL] = all,
                                     [ALL_TO_ALL_V] = spread};
  const uint64_t receive[KIND_COUNT] = {
      [ALL_GATHER] = all, [ALL_GATHER_V] = spread, [ALL_TO_ALL] = all, [ALL_TO_ALL_V] = spread};
  const size_t size = types[t->type].size_bytes;
  const uint64_t send_count = send[t->kind] ? send[t->kind] : t->count;
  const size_t send_bytes = send_count * size;
  const size_t receive_bytes = (receive[t->kind] ? receive[t->kind] : t->count) * size;
  t->send_at = t->receive_at = GUARD_BYTES;
  if (!t->is_in_place && t->kind != BROADCAST)
    t->receive_at += send_bytes + GUARD_BYTES;
  else if (t->kind == ALL_GATHER)
    t->send_at += t->rank * t->count * size;
  else if (t->kind == REDUCE_SCATTER || t->kind == SCATTER)
    t->receive_at += t->rank * t->count * size;
  const size_t ends[2] = {t->send_at + send_bytes, t->receive_at + receive_bytes};
  t->size_bytes = ends[ends[1] > ends[0]] + GUARD_BYTES;
  if (t->size_bytes > t->capacity_bytes) {
    if (t->device) MUST(aclrtFree(t->device));
    free(t->before);
    t->capacity_bytes = t->size_bytes;
    t->device = fresh(t->size_bytes);
    t->before = malloc(3 * t->size_bytes);
    MUST(!t->before);
  }
  t->after = t->before + t->size_bytes;
  t->got = t->after + t->size_bytes;
  memset(t->before, UNTOUCHED, t->size_bytes);
  lay(t, t->before + t->send_at, t->rank, 0, send_count);
  for (uint32_t rank = 0; rank < rank_count; ++rank) {
    t->send_counts[rank] = piece_count(t, t->rank, rank);
    t->receive_counts[rank] = piece_count(t, rank, t->rank);
    t->send_starts[rank] = t->receive_starts[rank] = piece_start(t, rank);
  }
}

static void predict(const trial *t) {
  char *to = (char *)memcpy(t->after, t->before, t->size_bytes) + t->receive_at;
  const size_t size = types[t->type].size_bytes;
  const uint64_t n = t->count;
  const uint32_t own = t->rank;
  switch (t->kind) {
    case ALL_REDUCE: lay(t, to, rank_count, 0, n); return;
    case REDUCE: lay(t, to, rank_count, 0, own == t->root ? n : 0); return;
    case REDUCE_SCATTER: lay(t, to, rank_count, own * n, n); return;
    case REDUCE_SCATTER_V: lay(t, to, rank_count, t->send_starts[own], t->send_counts[own]); return;
    case BROADCAST: lay(t, to, t->root, 0, n); return;
    case SCATTER: lay(t, to, t->root, own * n, n); return;
    case RING_BATCH:
    case RING_GROUP: lay(t, to, (own + rank_count - 1) % rank_count, 0, n); return;
    case CHAIN: lay(t, to, own - 1, 0, own > 0 ? n : 0); return;
    default: break;
  }
  for (uint32_t from = 0; from < rank_count; ++from) {
    if (t->kind == ALL_GATHER || t->kind == ALL_TO_ALL)
      lay(t, to + from * n * size, from, t->kind == ALL_GATHER ? 0 : own * n, n);
    else
      lay(t, to + t->receive_starts[from] * size, from,
          t->kind == ALL_GATHER_V ? 0 : t->send_starts[own], t->receive_counts[from]);
  }
}

static HcclResult pass_along(const trial *t, char *in, char *out) {
  const HcclDataType type = types[t->type].type;
  const uint32_t next = (t->rank + 1) % rank_count;
  const uint32_t previous = (t->rank + rank_count - 1) % rank_count;
  HcclSendRecvItem items[] = {{HCCL_SEND, in, t->count, type, next},
                              {HCCL_RECV, out, t->count, type, previous}};
  if (t->kind == RING_BATCH) return HcclBatchSendRecv(items, 2, t->comm, t->stream);
  const bool is_ring = t->kind == RING_GROUP;
  if (is_ring) MUST(HcclGroupStart());
  if (is_ring || next > 0) MUST(HcclSend(in, t->count, type, next, t->comm, t->stream));
  if (is_ring || t->rank > 0) MUST(HcclRecv(out, t->count, type, previous, t->comm, t->stream));
  return is_ring ? HcclGroupEnd() : HcclBarrier(t->comm, t->stream);
}

static HcclResult call(const trial *t) {
  char *in = t->device + t->send_at;
  char *out = t->device + t->receive_at;
  const HcclDataType type = types[t->type].type;
  const uint64_t n = t->count;
  const bool is_root = t->rank == t->root;
  HcclComm c = t->comm;
  aclrtStream s = t->stream;
  switch (t->kind) {
    case ALL_REDUCE: return HcclAllReduce(in, out, n, type, t->op, c, s);
    case REDUCE: return HcclReduce(in, is_root ? out : NULL, n, type, t->op, t->root, c, s);
    case REDUCE_SCATTER: return HcclReduceScatter(in, out, n, type, t->op, c, s);
    case REDUCE_SCATTER_V:
      return HcclReduceScatterV(in, t->send_counts, t->send_starts, out, t->send_counts[t->rank],
                                type, t->op, c, s);
    case BROADCAST: return HcclBroadcast(in, n, type, t->root, c, s);
    case SCATTER: return HcclScatter(is_root ? in : NULL, out, n, type, t->root, c, s);
    case ALL_GATHER: return HcclAllGather(in, out, n, type, c, s);
    case ALL_GATHER_V:
      return HcclAllGatherV(in, t->receive_counts[t->rank], out, t->receive_counts,
                            t->receive_starts, type, c, s);
    case ALL_TO_ALL: return HcclAlltoAll(in, n, type, out, n, type, c, s);
    case ALL_TO_ALL_V:
      return HcclAlltoAllV(in, t->send_counts, t->send_starts, type, out, t->receive_counts,
                           t->receive_starts, type, c, s);
    default: return pass_along(t, in, out);
  }
}

static void run(trial *t) {
  t->root = (uint32_t)(mix(++t->number) % rank_count);
  draw_values(t);
  place_buffers(t);
  predict(t);
  aclmdlRI graph = NULL;
  if (is_captured) {
    MUST(aclmdlRICaptureBegin(t->stream, ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL));
    MUST(call(t));
    MUST(aclmdlRICaptureEnd(t->stream, &graph));
  }
  for (int replay = 0; replay <= is_captured; ++replay) {
    const size_t size = t->size_bytes;
    MUST(aclrtMemcpy(t->device, size, t->before, size, ACL_MEMCPY_HOST_TO_DEVICE));
    MUST(graph ? aclmdlRIExecuteAsync(graph, t->stream) : (int)call(t));
    MUST(aclrtSynchronizeStream(t->stream));
    MUST(aclrtMemcpy(t->got, size, t->device, size, ACL_MEMCPY_DEVICE_TO_HOST));
    if (memcmp(t->got, t->after, size) == 0) continue;
    (void)fprintf(stderr, "rank %u is wrong: kind %d, type %d, op %d, count %zu, in place %d\n",
                  t->rank, t->kind, types[t->type].type, t->op, (size_t)t->count, t->is_in_place);
    exit(1);
  }
  if (graph) MUST(aclmdlRIDestroy(graph));
}

// ---- The sweep

// Sizes in bytes: about one message, about one round, and more than the communicator's buffer.
static void run_counts(trial *t) {
  const uint64_t size = types[t->type].size_bytes;
  const uint64_t last_bytes = 1100 << 10;
  const bool is_whole = t->kind <= REDUCE || t->kind == BROADCAST || t->kind >= RING_BATCH;
  const uint64_t counts[] = {0,
                             1,
                             37,
                             7936 / size,
                             7936 / size + 1,
                             70000 / size | 1,
                             last_bytes / size / (is_whole ? 1 : rank_count) | 1};
  for (size_t i = 0; i < sizeof counts / sizeof *counts; ++i)
    for (int is_in_place = 0; is_in_place < 2; ++is_in_place) {
      t->count = counts[i];
      t->is_in_place = is_in_place;
      run(t);
    }
}

static void *sweep(void *argument) {
  trial *t = argument;
  MUST(aclrtSetDevice((int32_t)t->rank));
  t->stream = new_stream();
  for (t->kind = 0; t->kind < KIND_COUNT; ++t->kind) {
    const bool reduces = t->kind <= REDUCE_SCATTER_V;
    for (t->type = 0; t->type < (reduces ? REDUCIBLE_COUNT : TYPE_COUNT); ++t->type)
      for (t->op = 0; t->op <= (reduces ? HCCL_REDUCE_MIN : HCCL_REDUCE_SUM); ++t->op)
        if (strcmp(breadth, "all") == 0 || (t->type == t->kind % 3 && t->op == HCCL_REDUCE_SUM))
          run_counts(t);
  }
  MUST(HcclCommDestroy(t->comm));
  MUST(aclrtFree(t->device));
  MUST(aclrtDestroyStream(t->stream));
  free(t->before);
  (void)printf("%zu trials\n", (size_t)t->number);
  return NULL;
}

static void share_root_info(const char *path, uint32_t rank, HcclRootInfo *info) {
  FILE *file = NULL;
  if (rank == 0) {
    MUST(HcclGetRootInfo(info));
    MUST(!(file = fopen(path, "wb")) || fwrite(info, sizeof *info, 1, file) != 1 || fclose(file));
  }
  for (bool is_whole = false; !is_whole; usleep(10000)) {
    is_whole = (file = fopen(path, "rb")) && fread(info, sizeof *info, 1, file) == 1;
    if (file) (void)fclose(file);
  }
}

static void run_as_process(trial *t, const char *path) {
  HcclRootInfo info;
  HcclCommConfig config;
  HcclCommConfigInit(&config);
  config.hcclBufferSize = 1;
  MUST(aclrtSetDevice((int32_t)t->rank));
  share_root_info(path, t->rank, &info);
  MUST(HcclCommInitRootInfoConfig(rank_count, &info, t->rank, &config, &t->comm));
  sweep(t);
}

static void run_as_threads(trial *trials) {
  int32_t devices[MAX_RANKS] = {0, 1, 2, 3, 4, 5, 6, 7};
  HcclComm comms[MAX_RANKS];
  pthread_t threads[MAX_RANKS];
  const uint32_t count = rank_count;
  MUST(HcclCommInitAll(count, devices, comms));
  for (uint32_t rank = 0; rank < count; ++rank) {
    trials[rank].rank = rank;
    trials[rank].comm = comms[rank];
    MUST(pthread_create(&threads[rank], NULL, sweep, &trials[rank]));
  }
  for (uint32_t rank = 0; rank < count; ++rank) MUST(pthread_join(threads[rank], NULL));
}

int main(int count, char **words) {
  static trial trials[MAX_RANKS];
  MUST(count != 6);
  rank_count = (uint32_t)strtol(words[1], NULL, 10);
  MUST(rank_count < 1 || rank_count > MAX_RANKS);
  trials[0].rank = (uint32_t)strtol(words[2], NULL, 10);
  breadth = words[4];
  is_captured = strcmp(words[5], "captured") == 0;
  MUST(aclInit(NULL));
  if (strcmp(words[2], "threads") == 0)
    run_as_threads(trials);
  else
    run_as_process(trials, words[3]);
  return aclFinalize();
}
