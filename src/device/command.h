// One step of a queue or of a captured graph.
#ifndef BELAY_DEVICE_COMMAND_H_
#define BELAY_DEVICE_COMMAND_H_

#include "acl/acl.h"
#include "base/spinlock.h"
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

// A word of belay's own, in host memory, such as an external event's.
typedef struct belay_own_word {
  belay_ref ref;
  uint64_t *address;
  belay_ref *checker_state;  // released with the word
} belay_own_word;

// A store to a 64-bit word, a wait until it passes a test, or a branch on it.
typedef struct belay_word_command {
  const struct belay_word_access *access;
  belay_own_word *own;  // null in the program's memory
  uint64_t *address;
  uint64_t value;  // of a branch, how many of the commands after it are skipped if the word is 0
  uint32_t test;   // an ACL_STREAM_WAIT_VALUE_ flag. A store is dropped if the word passes GEQ
} belay_word_command;

static inline bool belay_word_passes(const belay_word_command *wait, uint64_t word) {
  switch (wait->test) {
    case ACL_STREAM_WAIT_VALUE_GEQ: return word >= wait->value;
    case ACL_STREAM_WAIT_VALUE_EQ: return word == wait->value;
    case ACL_STREAM_WAIT_VALUE_AND: return (word & wait->value) != 0;
    default: return ~(word | wait->value) != 0;
  }
}

// How a queue reaches words, once its device has finished all earlier work.
struct belay_queue;
typedef struct belay_word_access {
  belay_status (*load)(const belay_word_command *command, uint64_t *out_word);
  belay_status (*store)(const belay_word_command *command);
  // Unless it fails, calls `resume`, perhaps at once, when the word passes or `queue` has stopped.
  belay_status (*await)(const belay_word_command *command, struct belay_queue *queue,
                        belay_resume resume);
} belay_word_access;

// Commands in order. They do not change once a queue has been given them.
typedef struct belay_command_list {
  belay_ref ref;
  struct belay_command_node *first;
} belay_command_list;

// Launches that cannot pause, copies and fills, which can be replaced while a replay is queued.
typedef struct belay_task_group {
  belay_ref ref;
  belay_spinlock lock;
  belay_command_list *current;       // under the lock
  belay_command_list *checker_view;  // what the checker takes for current; retained too
} belay_task_group;

// The caller releases it.
static inline belay_command_list *belay_task_group_current(belay_task_group *group) {
  belay_spinlock_acquire(&group->lock);
  belay_command_list *list = group->current;
  belay_ref_retain(&list->ref);
  belay_spinlock_release(&group->lock);
  return list;
}

typedef struct belay_group_command {
  belay_task_group *group;
  belay_command_list *replacement;  // of an update
} belay_group_command;

typedef enum belay_command_kind {
  BELAY_COMMAND_LAUNCH,
  BELAY_COMMAND_COPY,
  BELAY_COMMAND_FILL,

  // The queue does these itself, and may pause in them.
  BELAY_COMMAND_HOST_CALL,
  BELAY_COMMAND_WAIT,    // pauses until `marker` is reached
  BELAY_COMMAND_STORE,   // to `word`
  BELAY_COMMAND_AWAIT,   // pauses until `word` passes its test
  BELAY_COMMAND_BRANCH,  // on `word`, and only in a list

  // Observers hear nothing of the running of these, only of a group's own commands.
  BELAY_COMMAND_STAMP,   // notes the time in `marker`; a back end makes these for itself
  BELAY_COMMAND_GROUP,   // runs what `group` holds by then
  BELAY_COMMAND_UPDATE,  // replaces that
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
    belay_word_command word;
    belay_group_command group;
  };
} belay_command;

// A launch, a copy or a fill: what an engine does.
static inline bool belay_command_is_work(const belay_command *command) {
  return command->kind <= BELAY_COMMAND_FILL;
}

static inline bool belay_command_has_word(const belay_command *command) {
  return command->kind >= BELAY_COMMAND_STORE && command->kind <= BELAY_COMMAND_BRANCH;
}

static inline bool belay_command_has_group(const belay_command *command) {
  return command->kind >= BELAY_COMMAND_GROUP;
}

static inline bool belay_command_is_collective(const belay_command *command) {
  return command->kind == BELAY_COMMAND_LAUNCH && command->launch->program->can_pause;
}

// Whether the program may wait for it in ways that belay cannot see, so that it is never deferred.
static inline bool belay_command_is_urgent(const belay_command *command) {
  return command->kind == BELAY_COMMAND_HOST_CALL || belay_command_has_word(command) ||
         belay_command_is_collective(command);
}

// Whether its queue may pause in it, and then go on on another thread.
static inline bool belay_command_can_pause(const belay_command *command) {
  if (command->kind == BELAY_COMMAND_LAUNCH) return command->launch->program->can_pause;
  return command->kind >= BELAY_COMMAND_HOST_CALL && command->kind <= BELAY_COMMAND_BRANCH;
}

typedef struct belay_command_node {
  struct belay_command_node *next;
  struct belay_passage *passage;  // of a launch that can pause, in a list that runs only once
  belay_command command;
} belay_command_node;

// The storage that a clone needs for what `command` borrows. A multiple of 16.
size_t belay_command_payload_bytes(const belay_command *command);

// Makes a command that outlives the submit, over `payload`, which is aligned for any type.
void belay_command_clone(const belay_command *command, void *payload, belay_command *out_clone);

// Releases what a clone retains.
void belay_command_deinit(belay_command *clone);

#endif  // BELAY_DEVICE_COMMAND_H_
