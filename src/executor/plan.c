#include "executor/plan.h"

#include <inttypes.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "executor/layout.h"
#include "kernels/formulas/arithmetic.h"
#include "runtime/runtime.h"

typedef struct builder {
  belay_graph *graph;
  belay_plan *plan;
  int32_t slot_count;
  belay_place *homes;  // of each of the graph's buffers; BELAY_BUFFER_NONE until it is used
  belay_lifetime *temporaries;
  belay_slot_use *uses;  // by slot
  int32_t *cell_slots;
  int64_t constants_size_bytes;
} builder;

static void destroy_plan(belay_ref *ref) {
  belay_plan *plan = (belay_plan *)ref;
  belay_cleanups_run(plan->cleanups);
  belay_ref_release(plan->program.checker_digest);
  belay_ref_release(plan->program.lowered);
  belay_plan_release(plan->parent);
  belay_arena_deinit(&plan->arena);
  free(plan);
}

static belay_status allocate_plan(belay_plan **out_plan) {
  *out_plan = calloc(1, sizeof **out_plan);
  if (!*out_plan) return belay_fail(BELAY_OUT_OF_MEMORY, "out of host memory for a plan");
  belay_ref_init(&(*out_plan)->program.ref, destroy_plan);
  return BELAY_OK;
}

static const char *copy_text(belay_plan *plan, const char *text) {
  return belay_arena_copy(&plan->arena, text, strlen(text) + 1, 1);
}

static belay_place find_home(builder *b, const belay_buffer *buffer, int32_t task) {
  belay_plan *plan = b->plan;
  switch (buffer->kind) {
    case BELAY_BUFFER_IS_BOUND:
      return (belay_place){.buffer = BELAY_BUFFER_FIRST_BOUND + (int32_t)buffer->position};
    case BELAY_BUFFER_IS_VALUE:
      return (belay_place){.buffer = BELAY_BUFFER_VALUES, .offset_bytes = buffer->position};
    case BELAY_BUFFER_IS_CONSTANT: {
      const int64_t offset = b->constants_size_bytes;
      b->constants_size_bytes += belay_round_up(buffer->storage->size_bytes, alignof(max_align_t));
      return (belay_place){.buffer = BELAY_BUFFER_CONSTANTS, .offset_bytes = offset};
    }
    case BELAY_BUFFER_IS_CELL:
      b->cell_slots[plan->cell_count] = (int32_t)buffer->position;
      return (belay_place){.buffer = BELAY_BUFFER_FIRST_BOUND + b->slot_count + plan->cell_count++};
    default:
      b->temporaries[plan->temporary_count] =
          (belay_lifetime){.size_bytes = buffer->size_bytes, .first_task = task};
      return (belay_place){.buffer = BELAY_BUFFER_WORKSPACE, .temporary = plan->temporary_count++};
  }
}

static void note_slot_use(belay_slot_use *use, belay_extent extent, int32_t task, bool writes) {
  if (use->first_read >= 0 || use->first_write >= 0)
    extent = (belay_extent){belay_min(use->extent.begin, extent.begin),
                            belay_max(use->extent.end, extent.end)};
  use->extent = extent;
  int32_t *first = writes ? &use->first_write : &use->first_read;
  if (*first < 0) *first = task;
  *(writes ? &use->last_write : &use->last_read) = task;
}

static belay_place place_operand(builder *b, const belay_operand *operand, int32_t task,
                                 bool writes) {
  if (operand->buffer == BELAY_BUFFER_NONE) return (belay_place){.buffer = BELAY_BUFFER_NONE};
  const belay_buffer *buffer = belay_graph_buffer_at(b->graph, operand->buffer);
  belay_place *home = &b->homes[operand->buffer];
  if (home->buffer == BELAY_BUFFER_NONE) *home = find_home(b, buffer, task);

  belay_extent extent = belay_view_extent(&operand->view);
  const int64_t span_bytes = extent.end - extent.begin;
  extent = (belay_extent){extent.begin + operand->offset_bytes, extent.end + operand->offset_bytes};
  if (buffer->kind == BELAY_BUFFER_IS_TEMPORARY) {
    belay_lifetime *lifetime = &b->temporaries[home->temporary];
    lifetime->size_bytes = belay_max(lifetime->size_bytes, extent.end);
    lifetime->last_task = task;
  } else if (buffer->kind == BELAY_BUFFER_IS_BOUND && span_bytes > 0) {
    note_slot_use(&b->uses[buffer->position], extent, task, writes);
  }
  b->plan->program.bytes += (double)operand->view.numel * belay_dtype_bits(operand->view.dtype) / 8;

  belay_place place = *home;
  place.offset_bytes += operand->offset_bytes;
  return place;
}

