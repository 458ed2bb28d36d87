#include "base/threads.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

bool belay_thread_read(long thread, const char *file, char out_text[BELAY_THREAD_TEXT_BYTES]) {
  char path[64];
  (void)snprintf(path, sizeof path, "/proc/self/task/%ld/%s", thread, file);
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  const ssize_t size_bytes = read(descriptor, out_text, BELAY_THREAD_TEXT_BYTES - 1);
  (void)close(descriptor);
  if (size_bytes > 0) out_text[size_bytes] = '\0';
  return size_bytes > 0;
}

bool belay_threads_visit(bool (*visit)(void *context, long thread), void *context) {
  DIR *threads = opendir("/proc/self/task");
  if (!threads) return false;
  const long caller = gettid();
  bool goes_on = true;
  for (const struct dirent *entry = NULL; goes_on && (entry = readdir(threads));) {
    const long thread = strtol(entry->d_name, NULL, 10);
    if (thread != 0 && thread != caller) goes_on = visit(context, thread);
  }
  (void)closedir(threads);
  return goes_on;
}
