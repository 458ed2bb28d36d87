#include "check/operands.h"

#include <inttypes.h>
#include <stdlib.h>

#include "check/report.h"
#include "executor/observed.h"

// An operand is compared with this many of those that it interleaves with.
enum { MAX_NEIGHBOURS = 64 };

static belay_bytes operands;  // of belay_access; only keeps its memory between calls

static bool is_dense(const belay_view *view) {
  return belay_strides_are_dense(view->dims, view->strides, view->rank);
}

// Dense views of the same bytes may have different shapes, and still agree element for element.
static bool is_in_place(const belay_access *a, const belay_access *b) {
  return belay_views_coincide(&a->view, &b->view) ||
         (a->range.begin == b->range.begin && a->range.end == b->range.end &&
          a->view.numel == b->view.numel && is_dense(&a->view) && is_dense(&b->view));
}

// `out` is the very same view as `in`.
static void check_in_place(const belay_finding *finding, const belay_access *out,
                           const belay_access *in) {
  const char *call = finding->self.site.call;
  if (in->view.numel == 1) return;
  if (in->tensor->is_mixed || in->tensor->rearranged_into == out->buffer)
    belay_report(finding, "%s writes %s over %s, but does not work element for element", call,
                 out->name, in->name);
  else if (in->tensor->must_be_dense && !is_dense(&in->view))
    belay_report(finding, "%s writes %s over %s, which on an NPU works only for a dense view", call,
                 out->name, in->name);
}

static void check_pair(belay_site site, const belay_access *a, const belay_access *b) {
  if (!belay_access_writes(a) || (b->flags & BELAY_ACCESS_WORKSPACE)) {
    const belay_access *first = b;
    b = a;
    a = first;
  }
  if (!belay_access_writes(a) || !belay_accesses_meet(a, b)) return;
  belay_finding finding = {BELAY_RULE_OVERLAP, {NULL, site, a}, .second_access = b};
  if (a->flags & BELAY_ACCESS_WORKSPACE) {
    finding.rule = BELAY_RULE_WORKSPACE;
    finding.fix =
        "Take the workspace while every operand is still allocated, so that a pool cannot hand out "
        "the same bytes.";
    belay_report(&finding, "%s has a workspace that overlaps %s", site.call, b->name);
  } else if (belay_access_writes(b)) {
    finding.fix = "Give each output memory of its own.";
    belay_report(&finding, "%s writes both %s and %s, which overlap", site.call, a->name, b->name);
  } else if (!is_in_place(a, b)) {
    finding.fix = "Write to other memory, or make the output the very same view as the input.";
    belay_report(&finding, "%s writes %s over %s, other than element for element", site.call,
                 a->name, b->name);
  } else {
    finding.fix =
        "Write to other memory: an NPU's cores overwrite elements that others have yet to read.";
    check_in_place(&finding, a, b);
  }
}

static int compare_starts(const void *left, const void *right) {
  const belay_access *a = left;
  const belay_access *b = right;
  if (a->range.begin != b->range.begin) return a->range.begin < b->range.begin ? -1 : 1;
  return a->buffer - b->buffer;
}

static void add_operand(belay_access access, int32_t buffer) {
  access.buffer = buffer;
  belay_access *added = belay_bytes_extend(&operands, sizeof *added);
  if (added) *added = access;
}

static void check_workspace_size(const belay_memory *workspace, uint64_t asked_bytes,
                                 belay_site site) {
  const belay_finding finding = {BELAY_RULE_WORKSPACE,
                                 {.site = site},
                                 .fix =
                                     "Allocate the size that phase one gives and pass it on as a "
                                     "uint64_t; on an NPU any operator may ask for some."};
  if (!workspace->address)
    belay_report(&finding, "%s has a null workspace, but phase one asked for %" PRIu64 " bytes",
                 site.call, asked_bytes);
  else if (workspace->size_bytes < asked_bytes)
    belay_report(&finding,
                 "%s has a workspaceSize of %zu, but phase one asked for %" PRIu64 " bytes",
                 site.call, workspace->size_bytes, asked_bytes);
}

void belay_operands_check(const struct belay_executor_state *executor,
                          const belay_memory *workspace, belay_site site) {
  const belay_executor_facts facts = belay_executor_facts_of(executor);
  const belay_program *program = &facts.plan->program;
  // A raw launch of a kernel has no phase one that could ask for a workspace.
  if (program->task_count == 1 && (program->tasks->kernel->flags & BELAY_KERNEL_MAY_TOUCH)) return;
  const uint64_t asked_bytes = facts.asked_bytes;
  if (asked_bytes > 0) check_workspace_size(workspace, asked_bytes, site);
  const belay_digest *digest = (const belay_digest *)program->checker_digest;
  if (!digest) return;

  operands.size = 0;
  int64_t layout[4];
  if (asked_bytes > 0 && workspace->address && workspace->size_bytes >= asked_bytes)
    add_operand(belay_access_to_range(belay_range_at(workspace->address, asked_bytes), "workspace",
                                      BELAY_ACCESS_WRITES | BELAY_ACCESS_WORKSPACE, layout),
                BELAY_BUFFER_WORKSPACE);
  for (int32_t buffer = BELAY_BUFFER_FIRST_BOUND; buffer < digest->tensor_end; ++buffer) {
    const belay_tensor_facts *tensor = &digest->tensors[buffer];
    void *address = belay_executor_tensor(executor, buffer - BELAY_BUFFER_FIRST_BOUND).address;
    if (!tensor->is_used || tensor->view.numel == 0 || !address) continue;
    const belay_access access = belay_access_to_tensor(tensor, address);
    add_operand(access, buffer);
    if (tensor->overlaps_itself)
      belay_report(&(belay_finding){BELAY_RULE_OVERLAP,
                                    {NULL, site, &access},
                                    .fix = "Give each element of an output an address of its own; "
                                           "only inputs may be broadcast."},
                   "%s writes %s, several of whose elements have one address", site.call,
                   access.name);
  }

  // In the order of their addresses, long lists cost little more than their length.
  belay_access *sorted = operands.data;
  const size_t count = operands.size / sizeof *sorted;
  if (count > 1) qsort(sorted, count, sizeof *sorted, compare_starts);
  size_t next_write = 0;
  for (size_t i = 0; i < count; ++i) {
    while (next_write < count && (next_write <= i || !belay_access_writes(&sorted[next_write])))
      ++next_write;
    const size_t first = belay_access_writes(&sorted[i]) ? i + 1 : next_write;
    for (size_t k = first;
         k < count && k < first + MAX_NEIGHBOURS && sorted[k].range.begin < sorted[i].range.end;
         ++k)
      check_pair(site, &sorted[i], &sorted[k]);
  }
}
