#include "ascendc/profile.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/fork.h"
#include "base/output.h"
#include "base/settings.h"
#include "device/observer.h"

typedef struct row {
  char name[64];
  uint64_t launches, blocks;
  belay_usage usage;
  belay_core_platform platform;
} row;

static belay_spinlock lock;
static belay_bytes rows;  // in the order of their first launch
static bool is_on;

static void hold(void) { belay_spinlock_acquire(&lock); }
static void release(void) { belay_spinlock_release(&lock); }

// A child reports only its own work.
static void forget_in_child(void) {
  rows.size = 0;
  release();
}

BELAY_AT_FORK(BELAY_RANK_RECORDER, hold, release, forget_in_child)

void belay_usage_add(belay_usage *sum, const belay_usage *part) {
  for (int pipe = 0; pipe < CORE_PIPES; ++pipe) {
    sum->instructions[pipe] += part->instructions[pipe];
    sum->bytes[pipe] += part->bytes[pipe];
  }
  for (int memory = 0; memory < BELAY_CORE_MEMORY_COUNT; ++memory)
    sum->peak_bytes[memory] = belay_max(sum->peak_bytes[memory], part->peak_bytes[memory]);
}

static void print_row(FILE *out, const row *each) {
  (void)fprintf(out, "belay: profile of kernel %s: %" PRIu64 " launches, %" PRIu64 " blocks\n",
                each->name, each->launches, each->blocks);
  (void)fprintf(out, "  %-6s %14s %16s\n", "pipe", "instructions", "bytes written");
  for (int pipe = 0; pipe < CORE_PIPES; ++pipe)
    if (each->usage.instructions[pipe] > 0)
      (void)fprintf(out, "  %-6s %14" PRIu64 " %16" PRIu64 "\n", belay_pipe_names[pipe],
                    each->usage.instructions[pipe], each->usage.bytes[pipe]);
  for (int memory = 0; memory < BELAY_CORE_MEMORY_COUNT; ++memory)
    if (each->usage.peak_bytes[memory] > 0)
      (void)fprintf(out, "  peak of %s: %" PRId64 " of %" PRId64 " bytes\n",
                    belay_memory_names[memory], each->usage.peak_bytes[memory],
                    each->platform.memory_bytes[memory]);
}

static void finish(void) {
  // One write, so that the tables of two processes do not mix.
  char *text = NULL;
  size_t size_bytes = 0;
  FILE *out = open_memstream(&text, &size_bytes);
  if (!out) return;
  hold();
  for (size_t i = 0; i < rows.size / sizeof(row); ++i) print_row(out, (const row *)rows.data + i);
  release();
  if (belay_output_close_text(out, &text)) (void)fwrite(text, 1, size_bytes, stderr);
  free(text);
}

static belay_status read_setting(void) {
  return belay_setting_flag("BELAY_PROFILE", false, &is_on);
}

// It needs only to be told of the exit, but an observer that wants nothing is off.
static uint64_t start(void) { return BELAY_ACTIVITY_BIT(BELAY_ACTIVITY_CONFIGURE); }
static belay_status observe(const belay_activity *activity) { return activity->status; }

static void join_observers(void) {
  static const belay_observer observer = {read_setting, start, observe, finish};
  is_on = read_setting() == BELAY_OK && is_on && belay_observer_add(&observer);
}

void belay_usage_record(const belay_run *run, const belay_usage *usage) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  (void)pthread_once(&once, join_observers);
  if (!is_on) return;
  row fresh = {.platform = run->platform};
  (void)snprintf(fresh.name, sizeof fresh.name, "%s", run->kernel->name);
  hold();
  row *found = NULL;
  for (size_t i = 0; !found && i < rows.size / sizeof(row); ++i)
    if (strcmp(((row *)rows.data)[i].name, fresh.name) == 0) found = (row *)rows.data + i;
  if (!found) {
    found = belay_bytes_extend(&rows, sizeof fresh);
    if (found) *found = fresh;
  }
  if (found) {
    ++found->launches;
    found->blocks += (uint64_t)run->block_count;
    belay_usage_add(&found->usage, usage);
  }
  release();
}
