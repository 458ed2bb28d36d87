// Each input is followed through the temporaries to the outputs. One that also arrives unmixed is
// being updated, as by a scatter or a renorm, and operators are made to do that in place.
#include "check/in_place.h"

#include <stdlib.h>

#include "base/arith.h"
#include "executor/graph.h"

enum { FOLLOWED_BUFFERS = 64 };

// The buffers that a value comes from, a bit each.
typedef struct sources {
  uint64_t unmixed;
  uint64_t mixed;
  uint64_t if_dense;
} sources;

static void merge(sources *into, sources from) {
  *into = (sources){into->unmixed | from.unmixed, into->mixed | from.mixed,
                    into->if_dense | from.if_dense};
}

static sources sources_of(const belay_task *task, int32_t input, const sources *temporaries) {
  const belay_place place = task->places[input];
  sources found = {0};
  if (place.buffer == BELAY_BUFFER_WORKSPACE)
    found = temporaries[place.temporary];
  else if (place.buffer >= BELAY_BUFFER_FIRST_BOUND && place.buffer < FOLLOWED_BUFFERS)
    found.unmixed = UINT64_C(1) << place.buffer;
  if (task->kernel->flags & BELAY_KERNEL_IN_PLACE_IF_DENSE) found.if_dense |= found.unmixed;
  return belay_may_overwrite(task->kernel, input) || (task->kernel->addends & BELAY_INPUT(input))
             ? found
             : (sources){.mixed = found.mixed | found.unmixed};
}

// A permutation or a flip is an elementwise task over other views than the caller's.
static void find_rearranged(const belay_task *task, belay_digest *digest) {
  const belay_place out = task->places[task->input_count];
  for (int32_t k = 0; out.buffer >= BELAY_BUFFER_FIRST_BOUND && k < task->input_count; ++k) {
    const belay_place in = task->places[k];
    if (in.buffer < BELAY_BUFFER_FIRST_BOUND || in.buffer >= digest->tensor_end) continue;
    belay_view from = task->views[k];
    belay_view to = task->views[task->input_count];
    from.data = (void *)(uintptr_t)in.offset_bytes;
    to.data = (void *)(uintptr_t)out.offset_bytes;
    belay_tensor_facts *tensor = &digest->tensors[in.buffer];
    if (from.dtype == tensor->view.dtype && !belay_views_coincide(&from, &to))
      tensor->rearranged_into = out.buffer;
  }
}

static int64_t count_temporaries(const belay_program *program) {
  int64_t count = 0;
  for (const belay_task *task = program->tasks; task < program->tasks + program->task_count; ++task)
    for (int32_t k = 0; k < belay_task_operand_count(task); ++k)
      if (task->places[k].buffer == BELAY_BUFFER_WORKSPACE)
        count = belay_max(count, task->places[k].temporary + 1);
  return count;
}

bool belay_in_place_study(const belay_program *program, belay_digest *digest) {
  sources *temporaries = calloc((size_t)count_temporaries(program) + 1, sizeof *temporaries);
  if (!temporaries) return false;
  sources results = {0};
  for (const belay_task *task = program->tasks; task < program->tasks + program->task_count;
       ++task) {
    if (task->form != BELAY_FORM_KERNEL) find_rearranged(task, digest);
    // Each collective has its own rule on working in place.
    if (task->kernel->kind == BELAY_TASK_COLLECTIVE) continue;
    sources read = {0};
    for (int32_t k = 0; k < task->input_count; ++k) merge(&read, sources_of(task, k, temporaries));
    for (int32_t k = task->input_count; k < task->input_count + task->output_count; ++k) {
      const belay_place place = task->places[k];
      merge(place.buffer == BELAY_BUFFER_WORKSPACE ? &temporaries[place.temporary] : &results,
            read);
    }
  }
  free(temporaries);
  for (int32_t i = BELAY_BUFFER_FIRST_BOUND; i < digest->tensor_end && i < FOLLOWED_BUFFERS; ++i) {
    digest->tensors[i].is_mixed = (results.mixed & ~results.unmixed) >> i & 1;
    digest->tensors[i].must_be_dense = results.if_dense >> i & 1;
  }
  return true;
}
