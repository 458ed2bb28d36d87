// Tasks are placed from the last to the first, and each new pass goes before all others. So passes
// run in falling order of their numbers, and a task may join any pass as long as it conflicts with
// none of a higher number.
#include "device/cpu/fusion.h"

#include <stdlib.h>

#include "base/overlap.h"
#include "device/cpu/cpu.h"
#include "device/cpu/pass.h"
#include "kernels/map/schedule.h"

enum {
  MAX_TASKS = 4096,  // an optimizer's step over 500 tensors
  // Planning a task costs about as much as running one over this many bytes in the first cache.
  // The launches taken must average several times that.
  LEAST_TASK_BYTES = 64 << 10,
  NEAR_BYTES = 4 << 20,  // launches that touch no more than this mostly find it in the caches
  NONE = -1,
};

// The bytes that an operand spans.
typedef struct access {
  uintptr_t begin;
  uintptr_t end;
  int32_t region;
  bool is_dense;
  bool writes;
} access;

// Accesses that overlap, directly or through others, and the earliest passes that make them.
typedef struct region {
  int32_t first_writer;
  int32_t first_user;
} region;

typedef struct member {
  belay_pass_task base;
  int32_t launch;  // its number among those taken
  int32_t first_access;
  int32_t end_access;
  int32_t next;  // in its pass
} member;

typedef struct pass {
  int32_t first_member;
  int32_t member_count;
  int32_t first_launch;  // the earliest with a task in this pass, or in any that runs later
} pass;

static int32_t count_of(const belay_bytes *array, size_t item_bytes) {
  return (int32_t)(array->size / item_bytes);
}

// ---- Taking launches

static bool add_member(belay_fusion *self, const belay_launch *launch, int32_t number,
                       const belay_task *task) {
  member *added = belay_bytes_extend(&self->members, sizeof *added);
  if (!added) return false;
  *added = (member){{task, launch, belay_map_dense_operands(task->params, task->views)},
                    number,
                    count_of(&self->accesses, sizeof(access)),
                    .next = NONE};
  for (int32_t k = 0; k <= task->input_count; ++k) {
    const int32_t buffer = task->places[k].buffer;
    if (buffer == BELAY_BUFFER_VALUES || buffer == BELAY_BUFFER_CONSTANTS) continue;
    access *use = belay_bytes_extend(&self->accesses, sizeof *use);
    if (!use) return false;
    const belay_view view = belay_task_view(task, k, launch->buffers);
    const belay_extent extent = belay_view_extent(&view);
    *use = (access){(uintptr_t)view.data + (uintptr_t)extent.begin,
                    (uintptr_t)view.data + (uintptr_t)extent.end,
                    .is_dense = added->base.dense >> k & 1, .writes = k == task->input_count};
  }
  added->end_access = count_of(&self->accesses, sizeof(access));
  return true;
}

// Gives their count, or 0 if memory is exhausted.
static int32_t take_launches(belay_fusion *self, belay_backlog *backlog) {
  self->members.size = self->accesses.size = 0;
  int32_t count = 0;
  int64_t task_count = 0;
  double bytes = 0;
  for (const belay_launch *launch; (launch = belay_backlog_next(backlog)); ++count) {
    const belay_program *program = launch->program;
    task_count += program->task_count;
    bytes += program->bytes;
    if (task_count > MAX_TASKS || bytes < (double)task_count * LEAST_TASK_BYTES) break;
    for (int32_t i = 0; i < program->task_count; ++i)
      if (!add_member(self, launch, count, &program->tasks[i])) return 0;
  }
  return count;
}

// ---- Regions

static int compare_begins(const void *a, const void *b) {
  const uintptr_t first = (*(access *const *)a)->begin, second = (*(access *const *)b)->begin;
  return (first > second) - (first < second);
}

static bool find_regions(belay_fusion *self) {
  const size_t count = self->accesses.size / sizeof(access);
  if (!belay_bytes_reserve(&self->order, count * sizeof(access *)) ||
      !belay_bytes_reserve(&self->regions, count * sizeof(region)))
    return false;
  access **order = (access **)self->order.data;
  for (size_t i = 0; i < count; ++i) order[i] = (access *)self->accesses.data + i;
  qsort((void *)order, count, sizeof *order, compare_begins);
  int32_t last = NONE;
  uintptr_t end = 0, touched_bytes = 0;
  for (size_t i = 0; i < count; ++i) {
    if (order[i]->begin >= end) {
      ((region *)self->regions.data)[++last] = (region){NONE, NONE};
      end = order[i]->begin;
    }
    if (order[i]->end > end) {
      touched_bytes += order[i]->end - end;
      end = order[i]->end;
    }
    order[i]->region = last;
  }
  self->is_near = touched_bytes <= NEAR_BYTES;
  return true;
}

