// BELAY_PROFILE: adds up each operator's work, and prints a table at exit.
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <unistd.h>
#include <xxhash.h>

#include "base/fork.h"
#include "base/output.h"
#include "base/settings.h"
#include "base/spinlock.h"
#include "base/table.h"
#include "executor/observed.h"
#include "trace/names.h"
#include "trace/observers.h"
#include "trace/spans.h"

enum { TABLE_ROWS = 4096, MAX_ROWS = TABLE_ROWS / 2, MAX_NAME_COLUMNS = 48 };

typedef struct row {
  char *name;  // null in a free row
  uint64_t calls;
  uint64_t staged_calls;
  uint64_t plans;
  uint64_t cache_hits;
  int64_t run_ns;
  int64_t phase_one_ns;
  double bytes;
  double flops;
} row;

static struct {
  belay_spinlock lock;
  row *rows;  // a hash table, and then the row for the names that it has no room for
  int row_count;
  belay_table began;  // the times of launches that can pause, by serial number
} profile;

static _Thread_local belay_open_spans spans;

static void add_to(row *sum, const row *part) {
  sum->calls += part->calls;
  sum->staged_calls += part->staged_calls;
  sum->plans += part->plans;
  sum->cache_hits += part->cache_hits;
  sum->run_ns += part->run_ns;
  sum->phase_one_ns += part->phase_one_ns;
  sum->bytes += part->bytes;
  sum->flops += part->flops;
}

static void add(const char *name, row part) {
  size_t index = belay_hash_bytes(0, name, strlen(name)) % TABLE_ROWS;
  belay_spinlock_acquire(&profile.lock);
  while (profile.rows[index].name && strcmp(profile.rows[index].name, name) != 0)
    index = (index + 1) % TABLE_ROWS;
  row *found = &profile.rows[index];
  if (!found->name && profile.row_count < MAX_ROWS) {
    found->name = strdup(name);
    ++profile.row_count;
  }
  add_to(found->name ? found : &profile.rows[TABLE_ROWS], &part);
  belay_spinlock_release(&profile.lock);
}

// What a command reads and writes, together.
static double traffic_bytes(const belay_command *command) {
  switch (command->kind) {
    case BELAY_COMMAND_LAUNCH: return command->launch->program->bytes;
    case BELAY_COMMAND_COPY: return 2 * (double)belay_copy_bytes(&command->copy);
    case BELAY_COMMAND_FILL: return (double)command->fill.size_bytes;
    default: return 0;
  }
}

// Such a launch may end on another thread. Its time includes its wait for the other ranks.
static void time_pausing_launch(const belay_activity *activity) {
  const belay_command *command = activity->command;
  const bool begins = activity->kind == BELAY_ACTIVITY_COMMAND_BEGIN;
  const int64_t now_ns = belay_now_ns();
  belay_spinlock_acquire(&profile.lock);
  if (begins) (void)belay_table_put(&profile.began, command->serial, (void *)(intptr_t)now_ns);
  const int64_t began_ns = begins ? 0 : (intptr_t)belay_table_take(&profile.began, command->serial);
  belay_spinlock_release(&profile.lock);
  const belay_program *program = command->launch->program;
  if (began_ns != 0)
    add(program->name, (row){.calls = 1,
                             .run_ns = now_ns - began_ns,
                             .bytes = program->bytes,
                             .flops = program->flops});
}

static belay_status observe(const belay_activity *activity) {
  const belay_command *command = activity->command;
  if (command && belay_command_can_pause(command)) {
    // The time of the others is spent waiting for a stream, or in the program.
    if (command->kind == BELAY_COMMAND_LAUNCH) time_pausing_launch(activity);
  } else if (activity->kind == BELAY_ACTIVITY_PLAN) {
    add(belay_executor_facts_of(activity->executor).plan->program.name,
        (row){.plans = 1, .cache_hits = !activity->is_new});
  } else if (activity->kind == BELAY_ACTIVITY_PHASE_ONE_BEGIN) {
    belay_spans_begin(&spans, activity->op->name);
  } else if (command && activity->kind == BELAY_ACTIVITY_COMMAND_BEGIN) {
    belay_spans_begin(&spans, belay_name_of_command(command));
  } else {
    const belay_open_span *span = belay_spans_end(&spans);
    if (!span) return BELAY_OK;
    const int64_t time_ns = belay_now_ns() - span->begin_ns;
    row part = {.phase_one_ns = time_ns};
    if (command) part = (row){.calls = 1, .run_ns = time_ns, .bytes = traffic_bytes(command)};
    part.staged_calls = activity->is_staged;
    if (command && command->kind == BELAY_COMMAND_LAUNCH)
      part.flops = command->launch->program->flops;
    add(span->name, part);
  }
  return BELAY_OK;
}

// ---- The table

static int slowest_first(const void *left, const void *right) {
  const row *a = left;
  const row *b = right;
  return a->run_ns == b->run_ns ? strcmp(a->name, b->name) : a->run_ns < b->run_ns ? 1 : -1;
}

