#include "runtime/shared_event.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/shared_file.h"
#include "runtime/word.h"

typedef struct shared_word {
  belay_own_word base;
  belay_shared_file *file;
} shared_word;

static belay_shared_notes *notes_of(const belay_own_word *word) {
  return ((const shared_word *)word)->file->notes;
}

static void destroy(belay_ref *ref) {
  belay_ref_release(((belay_own_word *)ref)->checker_state);
  belay_shared_file_close(((shared_word *)ref)->file);
  free(ref);
}

belay_status belay_shared_event_create(const aclrtIpcEventHandle *handle,
                                       belay_own_word **out_word) {
  shared_word *self = calloc(1, sizeof *self);
  if (!self) return belay_fail(BELAY_OUT_OF_MEMORY, "cannot allocate an event");
  belay_ref_init(&self->base.ref, destroy);
  uint64_t token = 0;
  if (handle) memcpy(&token, handle, sizeof token);
  const belay_status status =
      handle ? belay_shared_file_open(BELAY_SHARED_EVENT, "handle", token, &self->file)
             : belay_shared_file_create(BELAY_SHARED_EVENT, 0, &self->file);
  if (status != BELAY_OK) {
    destroy(&self->base.ref);
    return status;
  }
  self->base.address = &self->file->notes->completed;
  *out_word = &self->base;
  return BELAY_OK;
}

aclrtIpcEventHandle belay_shared_event_handle(const belay_own_word *word) {
  aclrtIpcEventHandle handle = {{0}};
  memcpy(&handle, &notes_of(word)->token, sizeof(uint64_t));
  return handle;
}

static belay_command command_for(belay_command_kind kind, belay_own_word *word, uint64_t number) {
  return belay_word_command_of(kind, word, NULL, number, ACL_STREAM_WAIT_VALUE_GEQ);
}

static belay_status check_not_capturing(const belay_stream *stream) {
  if (!stream->capture) return BELAY_OK;
  return belay_fail(BELAY_RT_STREAM_CAPTURED,
                    "stream is capturing, but an inter-process event cannot be part of a graph");
}

belay_status belay_shared_event_record(belay_own_word *word, belay_stream *stream) {
  BELAY_TRY(check_not_capturing(stream));
  const belay_command store = command_for(BELAY_COMMAND_STORE, word, ++notes_of(word)->recorded);
  const belay_status status = belay_stream_enqueue(stream, &store);
  if (status != BELAY_OK) (void)belay_word_store(&store.word);  // or the others would wait for ever
  return status;
}

belay_status belay_shared_event_follow(belay_own_word *word, belay_stream *stream) {
  BELAY_TRY(check_not_capturing(stream));
  const belay_command wait = command_for(BELAY_COMMAND_AWAIT, word, notes_of(word)->recorded);
  return wait.word.value == 0 ? BELAY_OK : belay_stream_enqueue(stream, &wait);
}

bool belay_shared_event_wait(belay_own_word *word, int64_t deadline_ns) {
  const belay_command wait = command_for(BELAY_COMMAND_AWAIT, word, notes_of(word)->recorded);
  return belay_word_wait(&wait.word, deadline_ns);
}
