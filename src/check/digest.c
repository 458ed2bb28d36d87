// What the checker works out once per plan.
#include <stdlib.h>
#include <string.h>

#include "check/contents.h"
#include "check/in_place.h"
#include "executor/layout.h"
#include "executor/observed.h"

static void destroy_digest(belay_ref *ref) {
  belay_digest *digest = (belay_digest *)ref;
  belay_bytes_deinit(&digest->accesses);
  belay_arena_deinit(&digest->arena);
  free(digest);
}

// Two indices that share an address first differ in some dimension, where one of them can be 0.
static bool overlaps_itself(const belay_view *view) {
  if (view->numel == 0 || belay_strides_are_dense(view->dims, view->strides, view->rank))
    return false;
  const int64_t size = belay_dtype_size(view->dtype);
  for (int32_t d = 0; d < view->rank; ++d) {
    if (view->dims[d] == 1) continue;
    if (view->strides[d] == 0) return true;
    int64_t dims[BELAY_MAX_RANK];
    const int32_t rank = view->rank - d;
    memcpy(dims, view->dims + d, (size_t)rank * sizeof *dims);
    --dims[0];
    const belay_view first = {NULL, dims + 1, view->strides + d + 1, 1, rank - 1, view->dtype};
    const belay_view rest = {(void *)(uintptr_t)(view->strides[d] * size),
                             dims,
                             view->strides + d,
                             1,
                             rank,
                             view->dtype};
    if (size > 0 && belay_views_overlap(&first, &rest)) return true;
  }
  return false;
}

static bool describe_tensor(belay_digest *digest, const belay_program *program, int32_t buffer,
                            belay_view layout, int32_t first_write) {
  const char *name = program->buffer_names[buffer];
  belay_tensor_facts *tensor = &digest->tensors[buffer];
  *tensor =
      (belay_tensor_facts){.name = belay_arena_copy(&digest->arena, name, strlen(name) + 1, 1),
                           .view = layout,
                           .first_write = first_write,
                           .is_used = true,
                           .overlaps_itself = first_write >= 0 && overlaps_itself(&layout)};
  return tensor->name &&
         (!belay_view_present(&layout) || belay_layout_keep(&tensor->view, &digest->arena));
}

static bool only_moves(const belay_task *task) {
  return task->form == BELAY_FORM_COPY || task->form == BELAY_FORM_CAST;
}

static bool is_tensor(belay_place place, int32_t tensor_end) {
  return place.buffer >= BELAY_BUFFER_FIRST_BOUND && place.buffer < tensor_end;
}

// Whether it moves elements from one of the caller's tensors to another, in a way that the books on
// unwritten bytes can follow.
static bool carries(const belay_task *task, int32_t tensor_end) {
  return only_moves(task) && task->input_count == 1 && is_tensor(task->places[0], tensor_end) &&
         is_tensor(task->places[1], tensor_end) &&
         belay_contents_can_carry(&task->views[0], &task->views[1]);
}

// A kernel that only moves its input may be feeding one that picks from it, such as a gather.
static uint32_t flags_of(const belay_task *task, int32_t operand, int32_t tensor_end) {
  const uint32_t writes =
      belay_task_role(task, operand) == BELAY_ROLE_INPUT ? 0 : BELAY_ACCESS_WRITES;
  if (task->kernel->flags & BELAY_KERNEL_MAY_TOUCH) return writes | BELAY_ACCESS_VAGUE;
  if (carries(task, tensor_end)) return writes ? writes | BELAY_ACCESS_CARRIES : 0;
  if (writes) return writes;
  if (task->kernel->addends & BELAY_INPUT(operand))
    return BELAY_ACCESS_USES_ALL | BELAY_ACCESS_ADDEND;
  return (task->kernel->flags & BELAY_KERNEL_READS_ALL) && !only_moves(task) &&
                 task->form != BELAY_FORM_CHOICE
             ? BELAY_ACCESS_USES_ALL
             : BELAY_ACCESS_USES_SOME;
}

// Tasks that follow each other often have the same operand.
static bool is_repeat(const belay_digest *digest, const belay_access *access) {
  enum { LOOK_BACK = 16 };
  const belay_access *earlier = digest->accesses.data;
  const int64_t count = (int64_t)(digest->accesses.size / sizeof *earlier);
  for (int64_t i = belay_max(0, count - LOOK_BACK); i < count; ++i)
    if (earlier[i].buffer == access->buffer && earlier[i].flags == access->flags &&
        belay_views_coincide(&earlier[i].view, &access->view))
      return true;
  return false;
}

