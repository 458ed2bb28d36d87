// A rank that does as it is told, so that a test can put several in any order without timing them.
//
// Each line of input is a command and its arguments. Each gets one line back: a status, and then
// the error message or a result. Calls use the current communicator, stream and buffers.
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <unistd.h>

#include "hccl/hccl.h"
#include "support/program.h"

enum { SLOTS = 4, MAX_WORDS = 24, MAX_RANKS = 16, BUFFER_BYTES = 16 << 20 };

static HcclComm comms[SLOTS];
static aclrtStream streams[SLOTS];
static HcclComm *comm = comms;
static aclrtStream *stream = streams;
static float *in, *out;

static char *words[MAX_WORDS];
static char result[2 * HCCL_ROOT_INFO_BYTES + 1];

static uint32_t number(int index) {
  return words[index] ? (uint32_t)strtoul(words[index], NULL, 10) : 0;
}

static bool is(const char *command) { return strcmp(words[0], command) == 0; }

#define ANSWER(...) (void)snprintf(result, sizeof result, __VA_ARGS__)

// ---- Communicators

static int get_root(void) {
  HcclRootInfo info;
  const int status = HcclGetRootInfo(&info);
  for (size_t i = 0; status == 0 && i < sizeof info; ++i)
    (void)snprintf(result + 2 * i, 3, "%02x", (unsigned char)info.internal[i]);
  return status;
}

static HcclCommConfig config_named(const char *name) {
  HcclCommConfig config;
  HcclCommConfigInit(&config);
  (void)snprintf(config.hcclCommName, sizeof config.hcclCommName, "%s", name);
  return config;
}

// init NAME RANK_COUNT RANK ROOT_INFO [TIMEOUT]
static int init(void) {
  HcclRootInfo info;
  for (size_t i = 0; i < sizeof info; ++i)
    info.internal[i] = (char)strtoul((char[]){words[4][2 * i], words[4][2 * i + 1], 0}, NULL, 16);
  HcclCommConfig config = config_named(words[1]);
  if (words[5]) config.hcclExecTimeOut = (int32_t)number(5);
  return HcclCommInitRootInfoConfig(number(2), &info, number(3), &config, comm);
}

// part ID RANK MEMBER...; of the first communicator.
static int init_part(void) {
  uint32_t members[MAX_WORDS];
  uint32_t count = 0;
  for (; words[3 + count]; ++count) members[count] = number(3 + (int)count);
  HcclCommConfig config = config_named(words[1]);
  return HcclCreateSubCommConfig(comms, count, members, number(1), number(2), &config, comm);
}

static int get_async_error(void) {
  HcclResult error = HCCL_SUCCESS;
  MUST(HcclGetCommAsyncError(*comm, &error));
  return error;
}

// ---- Calls

// all_to_all_v SEND_COUNT... RECEIVE_COUNT...
static int all_to_all_v(void) {
  uint32_t rank_count = 0;
  MUST(HcclGetRankSize(*comm, &rank_count));
  uint64_t counts[2 * MAX_RANKS];
  uint64_t starts[MAX_RANKS];
  for (uint32_t i = 0; i < 2 * rank_count; ++i) counts[i] = number(1 + (int)i);
  for (uint64_t i = 0; i < rank_count; ++i) starts[i] = 100 * i;
  return HcclAlltoAllV(in, counts, starts, HCCL_DATA_TYPE_FP32, out, counts + rank_count, starts,
                       HCCL_DATA_TYPE_FP32, *comm, *stream);
}

// all_reduce COUNT [TYPE [OPERATOR]]
static int all_reduce(void) {
  const HcclDataType type = words[2] ? (HcclDataType)number(2) : HCCL_DATA_TYPE_FP32;
  return HcclAllReduce(in, out, number(1), type, (HcclReduceOp)number(3), *comm, *stream);
}

static int reduce_until_failure(void) {
  int status = 0;
  while (status == 0 && (status = all_reduce()) == 0) status = aclrtSynchronizeStream(*stream);
  return status;
}

// ---- Streams and memory

static int set_device(void) {
  MUST(aclrtSetDevice((int32_t)number(1)));
  for (int i = 0; i < SLOTS; ++i) streams[i] = new_stream();
  in = fresh(BUFFER_BYTES);
  out = fresh(BUFFER_BYTES);
  const float value = (float)(1 << number(1));
  MUST(aclrtMemset(out, sizeof *out, 0, sizeof *out));
  MUST(aclrtMemset(in, 1024, 0, 1024));
  return aclrtMemcpy(in, sizeof value, &value, sizeof value, ACL_MEMCPY_HOST_TO_DEVICE);
}

static int follow(aclrtStream other) {
  aclrtEvent event = NULL;
  MUST(aclrtCreateEvent(&event));
  MUST(aclrtRecordEvent(event, other));
  MUST(aclrtStreamWaitEvent(*stream, event));
  return aclrtDestroyEvent(event);
}

static int peek(void) {
  float value = 0;
  const int status =
      aclrtMemcpy(&value, sizeof value, out, sizeof value, ACL_MEMCPY_DEVICE_TO_HOST);
  ANSWER("%g", value);
  return status;
}

// ---- The process

static void *send_when_told(void *unused) {
  while (access(words[1], F_OK) != 0) usleep(10000);
  MUST(aclrtSetDevice((int32_t)number(2)));
  MUST(HcclSend(in, 1, HCCL_DATA_TYPE_FP32, number(3), *comm, streams[1]));
  return unused;
}