static belay_task_form form_of(const belay_chain *chain, const belay_view *views) {
  belay_task_form form = BELAY_FORM_COPY;
  for (const belay_link *link = chain->links; link < chain->links + chain->link_count; ++link) {
    if (link->formula && link->formula != &belay_formula_where) return BELAY_FORM_ELEMENTWISE;
    if (link->formula)
      form = BELAY_FORM_CHOICE;
    else if (link->dtype != views[0].dtype && form == BELAY_FORM_COPY)
      form = BELAY_FORM_CAST;
  }
  return form;
}

// "mul+add", in the order of evaluation.
static const char *name_chain(belay_plan *plan, const belay_chain *chain, belay_task_form form) {
  if (form == BELAY_FORM_CAST) return "cast";
  if (form == BELAY_FORM_COPY) return "copy";
  char name[256] = "";
  for (int i = chain->link_count - 1; i >= 0; --i) {
    const size_t used = strlen(name);
    if (chain->links[i].formula)
      (void)snprintf(name + used, sizeof name - used, "%s%s", used ? "+" : "",
                     chain->links[i].formula->name);
  }
  return copy_text(plan, name);
}

// Its dimensions have been merged by now, so dense operands show as such in any order.
static bool is_memory_copy(const belay_task *task) {
  const belay_view *from = &task->views[0];
  const belay_view *to = &task->views[1];
  return task->form == BELAY_FORM_COPY &&
         belay_strides_are_dense(from->dims, from->strides, from->rank) &&
         belay_strides_are_dense(to->dims, to->strides, to->rank);
}

static belay_status add_task(builder *b, const belay_graph_node *node, belay_task *tasks) {
  belay_plan *plan = b->plan;
  const int32_t index = plan->program.task_count++;
  const int32_t count = belay_node_operand_count(node);
  belay_view *views = belay_arena_allocate(&plan->arena, (size_t)count, sizeof *views);
  belay_place *places = belay_arena_allocate(&plan->arena, (size_t)count, sizeof *places);
  if (!views || !places) return BELAY_OUT_OF_MEMORY;
  for (int32_t k = 0; k < count; ++k) {
    views[k] = node->operands[k].view;
    places[k] = place_operand(b, &node->operands[k], index, k >= node->input_count);
  }

  belay_task *task = &tasks[index];
  *task = (belay_task){.kernel = node->kernel,
                       .name = node->kernel->name,
                       .input_count = node->input_count,
                       .output_count = node->output_count,
                       .scratch_count = node->scratch_count,
                       .views = views,
                       .places = places};
  // Before the runtime has started, the device is not known.
  const bool is_for_cpu = !belay_runtime.backend || belay_runtime.backend == &belay_cpu_backend;
  plan->program.can_fuse &= is_for_cpu && node->kernel == &belay_kernel_map;
  if (node->kernel == &belay_kernel_map) {
    task->form = form_of(&node->chain, views);
    task->name = name_chain(plan, &node->chain, task->form);
    BELAY_TRY((is_for_cpu ? belay_map_compile : belay_map_describe)(&node->chain, views,
                                                                    &plan->arena, &task->params));
    if (is_memory_copy(task)) task->kernel = &belay_kernel_copy;
  } else {
    for (int32_t k = 0; k < count; ++k)
      if (!belay_layout_keep(&views[k], &plan->arena)) return BELAY_OUT_OF_MEMORY;
    task->params = belay_arena_copy(&plan->arena, node->params, node->params_size_bytes, 1);
  }
  if (!task->name || !task->params) return BELAY_OUT_OF_MEMORY;

  if (node->kernel->flags & BELAY_KERNEL_RUNS_ONCE) plan->runs_once = true;
  if (node->kernel->kind == BELAY_TASK_COLLECTIVE) plan->program.can_pause = true;
  if (node->kernel->flops) {
    const belay_call call = belay_task_call(task, views);
    plan->program.flops += node->kernel->flops(&call);
  }
  return BELAY_OK;
}

// Adds `sign` times each temporary's offset to the places that lie in it.
static void shift_temporaries(const belay_plan *plan, int64_t sign) {
  for (int32_t t = 0; t < plan->program.task_count; ++t) {
    const belay_task *task = &plan->program.tasks[t];
    belay_place *places = (belay_place *)task->places;
    for (int32_t k = 0; k < belay_task_operand_count(task); ++k)
      if (places[k].buffer == BELAY_BUFFER_WORKSPACE)
        places[k].offset_bytes += sign * plan->temporaries[places[k].temporary].offset_bytes;
  }
}

