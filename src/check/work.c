#include "check/work.h"

#include <stdlib.h>

#include "base/arith.h"
#include "check/rules.h"

belay_access belay_access_to(belay_view view, const char *name, uint32_t flags) {
  const belay_extent extent = belay_view_extent(&view);
  const uintptr_t address = (uintptr_t)view.data;
  return (belay_access){
      .range = {address + (uintptr_t)extent.begin, address + (uintptr_t)extent.end},
      .view = view,
      .flags = flags,
      .buffer = BELAY_BUFFER_NONE,
      .name = name};
}

static belay_view rows_of_bytes(const void *address, size_t row_count, size_t row_bytes,
                                size_t pitch_bytes, int64_t layout[4]) {
  layout[0] = (int64_t)row_count;
  layout[1] = (int64_t)row_bytes;
  layout[2] = row_count > 1 ? (int64_t)pitch_bytes : layout[1];
  layout[3] = 1;
  return (belay_view){(void *)address, layout, layout + 2, layout[0] * layout[1], 2, ACL_UINT8};
}

belay_access belay_access_to_range(belay_range range, const char *name, uint32_t flags,
                                   int64_t layout[4]) {
  return belay_access_to(rows_of_bytes((void *)range.begin, 1, belay_range_bytes(range), 0, layout),
                         name, flags);
}

belay_access belay_access_to_tensor(const belay_tensor_facts *tensor, void *address) {
  belay_view view = tensor->view;
  view.data = address;
  belay_access access =
      belay_access_to(view, tensor->name, tensor->first_write >= 0 ? BELAY_ACCESS_WRITES : 0);
  access.tensor = tensor;
  return access;
}

bool belay_access_meets_range(const belay_access *access, belay_range range) {
  int64_t layout[4];
  const belay_access bytes = belay_access_to_range(range, NULL, 0, layout);
  return belay_accesses_meet(access, &bytes);
}

static void add_bytes(belay_work *work, const void *address, size_t size_bytes, const char *name,
                      uint32_t flags) {
  work->accesses[work->access_count++] =
      belay_access_to_range(belay_range_at(address, size_bytes), name, flags, work->layouts[0]);
}

static void add_launch(belay_work *work, const belay_launch *launch, int64_t workspace_bytes) {
  const belay_access *patterns = work->digest->accesses.data;
  for (size_t i = 0; i < work->digest->accesses.size / sizeof *patterns; ++i) {
    belay_access access = patterns[i];
    const uintptr_t address = (uintptr_t)launch->buffers[access.buffer];
    access.view.data = (void *)(address + (uintptr_t)access.view.data);
    access.range = (belay_range){address + access.range.begin, address + access.range.end};
    // A tensor that is passed twice is one mistake at most.
    const belay_access *last = &work->accesses[belay_max(work->access_count - 1, 0)];
    if (work->access_count == 0 || last->flags != access.flags ||
        !(access.flags & BELAY_ACCESS_USES) || !belay_views_coincide(&last->view, &access.view))
      work->accesses[work->access_count++] = access;
  }
  const void *workspace = launch->buffers[BELAY_BUFFER_WORKSPACE];
  if (workspace && workspace_bytes > 0)
    add_bytes(work, workspace, (size_t)workspace_bytes, "workspace",
              BELAY_ACCESS_WRITES | BELAY_ACCESS_WORKSPACE);
}

static void add_copy(belay_work *work, const belay_copy_command *copy) {
  work->accesses[work->access_count++] =
      belay_access_to(rows_of_bytes(copy->destination, copy->row_count, copy->row_bytes,
                                    copy->destination_pitch_bytes, work->layouts[0]),
                      "dst", BELAY_ACCESS_WRITES);
  work->accesses[work->access_count++] =
      belay_access_to(rows_of_bytes(copy->source, copy->row_count, copy->row_bytes,
                                    copy->source_pitch_bytes, work->layouts[1]),
                      "src", 0);
}

belay_work *belay_work_create(const belay_command *command, belay_site site, int32_t stream_id,
                              int64_t workspace_bytes) {
  const bool is_launch = command->kind == BELAY_COMMAND_LAUNCH;
  belay_digest *digest =
      is_launch ? (belay_digest *)command->launch->program->checker_digest : NULL;
  if (is_launch && !digest) return NULL;
  if (is_launch && workspace_bytes < 0)
    workspace_bytes = belay_max(belay_rule_is_on(BELAY_SWITCH_LEAST_WORKSPACE),
                                command->launch->program->workspace_size_bytes);
  belay_work *work =
      malloc(sizeof *work + 2 * sizeof(belay_access) + (digest ? digest->accesses.size : 0));
  if (!work) return NULL;
  *work = (belay_work){.references = 1, .site = site, .stream_id = stream_id, .digest = digest};
  if (digest) {
    belay_ref_retain(&digest->ref);
    add_launch(work, command->launch, workspace_bytes);
  } else if (command->kind == BELAY_COMMAND_COPY) {
    add_copy(work, &command->copy);
  } else if (command->kind == BELAY_COMMAND_FILL) {
    add_bytes(work, command->fill.destination, command->fill.size_bytes, "devPtr",
              BELAY_ACCESS_WRITES);
  } else if (belay_command_has_word(command) && !command->word.own) {
    // A word is there to be used by streams that nothing else orders.
    add_bytes(
        work, command->word.address, sizeof(uint64_t), "devAddr",
        BELAY_ACCESS_VAGUE | (command->kind == BELAY_COMMAND_STORE ? BELAY_ACCESS_WRITES : 0));
  } else if (belay_command_has_group(command)) {
    add_bytes(work, command->group.group, 1, "the task group",
              command->kind == BELAY_COMMAND_UPDATE ? BELAY_ACCESS_WRITES : 0);
  }
  return work;
}

void belay_work_release(belay_work *work) {
  if (!work || --work->references > 0) return;
  belay_ref_release((belay_ref *)work->digest);
  free(work);
}
