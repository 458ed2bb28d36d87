#include "collective/draft.h"

#include <stdlib.h>
#include <string.h>

#include "collective/errors.h"
#include "collective/task.h"
#include "runtime/submit.h"

typedef struct entry {
  belay_collective call;
  bool is_own;  // a send to the rank itself, or a receive from it
} entry;

#define COUNT_IN(bytes, type) ((int32_t)((bytes).size / sizeof(type)))

belay_status belay_draft_add_call(belay_draft *draft, HcclComm comm, int32_t rank,
                                  belay_terms terms) {
  entry *added = belay_bytes_extend(&draft->calls, sizeof *added);
  if (!added) return BELAY_OUT_OF_MEMORY;
  draft->comm = comm;
  *added = (entry){{.terms = terms,
                    .comm = comm,
                    .first_input = COUNT_IN(draft->inputs, belay_draft_operand),
                    .first_output = COUNT_IN(draft->outputs, belay_draft_operand)},
                   belay_call_is_paired(terms.kind) && terms.root == rank};
  return BELAY_OK;
}

belay_status belay_draft_add_operand(belay_draft *draft, bool is_output,
                                     belay_draft_operand operand) {
  belay_draft_operand *added =
      belay_bytes_extend(is_output ? &draft->outputs : &draft->inputs, sizeof *added);
  if (!added) return BELAY_OUT_OF_MEMORY;
  *added = operand;
  belay_collective *call = &((entry *)draft->calls.data)[COUNT_IN(draft->calls, entry) - 1].call;
  ++*(is_output ? &call->output_count : &call->input_count);
  return BELAY_OK;
}

void belay_draft_rewind(belay_draft *draft, const belay_draft *earlier) {
  draft->calls.size = earlier->calls.size;
  draft->inputs.size = earlier->inputs.size;
  draft->outputs.size = earlier->outputs.size;
}

void belay_draft_deinit(belay_draft *draft) {
  belay_bytes_deinit(&draft->calls);
  belay_bytes_deinit(&draft->inputs);
  belay_bytes_deinit(&draft->outputs);
}

// ---- Messages of a rank to itself. Each send takes over the output of its receive.

static belay_status refuse_unpaired(const belay_collective *call) {
  return belay_fail(BELAY_HCCL(PARA),
                    "%s names the calling rank, so its counterpart, with the same count and type, "
                    "must be in the same batch or group",
                    belay_call_text(&call->terms).text);
}

static belay_status pair_own_messages(entry *entries, int32_t count) {
  for (entry *send = entries; send < entries + count; ++send) {
    if (!send->is_own || send->call.terms.kind != BELAY_SEND) continue;
    entry *receive = entries;
    while (receive < entries + count &&
           !(receive->is_own && receive->call.terms.kind == BELAY_RECEIVE &&
             receive->call.comm == send->call.comm && receive->call.output_count > 0))
      ++receive;
    if (receive == entries + count || receive->call.terms.count != send->call.terms.count ||
        receive->call.terms.type != send->call.terms.type)
      return refuse_unpaired(&send->call);
    send->call.first_output = receive->call.first_output;
    send->call.output_count = 1;
    receive->call.output_count = 0;
  }
  for (const entry *each = entries; each < entries + count; ++each)
    if (each->is_own && each->call.terms.kind == BELAY_RECEIVE && each->call.output_count > 0)
      return refuse_unpaired(&each->call);
  return BELAY_OK;
}

// ---- The program: one task, with a buffer of bytes for each operand, in one allocation

static void destroy_program(belay_ref *ref) {
  const belay_program *program = (belay_program *)ref;
  belay_ref_release(program->checker_digest);
  belay_ref_release(program->lowered);
  free(ref);
}

static void *carve(char **next, size_t count, size_t size_bytes) {
  void *part = *next;
  *next += count * size_bytes;
  return part;
}

static const belay_collectives *list_calls(const belay_draft *draft, char **next) {
  const entry *entries = draft->calls.data;
  belay_collectives *all = carve(next, 1, sizeof *all);
  for (all->count = 0; all->count < COUNT_IN(draft->calls, entry); ++all->count)
    *(belay_collective *)carve(next, 1, sizeof(belay_collective)) = entries[all->count].call;
  return all;
}

static belay_program *build(const belay_draft *draft, const char *name, void ***out_buffers) {
  static const int64_t unit_stride = 1;
  const size_t input_count = (size_t)COUNT_IN(draft->inputs, belay_draft_operand);
  const size_t count = input_count + (size_t)COUNT_IN(draft->outputs, belay_draft_operand);
  const size_t buffer_count = BELAY_BUFFER_FIRST_BOUND + count;
  char *next = malloc(sizeof(belay_program) + sizeof(belay_task) + sizeof(belay_collectives) +
                      draft->calls.size + count * (sizeof(belay_view) + sizeof(belay_place)) +
                      2 * buffer_count * sizeof(void *));
  if (!next) return NULL;
  belay_program *program = carve(&next, 1, sizeof *program);
  belay_task *task = carve(&next, 1, sizeof *task);
  belay_view *views = carve(&next, count, sizeof *views);
  belay_place *places = carve(&next, count, sizeof *places);
  const char **names = (const char **)carve(&next, buffer_count, sizeof *names);
  void **buffers = (void **)carve(&next, buffer_count, sizeof *buffers);
  *task = (belay_task){.kernel = &belay_kernel_collective.kernel,
                       .name = belay_kernel_collective.kernel.name,
                       .params = list_calls(draft, &next),
                       .input_count = (int32_t)input_count,
                       .output_count = (int32_t)(count - input_count),
                       .views = views,
                       .places = places};
  *program = (belay_program){.name = name,
                             .tasks = task,
                             .task_count = 1,
                             .buffer_count = (int32_t)buffer_count,
                             .buffer_names = names,
                             .can_pause = true};
  belay_ref_init(&program->ref, destroy_program);
  for (size_t i = 0; i < BELAY_BUFFER_FIRST_BOUND; ++i) {
    names[i] = "an unused argument";
    buffers[i] = NULL;
  }
  for (size_t i = 0; i < count; ++i) {
    const belay_draft_operand *operand =
        i < input_count ? (const belay_draft_operand *)draft->inputs.data + i
                        : (const belay_draft_operand *)draft->outputs.data + (i - input_count);
    const size_t buffer = BELAY_BUFFER_FIRST_BOUND + i;
    names[buffer] = operand->name;
    buffers[buffer] = operand->span.data;
    places[i] = (belay_place){.buffer = (int32_t)buffer};
    views[i] =
        (belay_view){NULL, &views[i].numel, &unit_stride, operand->span.size_bytes, 1, ACL_UINT8};
    program->bytes += (double)operand->span.size_bytes;
  }
  *out_buffers = buffers;
  return program;
}

belay_status belay_draft_submit(belay_draft *draft, const char *name) {
  if (draft->calls.size == 0) return BELAY_OK;
  BELAY_TRY(pair_own_messages(draft->calls.data, COUNT_IN(draft->calls, entry)));
  void **buffers = NULL;
  belay_program *program = build(draft, name, &buffers);
  if (!program) return belay_hccl_no_memory();
  const belay_status status =
      belay_stream_submit(draft->stream, &(belay_launch){.program = program, .buffers = buffers});
  belay_ref_release(&program->ref);
  return status;
}
