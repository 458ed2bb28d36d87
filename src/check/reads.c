#include "check/reads.h"

#include <string.h>

#include "check/contents.h"
#include "check/report.h"

// Programs round the sizes of their copies up to this.
enum { PADDING_BYTES = 32 };

// A name by which to suppress a gap that comes after a tensor's first row, as padding does.
static const char *subject_of(const belay_access *access, size_t first) {
  const belay_view *view = access->tensor ? &access->tensor->view : NULL;
  if (!view || view->rank < 2 || view->strides[0] <= 0) return NULL;
  return (int64_t)first >= view->strides[0] * belay_dtype_size(view->dtype) ? "later-rows" : NULL;
}

static void report_gap(const belay_work *work, const belay_access *access, const belay_gap *gap) {
  const size_t first = gap->range.begin - access->range.begin;
  const size_t last = gap->range.end - access->range.begin - 1;
  if (gap->is_workspace)
    belay_report(&(belay_finding){BELAY_RULE_WORKSPACE,
                                  belay_party_of(NULL, work, access),
                                  {{.role = "taken as a workspace by", .site = gap->site}},
                                  .fix = "Give an operator a workspace that holds nothing of "
                                         "value: on an NPU it may write all of it.",
                                  .subject = subject_of(access, first)},
                 "%s reads %s, but its bytes %zu to %zu were lost to the workspace of %s",
                 work->site.call, access->name, first, last, gap->site.call);
  else
    belay_report(
        &(belay_finding){
            BELAY_RULE_UNINITIALIZED,
            belay_party_of(NULL, work, access),
            {{.role = "allocated by", .site = gap->site}},
            .fix = "Fill it first, with a copy, a memset or an operator; new memory is not zeroed.",
            .subject = subject_of(access, first)},
        "%s reads %s, but nothing has written its bytes %zu to %zu", work->site.call, access->name,
        first, last);
}

static void check_download(const belay_work *work, const belay_access *source) {
  belay_access whole = *source;
  whole.flags |= BELAY_ACCESS_USES_ALL;
  belay_gap gap;
  if (!belay_contents_find_gap(&whole, &gap)) return;
  const bool is_padding = !gap.is_workspace && gap.range.begin > source->range.begin &&
                          source->range.end - gap.range.begin < PADDING_BYTES;
  if (!is_padding) report_gap(work, source, &gap);
}

static void check_copy(const belay_work *work) {
  const belay_access *to = &work->accesses[0];
  const belay_access *from = &work->accesses[1];
  belay_contents_touch(from, work->site);
  if (to->flags & BELAY_ACCESS_ON_HOST)
    check_download(work, from);
  else
    belay_contents_carry(from, to);
}

// An operator that writes part of a strided output first copies the rest of it.
static bool is_also_written(const belay_work *work, const belay_access *access) {
  const belay_access *other = belay_work_conflict(work, access);
  return other && !(other->flags & BELAY_ACCESS_WORKSPACE);
}

static bool has_zero_factor(const belay_launch *launch) {
  static const char zero[16];
  const belay_program *program = launch->program;
  for (const belay_task *task = program->tasks; task < program->tasks + program->task_count;
       ++task) {
    for (int32_t k = 0; task->kernel->addends && k < task->input_count; ++k) {
      const int32_t buffer = task->places[k].buffer;
      const belay_view value = belay_task_view(task, k, launch->buffers);
      if ((buffer == BELAY_BUFFER_VALUES || buffer == BELAY_BUFFER_CONSTANTS) && value.numel == 1 &&
          memcmp(value.data, zero, (size_t)belay_dtype_size(value.dtype)) == 0)
        return true;
    }
  }
  return false;
}

// Nothing can be said of what it reads, and all that it may write counts as written.
static void pass_over(const belay_work *work) {
  for (int32_t i = 0; i < work->access_count; ++i) {
    belay_access access = work->accesses[i];
    access.flags &= ~(uint32_t)BELAY_ACCESS_WORKSPACE;
    belay_contents_touch(&access, work->site);
  }
}

void belay_reads_check(const belay_command *command, const belay_work *work) {
  if (work->is_unsure) {
    pass_over(work);
    return;
  }
  if (command->kind == BELAY_COMMAND_COPY) {
    check_copy(work);
    return;
  }
  for (const belay_access *access = work->accesses; access < work->accesses + work->access_count;
       ++access) {
    belay_gap gap;
    if ((access->flags & BELAY_ACCESS_USES) && belay_contents_find_gap(access, &gap) &&
        ((access->flags & BELAY_ACCESS_USES_ALL) || !is_also_written(work, access)) &&
        !((access->flags & BELAY_ACCESS_ADDEND) && has_zero_factor(command->launch)))
      report_gap(work, access, &gap);
    if (access->flags & BELAY_ACCESS_CARRIES)
      belay_contents_carry(access - 1, access);
    else
      belay_contents_touch(access, work->site);
  }
}