// A dash stands for a figure that does not apply.
static void print_ratio(FILE *out, int width, double amount, double unit, bool applies) {
  if (applies && unit > 0)
    (void)fprintf(out, " %*.1f", width, amount / unit);
  else
    (void)fprintf(out, " %*s", width, "-");
}

static void print_row(FILE *out, int name_columns, const row *each, const row *total) {
  const double run_ns = (double)each->run_ns;
  (void)fprintf(out, "%-*s %9" PRIu64 " %11.3f", name_columns,
                belay_name_printable(each->name).text, each->calls, run_ns / 1e6);
  print_ratio(out, 6, 100 * run_ns, (double)total->run_ns, true);
  print_ratio(out, 9, run_ns / 1e3, (double)each->calls, true);
  print_ratio(out, 8, each->bytes, run_ns, each->bytes > 0);
  print_ratio(out, 8, each->flops, run_ns, each->flops > 0);
  belay_text hits = {"-"};
  if (each->plans > 0)
    (void)snprintf(hits.text, sizeof hits.text, "%" PRIu64 "/%" PRIu64, each->cache_hits,
                   each->plans);
  (void)fprintf(out, " %15s %11.3f", hits.text, (double)each->phase_one_ns / 1e6);
  if (each->staged_calls > 0) (void)fprintf(out, "  %" PRIu64 " staged", each->staged_calls);
  (void)fputc('\n', out);
}

static void print_table(FILE *out, row *rows, int count) {
  row total = {.name = "total"};
  int name_columns = sizeof "operator";
  for (int i = 0; i < count; ++i) {
    add_to(&total, &rows[i]);
    name_columns = (int)belay_max(name_columns, (int64_t)strnlen(rows[i].name, MAX_NAME_COLUMNS));
  }
  qsort(rows, (size_t)count, sizeof *rows, slowest_first);
  (void)fprintf(out, "belay: profile of %s, process %d\n",
                belay_name_printable(program_invocation_short_name).text, getpid());
  (void)fprintf(out, "%-*s %9s %11s %6s %9s %8s %8s %15s %11s\n", name_columns, "operator", "calls",
                "run ms", "%", "us/call", "GB/s", "GFLOP/s", "cache hits", "phase 1 ms");
  for (int i = 0; i < count; ++i) print_row(out, name_columns, &rows[i], &total);
  print_row(out, name_columns, &total, &total);
}

static void finish(void) {
  row *rows = malloc((MAX_ROWS + 1) * sizeof *rows);
  if (!rows) return;
  int count = 0;
  belay_spinlock_acquire(&profile.lock);
  for (const row *each = profile.rows; each <= profile.rows + TABLE_ROWS; ++each)
    if (each->calls > 0 || each->plans > 0) rows[count++] = *each;
  belay_spinlock_release(&profile.lock);

  // One write, so that the tables of two processes do not mix.
  char *text = NULL;
  size_t size_bytes = 0;
  FILE *out = count > 0 ? open_memstream(&text, &size_bytes) : NULL;
  if (out) print_table(out, rows, count);
  if (out && belay_output_close_text(out, &text)) (void)fwrite(text, 1, size_bytes, stderr);
  free(text);
  free(rows);
}

// ---- Start

static belay_status read_setting(bool *out_is_on) {
  return belay_setting_flag("BELAY_PROFILE", false, out_is_on);
}

static belay_status check_settings(void) { return read_setting(&(bool){false}); }

// A child reports only its own work.
static void continue_in_child(void) {
  for (row *each = profile.rows; each && each <= profile.rows + TABLE_ROWS; ++each)
    if (each->name) *each = (row){.name = each->name};
  profile.began = (belay_table){0};
  belay_spinlock_release(&profile.lock);
}

BELAY_AT_FORK(BELAY_RANK_RECORDER, NULL, NULL, continue_in_child)

static uint64_t start(void) {
  bool is_on = false;
  if (read_setting(&is_on) != BELAY_OK || !is_on) return 0;
  profile.rows = calloc(TABLE_ROWS + 1, sizeof *profile.rows);
  if (!profile.rows) {
    (void)fputs("belay: profile: cannot start: out of memory\n", stderr);
    return 0;
  }
  profile.rows[TABLE_ROWS].name = "others";
  return BELAY_ACTIVITY_BIT(BELAY_ACTIVITY_PHASE_ONE_BEGIN) |
         BELAY_ACTIVITY_BIT(BELAY_ACTIVITY_PLAN) |
         BELAY_ACTIVITY_BIT(BELAY_ACTIVITY_PHASE_ONE_END) |
         BELAY_ACTIVITY_BIT(BELAY_ACTIVITY_COMMAND_BEGIN) |
         BELAY_ACTIVITY_BIT(BELAY_ACTIVITY_COMMAND_END);
}

const belay_observer belay_profile_observer = {check_settings, start, observe, finish};
