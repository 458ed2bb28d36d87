// Host code that touches memory which is not its own, or not yet.
#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check/scene.h"

static void host_reads_device(void) {
  MUST(square(dense(x), dense(y), workspace, stream));
  finish();
  download(pinned, y);
  printf("%g\n", (faulty ? y : pinned)[3]);
}

static void host_writes_device(void) {
  if (faulty) y[3] = 2;
  MUST(square(dense(y), dense(z), workspace, stream));
}

static void host_copies_large_block(void) {
  enum { LARGE_BYTES = 5 << 20 };
  char *large = zeroed(LARGE_BYTES);
  if (faulty) memcpy(pinned, large + LARGE_BYTES - BYTES, BYTES);
  MUST(aclrtFree(large));
}

static void host_reads_mapping(void) {
  const size_t granule = 2 << 20;
  const aclrtPhysicalMemProp where = {.location = {0, ACL_MEM_LOCATION_TYPE_DEVICE}};
  aclrtDrvMemHandle handle = NULL;
  float *range = NULL;
  MUST(aclrtReserveMemAddress((void **)&range, granule, 0, NULL, 0));
  MUST(aclrtMallocPhysical(&handle, granule, &where, 0));
  for (int round = 0; round < 2; ++round) {
    MUST(aclrtMapMem(range, granule, 0, handle, 0));
    MUST(aclrtMemset(range, granule, 0, granule));
    if (faulty && round == 1) pinned[0] = range[0];
    MUST(aclrtUnmapMem(range));
  }
  MUST(aclrtFreePhysical(handle) | aclrtReleaseMemAddress(range));
}

static void host_reads_download(void) {
  queue_download();
  MUST(aclrtSynchronizeStream(faulty ? side : stream));
  printf("%g\n", fabsf(pinned[5]));
}

static void add_up(void *sum) { *(float *)sum += pinned[0]; }

// A callback may read a buffer that a later download, which is queued already, will fill again.
static void host_reads_between_downloads(void) {
  float sum = 0;
  for (int round = 0; round < 3; ++round) {
    queue_download();
    if (faulty && round == 0) add_up(&sum);
    MUST(aclrtLaunchHostFunc(stream, add_up, &sum));
  }
  finish();
}

// ---- The program's own faults

static sigjmp_buf recovery;
static struct sigaction displaced;

static void earlier_handler(int number) {
  if (write(STDOUT_FILENO, "earlier\n", 8) < 0) _exit(1);
  siglongjmp(recovery, number);
}

static void later_handler(int number, siginfo_t *info, void *context) {
  if (write(STDOUT_FILENO, "later\n", 6) < 0) _exit(1);
  displaced.sa_sigaction(number, info, context);
}

static void fault(void) {
  *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
}

// The checker steps in front of each, and the later one passes faults on to what it displaced.
static void host_has_handlers(void) {
  if (!faulty) return;
  MUST(signal(SIGSEGV, earlier_handler) == SIG_ERR);
  download(pinned, x);
  MUST(sigaction(SIGSEGV,
                 &(struct sigaction){.sa_sigaction = later_handler, .sa_flags = SA_SIGINFO},
                 &displaced));
  download(pinned, x);
  pinned[0] = x[0];
  if (sigsetjmp(recovery, 1) == 0 && (displaced.sa_flags & SA_SIGINFO)) fault();
}

static void crash(void) {
  if (faulty) fault();
}

// ---- No rule: the page holds other data too, so only the value shows the mistake.

static void part_of_a_page(void) {
  MUST(aclrtMemcpyAsync(pinned, BYTES, x, BYTES / 2, ACL_MEMCPY_DEVICE_TO_HOST, stream));
  int ends[2];
  MUST(pipe(ends) || write(ends[1], (char *)pinned + BYTES / 2, BYTES / 2) != BYTES / 2);
  if (!faulty) finish();
  printf("%g\n", fabsf(pinned[0]));
}

const mistake host_mistakes[] = {
    CASE("wrong-memory", host_reads_device),
    CASE("wrong-memory", host_writes_device),
    CASE("wrong-memory", host_copies_large_block),
    CASE("wrong-memory", host_reads_mapping),
    CASE("wrong-memory", host_has_handlers),
    CASE("missing-sync", host_reads_download),
    CASE("missing-sync", host_reads_between_downloads),
    CASE("none", crash),
    CASE("none", part_of_a_page),
    {0},
};
