// Memory that another process can open by a number of 64 bits.
//
// It is an anonymous file, which the others reach through /proc. So it needs no name to be removed
// and no room in /dev/shm, only its owner's user can open it, and that only while its maker has it.
#ifndef BELAY_RUNTIME_SHARED_FILE_H_
#define BELAY_RUNTIME_SHARED_FILE_H_

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "belay/status.h"

typedef enum belay_shared_kind {
  BELAY_SHARED_BLOCK,
  BELAY_SHARED_PHYSICAL,
  BELAY_SHARED_EVENT,
} belay_shared_kind;

enum { BELAY_MAX_ADMITTED = 1000 };

// What the processes tell each other. It follows the file's data.
typedef struct belay_shared_notes {
  uint64_t token;
  uint64_t size_bytes;  // of the data
  atomic_int export_count;
  atomic_bool admits_all;
  atomic_int admitted[BELAY_MAX_ADMITTED];  // process ids, and then zeros

  // An event's records are numbered from 1.
  atomic_uint_least64_t recorded;
  uint64_t completed;
} belay_shared_notes;

typedef struct belay_shared_file {
  int descriptor;
  belay_shared_notes *notes;
} belay_shared_file;

belay_status belay_shared_file_create(belay_shared_kind kind, size_t size_bytes,
                                      belay_shared_file **out_file);

// Opens the file with `token`, which comes from the argument called `name`.
belay_status belay_shared_file_open(belay_shared_kind kind, const char *name, uint64_t token,
                                    belay_shared_file **out_file);

// Accepts null.
void belay_shared_file_close(belay_shared_file *file);

// Whether the calling process made the file with `token`.
bool belay_shared_token_is_own(uint64_t token);

#endif  // BELAY_RUNTIME_SHARED_FILE_H_
