#include "device/backlog.h"

#include "device/ring.h"

belay_backlog belay_backlog_of(ring_queue *queue) {
  const record *head = record_at(queue, queue->head);
  if (head->list) return (belay_backlog){&head->command, .node = head->next_node};
  belay_spinlock_acquire(&queue->lock);
  const size_t tail = queue->tail;
  belay_spinlock_release(&queue->lock);
  return (belay_backlog){&head->command, NULL, queue, queue->head + head->size_bytes, tail};
}

const belay_launch *belay_backlog_next(belay_backlog *backlog) {
  const belay_command *command = backlog->command;
  if (!command || !belay_command_can_fuse(command)) return NULL;
  backlog->command = NULL;
  if (backlog->node) {
    backlog->command = &backlog->node->command;
    backlog->node = backlog->node->next;
  } else if (backlog->offset != backlog->end) {
    backlog->offset = skip_gap(backlog->queue, backlog->offset);
    const record *next = record_at(backlog->queue, backlog->offset);
    backlog->offset += next->size_bytes;
    if (!next->list) backlog->command = &next->command;
  }
  return command->launch;
}