static bool add_task(belay_digest *digest, const belay_task *task) {
  for (int32_t k = 0; k < belay_task_operand_count(task); ++k) {
    const belay_place place = task->places[k];
    belay_view view = task->views[k];
    if (!is_tensor(place, digest->tensor_end) || view.numel == 0) continue;
    view.data = (void *)(uintptr_t)place.offset_bytes;
    belay_access access = belay_access_to(view, digest->tensors[place.buffer].name,
                                          flags_of(task, k, digest->tensor_end));
    access.buffer = place.buffer;
    if (belay_access_writes(&access)) digest->tensors[place.buffer].written_count += view.numel;
    if (access.flags & BELAY_ACCESS_VAGUE) digest->tensors[place.buffer].is_used = false;
    access.tensor = &digest->tensors[place.buffer];
    if (access.range.begin == access.range.end ||
        (!carries(task, digest->tensor_end) && is_repeat(digest, &access)))
      continue;
    belay_access *added = belay_bytes_extend(&digest->accesses, sizeof *added);
    if (!added || !belay_layout_keep(&access.view, &digest->arena)) return false;
    *added = access;
  }
  return true;
}

// An output with a private layout, such as a pool's mask, may have room that belay does not need.
static bool add_unused_room(belay_digest *digest, const belay_program_argument *argument) {
  const belay_tensor_facts *tensor = &digest->tensors[argument->buffer];
  if (argument->is_input || tensor->written_count == 0 ||
      tensor->written_count >= tensor->view.numel)
    return true;
  belay_access *added = belay_bytes_extend(&digest->accesses, sizeof *added);
  if (!added) return false;
  *added = belay_access_to_tensor(tensor, NULL);
  added->flags |= BELAY_ACCESS_VAGUE;
  added->buffer = argument->buffer;
  return true;
}

static belay_digest *begin_digest(const belay_program *program, int32_t tensor_end) {
  belay_digest *digest = calloc(1, sizeof *digest);
  if (!digest) return NULL;
  belay_ref_init(&digest->ref, destroy_digest);
  digest->name = belay_lasting_name(program->name);
  digest->tensor_end = tensor_end;
  digest->tensors =
      belay_arena_allocate(&digest->arena, (size_t)tensor_end, sizeof *digest->tensors);
  if (digest->tensors) return digest;
  destroy_digest(&digest->ref);
  return NULL;
}

static belay_digest *end_digest(belay_digest *digest, const belay_program *program, bool is_whole) {
  for (int32_t i = 0; is_whole && i < program->task_count; ++i)
    is_whole = add_task(digest, &program->tasks[i]);
  for (int32_t i = 0; is_whole && i < program->argument_count; ++i)
    is_whole = add_unused_room(digest, &program->arguments[i]);
  if (is_whole && belay_in_place_study(program, digest)) return digest;
  belay_ref_release((belay_ref *)digest);
  return NULL;
}

belay_digest *belay_digest_create(const struct belay_executor_state *executor) {
  const belay_plan *plan = belay_executor_facts_of(executor).plan;
  belay_digest *digest =
      begin_digest(&plan->program, plan->program.buffer_count - plan->cell_count);
  bool is_whole = digest != NULL;
  for (int32_t i = 0; is_whole && i < plan->use_count; ++i) {
    const belay_slot_use *use = &plan->uses[i];
    is_whole = describe_tensor(digest, &plan->program, BELAY_BUFFER_FIRST_BOUND + use->slot,
                               belay_executor_tensor_layout(executor, use->slot), use->first_write);
  }
  return end_digest(digest, &plan->program, is_whole);
}

belay_digest *belay_digest_create_bare(const belay_program *program) {
  belay_digest *digest = begin_digest(program, program->buffer_count);
  bool is_whole = digest != NULL;
  for (int32_t t = 0; t < program->task_count; ++t) {
    const belay_task *task = &program->tasks[t];
    for (int32_t k = 0; is_whole && k < belay_task_operand_count(task); ++k)
      if (task->places[k].buffer >= BELAY_BUFFER_FIRST_BOUND)
        is_whole = describe_tensor(digest, program, task->places[k].buffer, task->views[k],
                                   belay_task_role(task, k) == BELAY_ROLE_INPUT ? -1 : t);
  }
  return end_digest(digest, program, is_whole);
}
