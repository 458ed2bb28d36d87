// Callers may pass an output that overlaps an input, and the plan was made without knowing. Where
// a task would read bytes that it or an earlier one has overwritten, that input is spilled: copied
// to the end of the workspace first. The plan itself stays the same.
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

static bool is_clobbered(const belay_executor_state *state, const belay_slot_use *input,
                         const belay_slot_use *output) {
  const belay_task *tasks = state->plan->program.tasks;
  for (int32_t w = output->first_write; w <= output->last_write && w <= input->last_read; ++w) {
    for (int32_t k = tasks[w].input_count; k < belay_task_operand_count(&tasks[w]); ++k) {
      if (tasks[w].places[k].buffer != BELAY_BUFFER_FIRST_BOUND + output->slot) continue;
      const belay_view written = belay_task_view(&tasks[w], k, state->buffers.data);
      for (int32_t r = (int32_t)belay_max(w, input->first_read); r <= input->last_read; ++r)
        if (reads_overwritten(state, &tasks[r], input->slot, &written, r == w)) return true;
    }
  }
  return false;
}

static int compare_spans(const void *left, const void *right) {
  const span *a = left;
  const span *b = right;
  return (a->begin > b->begin) - (a->begin < b->begin);
}

// `outputs` is sorted by address, so that long lists cost no more than their length.
static bool needs_spill(const belay_executor_state *state, span input, const span *outputs,
                        int32_t count) {
  int32_t low = 0;
  for (int32_t high = count; low < high;) {
    const int32_t middle = low + (high - low) / 2;
    if (outputs[middle].begin < input.end)
      low = middle + 1;
    else
      high = middle;
  }
  for (int32_t i = low - 1; i >= 0 && outputs[i].furthest_end > input.begin; --i)
    if (outputs[i].end > input.begin && is_clobbered(state, input.use, outputs[i].use)) return true;
  return false;
}

static belay_status find_spills(belay_executor_state *state, span *outputs, int64_t *size_bytes) {
  const belay_plan *plan = state->plan;
  for (int32_t i = 0; i < plan->written_count; ++i) outputs[i] = span_of(state, &plan->uses[i]);
  if (plan->written_count > 1)
    qsort(outputs, (size_t)plan->written_count, sizeof *outputs, compare_spans);
  uintptr_t furthest = 0;
  for (int32_t i = 0; i < plan->written_count; ++i)
    outputs[i].furthest_end = furthest = outputs[i].end > furthest ? outputs[i].end : furthest;

  for (int32_t i = plan->written_count; i < plan->use_count; ++i) {
    const span input = span_of(state, &plan->uses[i]);
    if (BELAY_LIKELY(!needs_spill(state, input, outputs, plan->written_count))) continue;
    belay_spill *spill = belay_bytes_extend(&state->spills, sizeof *spill);
    if (!spill) return BELAY_OUT_OF_MEMORY;
    *spill = (belay_spill){.use = input.use, .offset_bytes = *size_bytes};
    const int64_t size = (int64_t)(input.end - input.begin);
    if (!belay_checked_add(*size_bytes, belay_round_up(size, BELAY_WORKSPACE_ALIGNMENT),
                           size_bytes))
      return belay_fail(BELAY_INVALID_ARGUMENT, "the shapes need a workspace of over 2^63 bytes");
  }
  return BELAY_OK;
}

belay_status belay_state_find_spills(belay_executor_state *state) {
  enum { FEW = 8 };
  const int32_t count = state->plan->written_count;
  span few[FEW];
  span *outputs = count <= FEW ? few : belay_scratch_push((size_t)count * sizeof *outputs);
  if (!outputs) return BELAY_OUT_OF_MEMORY;
  state->spills.size = 0;
  state->spills_end_bytes = state->plan->program.workspace_size_bytes;
  const belay_status status = find_spills(state, outputs, &state->spills_end_bytes);
  if (outputs != few) belay_scratch_pop(outputs);
  return status;
}