static belay_status settle_buffers(builder *b) {
  belay_plan *plan = b->plan;
  plan->program.buffer_count = BELAY_BUFFER_FIRST_BOUND + b->slot_count + plan->cell_count;
  const char **names =
      belay_arena_allocate(&plan->arena, (size_t)plan->program.buffer_count, sizeof *names);
  plan->constants = belay_arena_allocate(&plan->arena, (size_t)b->constants_size_bytes, 1);
  if (!names || !plan->constants) return BELAY_OUT_OF_MEMORY;
  for (int32_t i = 0; i < plan->program.buffer_count; ++i) names[i] = "an unused argument";
  names[BELAY_BUFFER_WORKSPACE] = "workspace";
  names[BELAY_BUFFER_VALUES] = "a host value";
  names[BELAY_BUFFER_CONSTANTS] = "a constant";
  plan->program.buffer_names = names;

  for (int32_t i = 0; i < belay_graph_buffer_count(b->graph); ++i) {
    belay_buffer *buffer = belay_graph_buffer_at(b->graph, i);
    const belay_place home = b->homes[i];
    if (home.buffer == BELAY_BUFFER_WORKSPACE) {
      buffer->is_placed = true;
      buffer->position = home.temporary;
      buffer->storage->workspace_offset_bytes =
          (uint64_t)plan->temporaries[home.temporary].offset_bytes;
    } else if (home.buffer == BELAY_BUFFER_CONSTANTS) {
      memcpy((char *)plan->constants + home.offset_bytes, buffer->storage->address,
             (size_t)buffer->storage->size_bytes);
    } else if (home.buffer >= BELAY_BUFFER_FIRST_BOUND) {
      names[home.buffer] = copy_text(plan, buffer->name);
      if (!names[home.buffer]) return BELAY_OUT_OF_MEMORY;
    }
  }
  return BELAY_OK;
}

static belay_status list_uses(builder *b) {
  belay_plan *plan = b->plan;
  belay_slot_use *uses = belay_arena_allocate(&plan->arena, (size_t)b->slot_count, sizeof *uses);
  if (!uses) return BELAY_OUT_OF_MEMORY;
  for (int32_t i = 0; i < b->slot_count; ++i)
    if (b->uses[i].first_write >= 0) uses[plan->use_count++] = b->uses[i];
  plan->written_count = plan->use_count;
  for (int32_t i = 0; i < b->slot_count; ++i)
    if (b->uses[i].first_write < 0 && b->uses[i].first_read >= 0)
      uses[plan->use_count++] = b->uses[i];
  plan->uses = uses;
  return BELAY_OK;
}

// The plan outlives the graph's arena, so it needs the list in its own.
static belay_status take_cleanups(belay_graph *graph, belay_plan *plan) {
  for (; graph->plan_cleanups; graph->plan_cleanups = graph->plan_cleanups->next) {
    belay_cleanup *taken = belay_arena_copy(&plan->arena, graph->plan_cleanups, 1, sizeof *taken);
    if (!taken) return BELAY_OUT_OF_MEMORY;
    taken->next = plan->cleanups;
    plan->cleanups = taken;
  }
  return BELAY_OK;
}

static belay_status build(builder *b, const char *name) {
  belay_graph *graph = b->graph;
  belay_plan *plan = b->plan;
  const size_t buffer_count = (size_t)belay_graph_buffer_count(graph);
  size_t task_count = 0;
  plan->recorded_node_count = belay_graph_node_count(graph);
  for (int32_t i = 0; i < plan->recorded_node_count; ++i)
    task_count += belay_graph_node_at(graph, i)->kernel != NULL;

  belay_task *tasks = belay_arena_allocate(&plan->arena, task_count, sizeof *tasks);
  plan->program.name = copy_text(plan, name);
  b->homes = belay_arena_allocate(&graph->arena, buffer_count, sizeof *b->homes);
  b->temporaries = belay_arena_allocate(&graph->arena, buffer_count, sizeof *b->temporaries);
  b->cell_slots = belay_arena_allocate(&graph->arena, buffer_count, sizeof *b->cell_slots);
  b->uses = belay_arena_allocate(&graph->arena, (size_t)b->slot_count, sizeof *b->uses);
  if (!tasks || !plan->program.name || !b->homes || !b->temporaries || !b->cell_slots || !b->uses)
    return BELAY_OUT_OF_MEMORY;
  for (size_t i = 0; i < buffer_count; ++i) b->homes[i].buffer = BELAY_BUFFER_NONE;
  for (int32_t i = 0; i < b->slot_count; ++i)
    b->uses[i] = (belay_slot_use){{0, 0}, i, -1, -1, -1, -1};

  plan->program.tasks = tasks;
  plan->program.can_fuse = true;
  for (int32_t i = 0; i < plan->recorded_node_count; ++i)
    if (belay_graph_node_at(graph, i)->kernel)
      BELAY_TRY(add_task(b, belay_graph_node_at(graph, i), tasks));

  BELAY_TRY(belay_workspace_place(b->temporaries, plan->temporary_count,
                                  &plan->program.workspace_size_bytes));
  plan->temporaries = belay_arena_copy(&plan->arena, b->temporaries, (size_t)plan->temporary_count,
                                       sizeof *b->temporaries);
  plan->cell_slots =
      belay_arena_copy(&plan->arena, b->cell_slots, (size_t)plan->cell_count, sizeof(int32_t));
  if (!plan->temporaries || !plan->cell_slots) return BELAY_OUT_OF_MEMORY;
  shift_temporaries(plan, 1);
  BELAY_TRY(settle_buffers(b));
  BELAY_TRY(list_uses(b));
  return take_cleanups(graph, plan);
}

