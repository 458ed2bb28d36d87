// BELAY_TRACE: turns activities into the events of a timeline.
#include <stdio.h>
#include <string.h>

#include "base/fork.h"
#include "base/settings.h"
#include "base/spinlock.h"
#include "executor/observed.h"
#include "runtime/stream.h"
#include "trace/journal.h"
#include "trace/names.h"
#include "trace/observers.h"

// A stream is shown as a thread, with an id above all that Linux gives out.
enum { FIRST_STREAM_TRACK = 5000000, NAMED_STREAMS = 256 };

// The tag of a span of phase one. That of phase two is the serial number of its launch.
enum { PLANNED = 1 };

static const char phase_two_mark[] = "";

static struct {
  atomic_int named_streams[NAMED_STREAMS];  // ids plus 1; forgetting one only repeats its name
  atomic_bool has_rank;
  atomic_int_least64_t next_flush_ns;
  belay_spinlock memory_lock;
  uint64_t memory_bytes[BELAY_MAX_DEVICES + 1];  // the last is pinned memory
} timeline;

static inline belay_event slice_of(const belay_open_span *span, const char *name,
                                   belay_status status) {
  return (belay_event){.phase = 'X',
                       .name = name,
                       .time_ns = span->begin_ns,
                       .duration_ns = belay_now_ns() - span->begin_ns,
                       .number_key = status == BELAY_OK ? NULL : "error",
                       .number = (uint64_t)status};
}

static belay_event instant(const char *name) {
  return (belay_event){.phase = 'i', .name = name, .time_ns = belay_now_ns()};
}

// A process that crashes or calls _exit loses what is in its journals, so they are written whenever
// it has waited for the device: a burst of a hundred times, and then at most once in 50 ms.
static void flush_after_wait(void) {
  const int64_t interval_ns = BELAY_NS_PER_SECOND / 20;
  const int64_t now_ns = belay_now_ns();
  const int64_t due_ns = timeline.next_flush_ns;
  if (now_ns < due_ns) return;
  timeline.next_flush_ns = belay_max(due_ns, now_ns - 100 * interval_ns) + interval_ns;
  belay_journals_flush(false);
}

// ---- The host

// A hit in the cache is left out: it takes less time than recording it would.
static void end_phase_one(belay_journal *journal, const belay_open_span *span,
                          belay_status status) {
  if (span->tag != PLANNED && status == BELAY_OK) return;
  static const char suffix[] = "GetWorkspaceSize";
  belay_text name;
  const size_t length = strnlen(span->name, sizeof name.text - sizeof suffix);
  memcpy(mempcpy(name.text, span->name, length), suffix, sizeof suffix);
  const belay_event event = slice_of(span, name.text, status);
  belay_journal_add(journal, &event);
}

static void name_stream(belay_journal *journal, aclrtStream handle) {
  belay_stream *stream = NULL;
  if (belay_stream_find(handle, &stream) != BELAY_OK) return;
  atomic_int *named = &timeline.named_streams[stream->id % NAMED_STREAMS];
  if (BELAY_LIKELY(*named == stream->id + 1)) return;
  *named = stream->id + 1;
  belay_text name;
  (void)snprintf(name.text, sizeof name.text, "device %d, stream %d", stream->device_id,
                 stream->id);
  belay_journal_add(journal, &(belay_event){.phase = 'M',
                                            .name = "thread_name",
                                            .track = FIRST_STREAM_TRACK + stream->id,
                                            .text_key = "name",
                                            .text = name.text});
}

// The arrow starts at phase two. Other calls, and a graph's replay, get a slice of no length.
static void submit(belay_journal *journal, const belay_command *command) {
  name_stream(journal, command->stream);
  belay_open_span *call = belay_spans_top(belay_journal_spans(journal));
  if (call && call->name == phase_two_mark && command->kind == BELAY_COMMAND_LAUNCH) {
    call->tag = command->serial;
    return;
  }
  belay_event event = instant(belay_name_of_command(command));
  event.phase = 'X';
  event.flow = command->serial;
  event.starts_flow = true;
  belay_journal_add(journal, &event);
}

