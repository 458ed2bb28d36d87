#include "soak/soak.h"

#include <dirent.h>
#include <ftw.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_full;
static char folder[] = "/tmp/belay-soak-XXXXXX";

void soak_read_arguments(int argc, char **argv) {
  for (int i = 1; i < argc; ++i) {
    if (strcmp(argv[i], "--full") == 0)
      is_full = true;
    else
      cmocka_set_test_filter(argv[i]);
  }
  // These tests read device memory in place, and count what the host allocates.
  setenv("BELAY_DEVICE", "cpu", 1);
}

int64_t soak_depth(int64_t quick, int64_t full) { return is_full ? full : quick; }

void soak_stop(const char *what, int status, const char *file, int line) {
  fprintf(stderr, "%s:%d: %s gave %d. Last message: %s\n", file, line, what, status,
          aclGetRecentErrMsg());
  _exit(1);
}

static void show(int file) {
  char text[4096];
  ssize_t count = 0;
  for (off_t at = 0; (count = pread(file, text, sizeof text, at)) > 0; at += count)
    fwrite(text, 1, (size_t)count, stderr);
}

bool soak_in_child(void (*body)(void), unsigned seconds) {
  const int log = memfd_create("log", MFD_CLOEXEC);
  require(log >= 0 && fflush(stdout) == 0);
  const pid_t child = fork();
  if (child == 0) {
    dup2(log, STDERR_FILENO);
    // cmocka's handlers would take a crash back to the parent's list of tests.
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGSYS};
    for (size_t i = 0; i < BELAY_COUNT_OF(crashes); ++i) signal(crashes[i], SIG_DFL);
    alarm(seconds);
    body();
    exit(0);
  }
  int status = -1;
  require(child > 0 && waitpid(child, &status, 0) == child);
  if (status != 0) show(log);
  if (WIFSIGNALED(status))
    fprintf(stderr, "the child ended: %s\n",
            WTERMSIG(status) == SIGALRM ? "it hung" : strsignal(WTERMSIG(status)));
  close(log);
  return status == 0;
}

static void set_path(const char *variable, const char *name) {
  char path[sizeof folder + 16];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  setenv(variable, path, 1);
}

void soak_use_checker(void) {
  // These tests free memory that queued work uses, which belay allows.
  // The soak tests read and write device memory from the host, which the CPU device allows.
  setenv("BELAY_CHECK", "no-use-after-free,no-guard", 1);
  setenv("BELAY_PROFILE", "1", 1);
}

void soak_use_tools(void) {
  soak_use_checker();
  set_path("BELAY_TRACE", "trace.json");
  set_path("BELAY_GRAPH", "graphs");
  set_path("BELAY_DUMP", "dump");
  setenv("BELAY_DUMP_FILTER", "aclnnFlip", 1);
}

int soak_make_folder(void **state) {
  (void)state;
  return mkdtemp(folder) == NULL;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk) {
  (void)info, (void)kind, (void)walk;
  return remove(path);
}

int soak_remove_folder(void **state) {
  (void)state;
  return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *soak_folder(void) { return folder; }

int64_t soak_read_figure(const char *path, const char *key) {
  FILE *file = fopen(path, "re");
  require(file);
  char line[256];
  do require(fgets(line, sizeof line, file));
  while (strncmp(line, key, strlen(key)) != 0);
  fclose(file);
  return strtoll(line + strlen(key), NULL, 10);
}

static int64_t count_files(void) {
  DIR *files = opendir("/proc/self/fd");
  require(files);
  int64_t count = 0;
  while (readdir(files)) ++count;
  closedir(files);
  return count;
}

soak_usage soak_measure(void) {
  const struct mallinfo2 heap = mallinfo2();
  return (soak_usage){.heap_kib = (int64_t)(heap.uordblks + heap.hblkhd) >> 10,
                      .resident_kib = soak_read_figure("/proc/self/status", "VmRSS:"),
                      .threads = soak_read_figure("/proc/self/status", "Threads:"),
                      .files = count_files()};
}

void *soak_device_memory(size_t size_bytes) {
  void *memory = NULL;
  require_ok(aclrtMalloc(&memory, size_bytes, ACL_MEM_MALLOC_HUGE_FIRST));
  return memory;
}
