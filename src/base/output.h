// Files that appear whole or not at all, and what a tool says when it cannot write. Thread-safe.
#ifndef BELAY_BASE_OUTPUT_H_
#define BELAY_BASE_OUTPUT_H_

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>

#include "belay/status.h"

typedef struct belay_output {
  FILE *file;
  char path[PATH_MAX];
  char draft_path[PATH_MAX];
} belay_output;

// Starts the file `name` in `folder`. After a success, the caller writes to `file` and commits.
belay_status belay_output_begin(const char *folder, const char *name, belay_output *out_output);

// Closes the file. It takes its name if every write succeeded, and is removed otherwise.
belay_status belay_output_commit(belay_output *output);

// Closes a file from open_memstream, and says whether `*text` then has all that was written. fclose
// alone reports success after memory has run out. The caller frees the text either way.
bool belay_output_close_text(FILE *file, char *const *text);

// Fails with a message that has `path` and the text of errno.
belay_status belay_output_refused(const char *path);

// Prints the thread's message to standard error, unless `*warned` says that this has been done.
void belay_output_warn_once(const char *tool, atomic_bool *warned);

#endif  // BELAY_BASE_OUTPUT_H_