static void count_memory(belay_journal *journal, const belay_memory *memory, bool is_allocated) {
  const bool is_pinned = memory->kind == BELAY_MEMORY_PINNED;
  if (!is_pinned && memory->kind != BELAY_MEMORY_DEVICE) return;
  belay_event call = instant(is_allocated ? "allocate" : "free");
  call.number_key = is_pinned ? "pinned bytes" : "bytes";
  call.number = memory->size_bytes;
  belay_journal_add(journal, &call);

  belay_text name = {"pinned memory"};
  // The program knows a device by its id, which ASCEND_RT_VISIBLE_DEVICES maps to the ordinal.
  int32_t id = 0;
  while (id < belay_runtime.device_count && belay_runtime.devices[id].ordinal != memory->ordinal)
    ++id;
  if (!is_pinned) (void)snprintf(name.text, sizeof name.text, "device %d memory", id);
  // The lock makes the times rise in the order of the sums.
  belay_spinlock_acquire(&timeline.memory_lock);
  uint64_t *total = &timeline.memory_bytes[is_pinned ? BELAY_MAX_DEVICES : memory->ordinal];
  *total += is_allocated ? memory->size_bytes : -memory->size_bytes;
  const belay_event counter = {.phase = 'C',
                               .name = name.text,
                               .time_ns = belay_now_ns(),
                               .number_key = "bytes",
                               .number = *total};
  belay_spinlock_release(&timeline.memory_lock);
  belay_journal_add(journal, &counter);
}

// ---- The device

static int32_t track_of(const belay_command *command) {
  return command->stream ? FIRST_STREAM_TRACK + command->stream_id : BELAY_OWN_TRACK;
}

// A command that can pause may end on another thread, so its two ends are separate events.
static void mark_command(belay_journal *journal, const belay_command *command, char phase) {
  belay_event event = instant(belay_name_of_command(command));
  event.phase = phase;
  event.track = track_of(command);
  event.flow = phase == 'E' ? 0 : command->serial;
  event.text_key = phase == 'X' ? "skipped" : NULL;
  event.text = "the stream has stopped, or a condition is false";
  belay_journal_add(journal, &event);
}

static const char *task_key(const belay_activity *activity) {
  return activity->is_staged ? "staged task" : "task";
}

static void end_command(belay_journal *journal, const belay_open_span *span,
                        const belay_activity *activity) {
  const belay_command *command = activity->command;
  belay_event event = slice_of(span, belay_name_of_command(command), activity->status);
  event.track = track_of(command);
  event.flow = command->stream ? command->serial : 0;
  if (command->kind != BELAY_COMMAND_LAUNCH && !event.number_key) {
    event.number_key = "bytes";
    event.number = command->kind == BELAY_COMMAND_FILL ? command->fill.size_bytes
                                                       : belay_copy_bytes(&command->copy);
  } else if (command->kind == BELAY_COMMAND_LAUNCH && command->launch->program->task_count == 1) {
    event.text_key = task_key(activity);
    event.text = command->launch->program->tasks[0].name;
  }
  belay_journal_add(journal, &event);
  if (!command->stream) flush_after_wait();
}

// ---- Activities

static void end_span(belay_journal *journal, const belay_activity *activity) {
  const belay_open_span *span = belay_spans_end(belay_journal_spans(journal));
  if (!span) return;
  if (activity->kind == BELAY_ACTIVITY_PHASE_ONE_END) {
    end_phase_one(journal, span, activity->status);
  } else if (activity->kind == BELAY_ACTIVITY_COMMAND_END) {
    end_command(journal, span, activity);
  } else {
    const char *name = activity->executor
                           ? belay_executor_facts_of(activity->executor).plan->program.name
                           : span->name;
    belay_event event = slice_of(span, name, activity->status);
    event.starts_flow = true;
    event.flow = activity->executor && activity->status == BELAY_OK ? span->tag : 0;
    event.track = activity->task ? track_of(activity->command) : BELAY_OWN_TRACK;
    event.text_key = activity->is_staged ? task_key(activity) : NULL;
    event.text = name;
    belay_journal_add(journal, &event);
  }
  if (activity->kind == BELAY_ACTIVITY_WAIT_END) flush_after_wait();
}

static void note_plan(belay_open_span *call, bool is_new) {
  if (call && call->name != phase_two_mark && is_new) call->tag = PLANNED;
}

static void note_call(belay_journal *journal, const char *name, const char *error) {
  belay_event event = instant(name);
  event.text_key = error ? "error" : NULL;
  event.text = error;
  belay_journal_add(journal, &event);
}

// A process that has several ranks keeps the name of the first.
static void name_process(belay_journal *journal, const char *name) {
  if (atomic_exchange(&timeline.has_rank, true)) return;
  belay_journal_add(
      journal,
      &(belay_event){.phase = 'M', .name = "process_name", .text_key = "name", .text = name});
}