static belay_status hand_over(belay_plan *plan, belay_status status, belay_plan **out_plan) {
  if (status == BELAY_OK)
    *out_plan = plan;
  else
    belay_plan_release(plan);
  return status;
}

belay_status belay_plan_create(belay_graph *graph, const char *name, int32_t slot_count,
                               belay_plan **out_plan) {
  builder b = {.graph = graph, .slot_count = slot_count};
  BELAY_TRY(allocate_plan(&b.plan));
  return hand_over(b.plan, build(&b, name), out_plan);
}

static belay_status check_offsets(const belay_plan *plan, const uint64_t *offsets) {
  for (int32_t i = 0; i < plan->temporary_count; ++i)
    if (offsets[i] % alignof(max_align_t) != 0 || offsets[i] > BELAY_MAX_ELEMENTS)
      return belay_fail(BELAY_INVALID_ARGUMENT,
                        "workspaceOffsets[%d] is %" PRIu64
                        ", but must be a multiple of %zu, and at most 2^56",
                        i, offsets[i], alignof(max_align_t));
  for (int32_t i = 0; i < plan->temporary_count; ++i) {
    const belay_lifetime *a = &plan->temporaries[i];
    for (int32_t j = i + 1;
         j < plan->temporary_count && plan->temporaries[j].first_task <= a->last_task; ++j)
      if (offsets[i] < offsets[j] + (uint64_t)plan->temporaries[j].size_bytes &&
          offsets[j] < offsets[i] + (uint64_t)a->size_bytes)
        return belay_fail(BELAY_INVALID_ARGUMENT,
                          "workspaceOffsets[%d] is %" PRIu64 " and [%d] is %" PRIu64
                          ", but those temporaries are alive together and would overlap",
                          i, offsets[i], j, offsets[j]);
  }
  return BELAY_OK;
}

static belay_status relocate(belay_plan *plan, const uint64_t *offsets) {
  belay_program *program = &plan->program;
  belay_task *tasks =
      belay_arena_copy(&plan->arena, program->tasks, (size_t)program->task_count, sizeof *tasks);
  belay_lifetime *temporaries = belay_arena_copy(
      &plan->arena, plan->temporaries, (size_t)plan->temporary_count, sizeof *temporaries);
  if (!tasks || !temporaries) return BELAY_OUT_OF_MEMORY;
  for (belay_task *task = tasks; task < tasks + program->task_count; ++task) {
    task->places = belay_arena_copy(&plan->arena, task->places,
                                    (size_t)belay_task_operand_count(task), sizeof(belay_place));
    if (!task->places) return BELAY_OUT_OF_MEMORY;
  }
  program->tasks = tasks;
  plan->temporaries = temporaries;
  shift_temporaries(plan, -1);
  program->workspace_size_bytes = 0;
  for (int32_t i = 0; i < plan->temporary_count; ++i) {
    temporaries[i].offset_bytes = (int64_t)offsets[i];
    const int64_t end = temporaries[i].offset_bytes + temporaries[i].size_bytes;
    program->workspace_size_bytes =
        belay_max(program->workspace_size_bytes, belay_round_up(end, BELAY_WORKSPACE_ALIGNMENT));
  }
  shift_temporaries(plan, 1);
  return BELAY_OK;
}

belay_status belay_plan_relocate(belay_plan *plan, const uint64_t *offsets, belay_plan **out_plan) {
  BELAY_TRY(check_offsets(plan, offsets));
  belay_plan *moved = NULL;
  BELAY_TRY(allocate_plan(&moved));
  // These two stretches are immutable, and can be shared.
  const size_t first = offsetof(belay_program, name);
  const size_t second = offsetof(belay_plan, constants);
  memcpy((char *)moved + first, (const char *)plan + first,
         offsetof(belay_program, lowered) - first);
  memcpy((char *)moved + second, (const char *)plan + second,
         offsetof(belay_plan, cleanups) - second);
  moved->parent = plan;
  if (moved->program.checker_digest) belay_ref_retain(moved->program.checker_digest);
  belay_ref_retain(&plan->program.ref);
  return hand_over(moved, relocate(moved, offsets), out_plan);
}
