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

// Calls `visit`, which accepts null, for what a command other than a launch shares.
static void visit_shared(const belay_command *command, void (*visit)(belay_ref *)) {
  if (command->kind == BELAY_COMMAND_WAIT || command->kind == BELAY_COMMAND_STAMP) {
    visit(&command->marker->ref);
  } else if (belay_command_has_word(command)) {
    visit((belay_ref *)command->word.own);
  } else if (belay_command_has_group(command)) {
    visit((belay_ref *)command->group.replacement);
    visit(&command->group.group->ref);
  }
}

static void retain_if_any(belay_ref *ref) {
  if (ref) belay_ref_retain(ref);
}

void belay_command_clone(const belay_command *command, void *payload, belay_command *out_clone) {
  *out_clone = *command;
  if (command->kind == BELAY_COMMAND_LAUNCH)
    out_clone->launch = own_launch(command->launch, payload);
  else
    visit_shared(command, retain_if_any);
}

void belay_command_deinit(belay_command *clone) {
  if (clone->kind == BELAY_COMMAND_LAUNCH) {
    for (int32_t i = 0; i < clone->launch->retained_count; ++i)
      belay_ref_release(clone->launch->retained[i]);
    belay_ref_release(&clone->launch->program->ref);
  } else {
    visit_shared(clone, belay_ref_release);
  }
}