// ---- Passes

static bool can_join(const belay_fusion *self, const member *task, const pass *later) {
  const member *members = self->members.data;
  const belay_task *model = members[later->first_member].base.task;
  if (later->member_count == BELAY_PASS_MAX_TASKS ||
      task->base.task->views->numel != model->views->numel)
    return false;
  const access *accesses = self->accesses.data;
  bool feeds = false;
  for (int32_t m = later->first_member; m != NONE; m = members[m].next) {
    for (int32_t i = task->first_access; i < task->end_access; ++i) {
      for (int32_t j = members[m].first_access; j < members[m].end_access; ++j) {
        const access *a = &accesses[i], *b = &accesses[j];
        if (!(a->writes || b->writes) || a->begin >= b->end || b->begin >= a->end) continue;
        if (!a->is_dense || !b->is_dense || a->begin != b->begin || a->end != b->end) return false;
        feeds |= !b->writes;
      }
    }
  }
  return feeds;
}

// Gives the number of passes.
static int32_t place(belay_fusion *self, int32_t index, int32_t pass_count) {
  member *task = (member *)self->members.data + index;
  const access *first = (access *)self->accesses.data + task->first_access;
  const access *end = (access *)self->accesses.data + task->end_access;
  region *regions = self->regions.data;
  pass *passes = self->passes.data;

  int32_t number = NONE;
  for (const access *use = first; use < end; ++use) {
    const region *touched = &regions[use->region];
    number = (int32_t)belay_max(number, use->writes ? touched->first_user : touched->first_writer);
  }
  if (number != NONE && can_join(self, task, &passes[number])) {
    task->next = passes[number].first_member;
    ++self->joined_count;
  } else {
    number = pass_count++;
    passes[number].member_count = 0;
  }
  passes[number] = (pass){index, passes[number].member_count + 1, task->launch};
  for (const access *use = first; use < end; ++use) {
    region *touched = &regions[use->region];
    touched->first_user = (int32_t)belay_max(touched->first_user, number);
    if (use->writes) touched->first_writer = (int32_t)belay_max(touched->first_writer, number);
  }
  return pass_count;
}

int32_t belay_fusion_plan(void *state, belay_backlog *backlog) {
  belay_fusion *self = state;
  if (belay_cpu_may_map_twice()) return 0;
  const int32_t launch_count = take_launches(self, backlog);
  const int32_t task_count = count_of(&self->members, sizeof(member));
  if (launch_count == 0 || task_count < 2 || !find_regions(self) ||
      !belay_bytes_reserve(&self->passes, (size_t)task_count * sizeof(pass)))
    return 0;
  int32_t pass_count = 0;
  for (int32_t i = task_count - 1; i >= 0; --i) pass_count = place(self, i, pass_count);
  pass *passes = self->passes.data;
  for (int32_t i = 1; i < pass_count; ++i)
    passes[i].first_launch = (int32_t)belay_min(passes[i].first_launch, passes[i - 1].first_launch);
  self->waiting_pass_count = pass_count;
  self->next_launch = 0;
  return launch_count;
}

static belay_status run_pass(const belay_fusion *self, const pass *next) {
  const member *members = self->members.data;
  belay_pass_task tasks[BELAY_PASS_MAX_TASKS];
  const belay_pass_task *first = &members[next->first_member].base;
  int count = 0;
  for (int32_t m = next->first_member; m != NONE; m = members[m].next)
    tasks[count++] = members[m].base;
  const belay_status status = count > 1 ? belay_pass_run(tasks, count, self->is_near)
                                        : belay_cpu_run_task(first->task, first->launch->buffers);
  if (status != BELAY_OK) belay_message_prefix(first->launch->program->name);
  return status;
}

// Only the passes that the launch needs are run, so that an event behind it waits for little else.
// A pass fails only for lack of scratch memory.
belay_status belay_fusion_run_next(void *state) {
  belay_fusion *self = state;
  const pass *passes = self->passes.data;
  belay_status status = BELAY_OK;
  while (self->waiting_pass_count > 0 &&
         passes[self->waiting_pass_count - 1].first_launch <= self->next_launch) {
    const belay_status result = run_pass(self, &passes[--self->waiting_pass_count]);
    if (result != BELAY_OK) status = result;
  }
  ++self->next_launch;
  return status;
}

void belay_fusion_destroy(void *state) {
  belay_fusion *self = state;
  belay_bytes_deinit(&self->members);
  belay_bytes_deinit(&self->accesses);
  belay_bytes_deinit(&self->order);
  belay_bytes_deinit(&self->regions);
  belay_bytes_deinit(&self->passes);
  free(self);
}
