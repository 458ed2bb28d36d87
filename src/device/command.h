// One step of a queue or of a captured graph.
#ifndef BELAY_DEVICE_COMMAND_H_
#define BELAY_DEVICE_COMMAND_H_

#include "acl/acl.h"
#include "device/program.h"

// A point in a queue's work. Each back end extends this.
typedef struct belay_marker {
  belay_ref ref;
  belay_ref *checker_clock;  // released with the marker
} belay_marker;

// Rows of bytes. A plain copy has one.
typedef struct belay_copy_command {
  void *destination;
  const void *source;
  size_t destination_pitch_bytes;
  size_t source_pitch_bytes;
  size_t row_bytes;
  size_t row_count;
  aclrtMemcpyKind direction;  // as the program gave it
} belay_copy_command;

static inline belay_copy_command belay_copy_of(void *to, const void *from, size_t size_bytes) {
  return (belay_copy_command){to, from, size_bytes, size_bytes, size_bytes, .row_count = 1};
}

// The bytes that it moves.
static inline size_t belay_copy_bytes(const belay_copy_command *copy) {
  return copy->row_bytes * copy->row_count;
}

// Whether the ranges of the source and the destination meet.
bool belay_copy_overlaps(const belay_copy_command *copy);

typedef struct belay_fill_command {
  void *destination;
  size_t size_bytes;
  uint8_t value;
} belay_fill_command;

// Lets a paused queue go on. Called exactly once, from any thread.
typedef struct belay_resume {
  void (*call)(void *context);
  void *context;
} belay_resume;

// A function of the program. It may block, so a queue never calls it: it calls `dispatch`, which
// returns at once, and pauses until `resume` is called. A dispatch that fails does not call that.
typedef struct belay_host_call {
  belay_status (*dispatch)(const struct belay_host_call *call, belay_resume resume);
  void (*function)(void *argument);
  void *argument;
  uint64_t thread_id;  // the thread that is to run it, or 0 for any
  aclrtStream stream;
  bool blocks;  // later work waits for it
} belay_host_call;

typedef enum belay_command_kind {
  BELAY_COMMAND_LAUNCH,
  BELAY_COMMAND_COPY,
  BELAY_COMMAND_FILL,
  BELAY_COMMAND_HOST_CALL,
  BELAY_COMMAND_WAIT,   // pauses until `marker` is reached
  BELAY_COMMAND_STAMP,  // notes the time in `marker`; a back end makes these for itself
} belay_command_kind;

typedef struct belay_command {
  belay_command_kind kind;
  // Only while observers watch: a number from 1 that no other command has, and its stream if any.
  int32_t stream_id;  // as aclrtStreamGetId gives it; set once the submit has been announced
  uint64_t serial;
  aclrtStream stream;
  union {
    const belay_launch *launch;
    belay_copy_command copy;
    belay_fill_command fill;
    belay_host_call host_call;
    belay_marker *marker;
  };
} belay_command;

// Whether its queue may pause in it, and then go on on another thread.
static inline bool belay_command_can_pause(const belay_command *command) {
  if (command->kind == BELAY_COMMAND_LAUNCH) return command->launch->program->can_pause;
  return command->kind == BELAY_COMMAND_HOST_CALL || command->kind == BELAY_COMMAND_WAIT;
}

// A captured graph is a list of these.
typedef struct belay_command_node {
  struct belay_command_node *next;
  belay_command command;
} belay_command_node;

// The storage that a clone needs for what `command` borrows. A multiple of 16.
size_t belay_command_payload_bytes(const belay_command *command);

// Makes a command that outlives the submit, over `payload`, which is aligned for any type.
void belay_command_clone(const belay_command *command, void *payload, belay_command *out_clone);

// Releases what a clone retains.
void belay_command_deinit(belay_command *clone);

#endif  // BELAY_DEVICE_COMMAND_H_
