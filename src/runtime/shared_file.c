#include "runtime/shared_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "acl/acl_base.h"
#include "base/arith.h"
#include "base/clock.h"

// A token is a process id, a descriptor and a tag that tells the uses of that descriptor apart. The
// file's name has the kind and the tag, so nothing else is ever opened.
enum { DESCRIPTOR_BITS = 20, TAG_BITS = 22 };
#define NAME_FORMAT "belay-%d-%" PRIu64

static uint64_t tag_of(uint64_t token) { return token % (1 << TAG_BITS); }
static int descriptor_of(uint64_t token) {
  return (int)((token >> TAG_BITS) % (1 << DESCRIPTOR_BITS));
}
static int process_of(uint64_t token) { return (int)(token >> (TAG_BITS + DESCRIPTOR_BITS)); }

bool belay_shared_token_is_own(uint64_t token) { return process_of(token) == getpid(); }

void belay_shared_file_close(belay_shared_file *file) {
  if (!file) return;
  munmap(file->notes, sizeof *file->notes);
  close(file->descriptor);
  free(file);
}

// Takes over `descriptor`, which is -1 after a failure, also if this fails.
static belay_status wrap(int descriptor, belay_shared_file **out_file) {
  struct stat facts;
  belay_shared_file *file = descriptor >= 0 ? malloc(sizeof *file) : NULL;
  void *notes = file && fstat(descriptor, &facts) == 0
                    ? mmap(NULL, sizeof *file->notes, PROT_READ | PROT_WRITE, MAP_SHARED,
                           descriptor, facts.st_size - (off_t)sizeof *file->notes)
                    : MAP_FAILED;
  if (notes == MAP_FAILED) {
    belay_message_set("cannot open a file of shared memory: %s", strerror(errno));
    if (descriptor >= 0) close(descriptor);
    free(file);
    return (belay_status)ACL_ERROR_RT_RESOURCE_ALLOC_FAIL;
  }
  *file = (belay_shared_file){descriptor, notes};
  *out_file = file;
  return BELAY_OK;
}

belay_status belay_shared_file_create(belay_shared_kind kind, size_t size_bytes,
                                      belay_shared_file **out_file) {
  const uint64_t tag = tag_of((uint64_t)belay_now_ns());
  char name[32];
  (void)snprintf(name, sizeof name, NAME_FORMAT, kind, tag);
  int descriptor = memfd_create(name, MFD_CLOEXEC);
  const off_t file_bytes =
      belay_round_up((int64_t)size_bytes, getpagesize()) + (off_t)sizeof(belay_shared_notes);
  if (descriptor >= 1 << DESCRIPTOR_BITS) errno = EMFILE;
  if (descriptor >= 1 << DESCRIPTOR_BITS ||
      (descriptor >= 0 && ftruncate(descriptor, file_bytes) != 0)) {
    close(descriptor);
    descriptor = -1;
  }
  BELAY_TRY(wrap(descriptor, out_file));
  belay_shared_notes *notes = (*out_file)->notes;
  notes->token = ((uint64_t)getpid() << DESCRIPTOR_BITS | (uint64_t)descriptor) << TAG_BITS | tag;
  notes->size_bytes = size_bytes;
  return BELAY_OK;
}

belay_status belay_shared_file_open(belay_shared_kind kind, const char *name, uint64_t token,
                                    belay_shared_file **out_file) {
  char path[64];
  char expected[64];
  char actual[64] = "";
  (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", process_of(token), descriptor_of(token));
  (void)snprintf(expected, sizeof expected, "/memfd:" NAME_FORMAT " (deleted)", kind,
                 tag_of(token));
  if (readlink(path, actual, sizeof actual - 1) < 0 || strcmp(actual, expected) != 0)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                      "%s is from process %d, which must still have what it exported, and must be "
                      "this user's and in this container",
                      name, process_of(token));
  return wrap(open(path, O_RDWR | O_CLOEXEC), out_file);
}