static belay_status observe(const belay_activity *activity) {
  const belay_command *command = activity->command;
  // The slice of an operator with one task names it.
  if (activity->task && command->launch->program->task_count == 1) return BELAY_OK;
  belay_journal *journal = belay_journal_current();
  if (!journal) return BELAY_OK;
  belay_open_spans *spans = belay_journal_spans(journal);
  switch (activity->kind) {
    case BELAY_ACTIVITY_PHASE_ONE_BEGIN: belay_spans_begin(spans, activity->op->name); break;
    case BELAY_ACTIVITY_PHASE_TWO_BEGIN: belay_spans_begin(spans, phase_two_mark); break;
    case BELAY_ACTIVITY_WAIT_BEGIN: belay_spans_begin(spans, activity->name); break;
    case BELAY_ACTIVITY_TASK_BEGIN: belay_spans_begin(spans, activity->task->name); break;
    case BELAY_ACTIVITY_COMMAND_BEGIN:
      belay_command_can_pause(command) ? mark_command(journal, command, 'B')
                                       : belay_spans_begin(spans, NULL);
      break;
    case BELAY_ACTIVITY_COMMAND_END:
      belay_command_can_pause(command) ? mark_command(journal, command, 'E')
                                       : end_span(journal, activity);
      break;
    case BELAY_ACTIVITY_COMMAND_SKIP: mark_command(journal, command, 'X'); break;
    case BELAY_ACTIVITY_PLAN: note_plan(belay_spans_top(spans), activity->is_new); break;
    case BELAY_ACTIVITY_SUBMIT: submit(journal, command); break;
    case BELAY_ACTIVITY_RECORD: note_call(journal, "aclrtRecordEvent", NULL); break;
    case BELAY_ACTIVITY_FAILURE: note_call(journal, activity->name, belay_message()); break;
    case BELAY_ACTIVITY_RANK: name_process(journal, activity->name); break;
    case BELAY_ACTIVITY_ALLOCATE: count_memory(journal, activity->memory, true); break;
    case BELAY_ACTIVITY_FREE: count_memory(journal, activity->memory, false); break;
    default: end_span(journal, activity);
  }
  return BELAY_OK;
}

// ---- Start and end

static belay_status read_settings(char out_path[PATH_MAX], bool *out_appends) {
  BELAY_TRY(belay_setting_flag("BELAY_TRACE_APPEND", false, out_appends));
  return belay_setting_path("BELAY_TRACE", BELAY_PATH_REGULAR_FILE, out_path);
}

static belay_status check_settings(void) {
  char path[PATH_MAX];
  bool appends = false;
  return read_settings(path, &appends);
}

static void continue_in_child(void) {
  for (int i = 0; i < NAMED_STREAMS; ++i) timeline.named_streams[i] = 0;
  timeline.next_flush_ns = 0;
  timeline.has_rank = false;
  belay_spinlock_release(&timeline.memory_lock);
}

BELAY_AT_FORK(BELAY_RANK_RECORDER, NULL, NULL, continue_in_child)

static uint64_t start(void) {
  static const belay_activity_kind wanted[] = {
      BELAY_ACTIVITY_SUBMIT,        BELAY_ACTIVITY_RECORD,        BELAY_ACTIVITY_ALLOCATE,
      BELAY_ACTIVITY_FREE,          BELAY_ACTIVITY_WAIT_BEGIN,    BELAY_ACTIVITY_WAIT_END,
      BELAY_ACTIVITY_COMMAND_BEGIN, BELAY_ACTIVITY_COMMAND_END,   BELAY_ACTIVITY_COMMAND_SKIP,
      BELAY_ACTIVITY_TASK_BEGIN,    BELAY_ACTIVITY_TASK_END,      BELAY_ACTIVITY_PHASE_ONE_BEGIN,
      BELAY_ACTIVITY_PLAN,          BELAY_ACTIVITY_PHASE_ONE_END, BELAY_ACTIVITY_PHASE_TWO_BEGIN,
      BELAY_ACTIVITY_PHASE_TWO_END, BELAY_ACTIVITY_FAILURE,       BELAY_ACTIVITY_RANK};
  char path[PATH_MAX];
  bool appends = false;
  if (read_settings(path, &appends) != BELAY_OK || !*path || !belay_journals_start(path, appends))
    return 0;
  uint64_t activities = 0;
  for (size_t i = 0; i < BELAY_COUNT_OF(wanted); ++i) activities |= BELAY_ACTIVITY_BIT(wanted[i]);
  return activities;
}

static void finish(void) { belay_journals_flush(true); }

const belay_observer belay_timeline_observer = {check_settings, start, observe, finish};
