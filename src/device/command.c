#include "device/command.h"

#include <string.h>

bool belay_copy_overlaps(const belay_copy_command *copy) {
  const uintptr_t to = (uintptr_t)copy->destination;
  const uintptr_t from = (uintptr_t)copy->source;
  const size_t pitch_bytes = to < from ? copy->destination_pitch_bytes : copy->source_pitch_bytes;
  return (to < from ? from - to : to - from) <
         (copy->row_count - 1) * pitch_bytes + copy->row_bytes;
}

static size_t padded(size_t size_bytes) { return (size_bytes + 15) & ~(size_t)15; }

size_t belay_command_payload_bytes(const belay_command *command) {
  if (command->kind == BELAY_COMMAND_LAUNCH) {
    const belay_launch *launch = command->launch;
    const size_t pointer_count =
        (size_t)launch->program->buffer_count + (size_t)launch->retained_count;
    return padded(launch->values_size_bytes) +
           padded(sizeof *launch + pointer_count * sizeof(void *));
  }
  return 0;
}

// The payload holds the values, the launch, the buffers' addresses, and then the retained objects.
static const belay_launch *own_launch(const belay_launch *launch, char *payload) {
  belay_launch *owned = (belay_launch *)(payload + padded(launch->values_size_bytes));
  void **buffers = (void **)(owned + 1);
  belay_ref **retained = (belay_ref **)(buffers + launch->program->buffer_count);
  for (int32_t i = 0; i < launch->program->buffer_count; ++i) buffers[i] = launch->buffers[i];
  if (launch->values_size_bytes > 0)
    buffers[BELAY_BUFFER_VALUES] =
        memcpy(payload, launch->buffers[BELAY_BUFFER_VALUES], launch->values_size_bytes);
  for (int32_t i = 0; i < launch->retained_count; ++i) {
    retained[i] = launch->retained[i];
    belay_ref_retain(retained[i]);
  }
  belay_ref_retain(&launch->program->ref);
  *owned = *launch;
  owned->buffers = buffers;
  owned->retained = retained;
  return owned;
}

static bool has_marker(const belay_command *command) {
  return command->kind == BELAY_COMMAND_WAIT || command->kind == BELAY_COMMAND_STAMP;
}

void belay_command_clone(const belay_command *command, void *payload, belay_command *out_clone) {
  *out_clone = *command;
  if (command->kind == BELAY_COMMAND_LAUNCH)
    out_clone->launch = own_launch(command->launch, payload);
  else if (has_marker(command))
    belay_ref_retain(&command->marker->ref);
}

void belay_command_deinit(belay_command *clone) {
  if (clone->kind == BELAY_COMMAND_LAUNCH) {
    for (int32_t i = 0; i < clone->launch->retained_count; ++i)
      belay_ref_release(clone->launch->retained[i]);
    belay_ref_release(&clone->launch->program->ref);
  } else if (has_marker(clone)) {
    belay_ref_release(&clone->marker->ref);
  }
}
