// The launches at the head of a queue that an engine may fuse, for the thread that runs the queue.
#ifndef BELAY_DEVICE_BACKLOG_H_
#define BELAY_DEVICE_BACKLOG_H_

#include "device/command.h"

typedef struct belay_backlog {
  const belay_command *command;    // the next, or null
  const belay_command_node *node;  // in a list, the one after that
  struct ring_queue *queue;        // otherwise the ring, from `offset` to `end`
  size_t offset;
  size_t end;
} belay_backlog;

// Observers are told of each task as it runs, so a launch that they have numbered runs alone.
static inline bool belay_command_can_fuse(const belay_command *command) {
  return command->kind == BELAY_COMMAND_LAUNCH && command->launch->program->can_fuse &&
         command->serial == 0;
}

// Whether it is also large enough to be worth a look at the launches behind it.
static inline bool belay_command_starts_fusing(const belay_command *command) {
  enum { LEAST_BYTES = 256 << 10 };
  return belay_command_can_fuse(command) && command->launch->program->bytes >= LEAST_BYTES;
}

// Starts at the queue's first command.
belay_backlog belay_backlog_of(struct ring_queue *queue);

// Null at the end of the queue or of a list, and at any command that cannot be fused. A launch
// lives until the queue has completed it.
const belay_launch *belay_backlog_next(belay_backlog *backlog);

#endif  // BELAY_DEVICE_BACKLOG_H_