// sync_and_send FILE DEVICE RANK: waits, while another thread sends once the file exists.
static int sync_and_send(void) {
  pthread_t thread;
  MUST(pthread_create(&thread, NULL, send_when_told, NULL));
  const int status = aclrtSynchronizeStream(*stream);
  MUST(pthread_join(thread, NULL));
  return status;
}

typedef struct local_rank {
  uint32_t rank;
  int status;
} local_rank;

static void *swap_with_neighbour(void *argument) {
  local_rank *self = argument;
  MUST(aclrtSetDevice((int32_t)self->rank));
  float *buffer = zeroed(sizeof(float));
  const bool sends_first = self->rank == 0 || number(1);
  for (int step = 0; step < 2 && self->status == 0; ++step) {
    MUST((sends_first == (step == 0) ? HcclSend : HcclRecv)(
        buffer, 1, HCCL_DATA_TYPE_FP32, 1 - self->rank, comms[self->rank], NULL));
    self->status = aclrtSynchronizeStream(NULL);
  }
  MUST(aclrtFree(buffer));
  return NULL;
}

// swap_on_threads BOTH_SEND_FIRST
static int swap_on_threads(void) {
  MUST(HcclCommInitAll(2, (int32_t[]){0, 1}, comms));
  local_rank ranks[2] = {{0, 0}, {1, 0}};
  pthread_t threads[2];
  for (int i = 0; i < 2; ++i)
    MUST(pthread_create(&threads[i], NULL, swap_with_neighbour, ranks + i));
  for (int i = 0; i < 2; ++i) MUST(pthread_join(threads[i], NULL));
  return ranks[0].status & ranks[1].status;
}

// The child outlives its parent, as a data loader's may, until the test closes their input.
static int leave_child(void) {
  const pid_t child = fork();
  if (child != 0) return child < 0;
  uint32_t rank = 0;
  MUST(HcclGetRankId(*comm, &rank) != HCCL_E_PARA);
  (void)close(STDOUT_FILENO);
  (void)close(STDERR_FILENO);
  (void)poll(&(struct pollfd){STDIN_FILENO, 0, 0}, 1, -1);
  _exit(0);
}

// What a library might change behind the program's back.
static int describe_process(void) {
  int count = 0;
  for (int signal = 1; signal < SIGRTMIN; ++signal) {
    struct sigaction action = {0};
    sigaction(signal, NULL, &action);
    count += action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
  }
  uint64_t code = 0;
  memcpy(&code, dlsym(RTLD_DEFAULT, "mmap"), sizeof code);
  ANSWER("%d handlers, mmap is %llx, %d", count, (unsigned long long)code,
         getenv("UCX_LOG_LEVEL") != NULL);
  return 0;
}

static int call(void) {
  const HcclDataType fp32 = HCCL_DATA_TYPE_FP32;
  if (is("all_reduce")) return all_reduce();
  if (is("reduce_until_failure")) return reduce_until_failure();
  if (is("all_gather")) return HcclAllGather(in, out, number(1), fp32, *comm, *stream);
  if (is("broadcast")) return HcclBroadcast(out, number(1), fp32, number(2), *comm, *stream);
  if (is("all_to_all_v")) return all_to_all_v();
  if (is("barrier")) return HcclBarrier(*comm, *stream);
  if (is("send")) return HcclSend(in, number(1), fp32, number(2), *comm, *stream);
  if (is("recv")) return HcclRecv(out, number(1), fp32, number(2), *comm, *stream);
  if (is("group_start")) return HcclGroupStart();
  if (is("group_end")) return HcclGroupEnd();
  if (is("sync")) return aclrtSynchronizeStream(*stream);
  if (is("follow")) return follow(streams[number(1)]);
  if (is("touch"))
    return aclrtMemset(in, BUFFER_BYTES, 0, BUFFER_BYTES) |
           aclrtMemset(out, BUFFER_BYTES, 0, BUFFER_BYTES);
  if (is("clear")) return aclrtMemsetAsync(out, 1 << 20, 0, 1 << 20, *stream);
  if (is("free_input")) return aclrtFree(in);
  if (is("abandon")) return aclrtDestroyStreamForce(*stream);
  if (is("peek")) return peek();
  (void)fprintf(stderr, "no command is called %s\n", words[0]);
  exit(1);
}

static int obey(void) {
  if (is("use")) {
    comm = &comms[number(1)];
    stream = &streams[number(2)];
    return 0;
  }
  if (is("device")) return set_device();
  if (is("root")) return get_root();
  if (is("init")) return init();
  if (is("table")) return HcclCommInitClusterInfo(words[1], number(2), comm);
  if (is("part")) return init_part();
  if (is("destroy")) return HcclCommDestroy(*comm);
  if (is("async_error")) return get_async_error();
  if (is("sync_and_send")) return sync_and_send();
  if (is("swap_on_threads")) return swap_on_threads();
  if (is("fork")) return leave_child();
  if (is("describe")) return describe_process();
  return call();
}

int main(void) {
  static char line[sizeof result + 256];
  MUST(aclInit(NULL));
  while (fgets(line, sizeof line, stdin)) {
    for (int i = 0; i < MAX_WORDS; ++i) words[i] = strtok(i == 0 ? line : NULL, " \n");
    *result = '\0';
    const int status = obey();
    (void)printf("%d %s\n", status, status == 0 ? result : aclGetRecentErrMsg());
    (void)fflush(stdout);
  }
  return 0;
}
