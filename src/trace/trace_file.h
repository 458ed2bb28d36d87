// The file of a Chrome trace, which all processes of a run share. Each write replaces the file's
// ending with more events and the ending again, under a lock, so between writes it is whole JSON.
//
// None of these is thread-safe.
#ifndef BELAY_TRACE_TRACE_FILE_H_
#define BELAY_TRACE_TRACE_FILE_H_

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "belay/status.h"

#define BELAY_TRACE_OPENING "{\"displayTimeUnit\":\"ns\",\"traceEvents\":["
#define BELAY_TRACE_ENDING "\n]}\n"

typedef struct belay_trace_file {
  char path[PATH_MAX];
  bool is_open;
  int descriptor;
  dev_t device;
  ino_t inode;
} belay_trace_file;

// Opens `file->path`. Unless `appends`, or another process has it open too, it is emptied.
belay_status belay_trace_file_open(belay_trace_file *file, bool appends);

// Adds events, each of which starts with a comma. `events` has room for BELAY_TRACE_ENDING after
// its `size_bytes`. On failure the file is as it was.
belay_status belay_trace_file_append(belay_trace_file *file, char *events, size_t size_bytes);

// In the child of a fork, which inherits the descriptor but not its locks.
void belay_trace_file_rejoin(belay_trace_file *file);

#endif  // BELAY_TRACE_TRACE_FILE_H_
