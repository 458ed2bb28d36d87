// Callers may pass an output that overlaps an input, and the plan was made without knowing. Where
// a task would read bytes that it or an earlier one has overwritten, that input is spilled: copied
// to the end of the workspace first. The plan itself stays the same.
//
// The exception is a list that is BELAY_PARAM_ORDERED. A member of an input list is meant to see
// what was written to its earlier members, as in PyTorch's foreach operators.
#include <stdlib.h>

#include "base/arith.h"
#include "executor/state.h"

typedef struct span {
  uintptr_t begin;
  uintptr_t end;
  uintptr_t furthest_end;  // among this and the spans before it, once they are sorted
  const belay_slot_use *use;
} span;

static span span_of(const belay_executor_state *state, const belay_slot_use *use) {
  const uintptr_t address = (uintptr_t)*belay_slot_address(state, use->slot);
  if (address == 0) return (span){.use = use};
  return (span){address + (uintptr_t)use->extent.begin, address + (uintptr_t)use->extent.end, 0,
                use};
}

// Whether task `reader` reads bytes of slot `input` that `written` overwrites first.
static bool reads_overwritten(const belay_executor_state *state, const belay_task *reader,
                              int32_t input, const belay_view *written, bool same_task) {
  for (int32_t k = 0; k < reader->input_count; ++k) {
    if (reader->places[k].buffer != BELAY_BUFFER_FIRST_BOUND + input) continue;
    const belay_view read = belay_task_view(reader, k, state->buffers.data);
    if (same_task && belay_may_overwrite(reader->kernel, k) && belay_views_coincide(&read, written))
      continue;
    if (belay_views_overlap(&read, written)) return true;
  }
  return false;
}

// Whether task `writer`, or a later one, reads bytes of `input` that its operand `k` overwrites.
static bool is_read_after(const belay_executor_state *state, const belay_slot_use *input,
                          int32_t writer, int32_t k) {
  const belay_task *tasks = state->plan->program.tasks;
  const belay_view written = belay_task_view(&tasks[writer], k, state->buffers.data);
  for (int32_t r = (int32_t)belay_max(writer, input->first_read); r <= input->last_read; ++r)
    if (reads_overwritten(state, &tasks[r], input->slot, &written, r == writer)) return true;
  return false;
}

static bool is_clobbered(const belay_executor_state *state, const belay_slot_use *input,
                         const belay_slot_use *output) {
  const belay_task *tasks = state->plan->program.tasks;
  for (int32_t w = output->first_write; w <= output->last_write && w <= input->last_read; ++w) {
    for (int32_t k = tasks[w].input_count; k < belay_task_operand_count(&tasks[w]); ++k) {
      if (tasks[w].places[k].buffer != BELAY_BUFFER_FIRST_BOUND + output->slot) continue;
      if (is_read_after(state, input, w, k)) return true;
    }
  }
  return false;
}

// The same for any output, but only among the tasks from the input's first reader to its last.
static bool is_clobbered_in_its_turn(const belay_executor_state *state,
                                     const belay_slot_use *input) {
  const belay_task *tasks = state->plan->program.tasks;
  for (int32_t w = input->first_read; w <= input->last_read; ++w)
    for (int32_t k = tasks[w].input_count; k < belay_task_operand_count(&tasks[w]); ++k)
      if (tasks[w].places[k].buffer >= BELAY_BUFFER_FIRST_BOUND &&
          is_read_after(state, input, w, k))
        return true;
  return false;
}

static int compare_spans(const void *left, const void *right) {
  const span *a = left;
  const span *b = right;
  return (a->begin > b->begin) - (a->begin < b->begin);
}

// Sorted by address, so that long lists cost no more than their length.
typedef struct outputs {
  span *spans;
  int32_t count;
  bool are_ordered;
} outputs;

static void sort_outputs(const belay_executor_state *state, outputs *all) {
  all->are_ordered = true;
  for (int32_t i = 0; i < all->count; ++i) {
    const belay_slot_use *use = &state->plan->uses[i];
    all->spans[i] = span_of(state, use);
    if (!(belay_slot_at(state, use->slot)->access & BELAY_PARAM_ORDERED)) all->are_ordered = false;
  }
  if (all->count > 1) qsort(all->spans, (size_t)all->count, sizeof(span), compare_spans);
  uintptr_t furthest = 0;
  for (span *each = all->spans; each < all->spans + all->count; ++each)
    each->furthest_end = furthest = each->end > furthest ? each->end : furthest;
}

// How many of the outputs begin before `address`.
static int32_t count_before(const outputs *all, uintptr_t address) {
  int32_t low = 0;
  for (int32_t high = all->count; low < high;) {
    const int32_t middle = low + (high - low) / 2;
    if (all->spans[middle].begin < address)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

// Whether `input` is clobbered by one of the first `count` outputs that is written before `task`.
static bool is_clobbered_before(const belay_executor_state *state, span input, const outputs *all,
                                int32_t count, int32_t task) {
  for (int32_t i = count - 1; i >= 0 && all->spans[i].furthest_end > input.begin; --i) {
    const span *output = &all->spans[i];
    if (output->end > input.begin && output->use->first_write < task &&
        is_clobbered(state, input.use, output->use))
      return true;
  }
  return false;
}

static belay_status spill(belay_executor_state *state, span input) {
  belay_spill *added = belay_bytes_extend(&state->spills, sizeof *added);
  if (!added) return BELAY_OUT_OF_MEMORY;
  *added = (belay_spill){.use = input.use, .offset_bytes = state->spills_end_bytes};
  const int64_t size =
      belay_round_up((int64_t)(input.end - input.begin), BELAY_WORKSPACE_ALIGNMENT);
  if (belay_checked_add(state->spills_end_bytes, size, &state->spills_end_bytes)) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT, "the shapes need a workspace of over 2^63 bytes");
}

static belay_status protect(belay_executor_state *state, span input, const outputs *all) {
  const int32_t count = count_before(all, input.end);
  if (count == 0 || all->spans[count - 1].furthest_end <= input.begin) return BELAY_OK;
  const int32_t member = belay_slot_at(state, input.use->slot)->member;
  if (!all->are_ordered || member < 0)
    return is_clobbered_before(state, input, all, count, INT32_MAX) ? spill(state, input)
                                                                    : BELAY_OK;

  if (!is_clobbered_in_its_turn(state, input.use)) return BELAY_OK;
  // A spill is made before the first task, so it would miss what that member wrote.
  if (is_clobbered_before(state, input, all, count, input.use->first_read))
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s[%d] overlaps an earlier output, so it must be the very same view as its "
                      "own output, or lie apart from it",
                      belay_slot_name(state, input.use->slot), (int)member);
  return spill(state, input);
}

belay_status belay_state_find_spills(belay_executor_state *state) {
  enum { FEW = 8 };
  const belay_plan *plan = state->plan;
  span few[FEW];
  outputs all = {.spans = few, .count = plan->written_count};
  if (all.count > FEW) all.spans = belay_scratch_push((size_t)all.count * sizeof(span));
  if (!all.spans) return BELAY_OUT_OF_MEMORY;
  sort_outputs(state, &all);
  state->spills.size = 0;
  state->spills_end_bytes = plan->program.workspace_size_bytes;
  belay_status status = BELAY_OK;
  for (int32_t i = plan->written_count; i < plan->use_count && status == BELAY_OK; ++i)
    status = protect(state, span_of(state, &plan->uses[i]), &all);
  if (all.spans != few) belay_scratch_pop(all.spans);
  return status;
}
