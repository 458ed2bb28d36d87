#include "ascendc/meeting.h"

#include <stdio.h>
#include <stdlib.h>

#include "ascendc/watch.h"
#include "base/bytes.h"

// The first three are the modes of CrossCoreSetFlag.
enum { SAME_KIND, SAME_BLOCK_VECTORS, OTHER_KIND, VECTOR_BARRIER, FULL_BARRIER, SIGNAL, MODES };
enum { IDS = 16, FLAG_IDS = 11, SIGNAL_IDS = 8 };

typedef struct counter {
  uint32_t set, taken;
  belay_bytes clocks;  // under the checker, a wave's worth for each time that it was set
} counter;

typedef struct belay_meeting {
  counter counters[CORE_WAVE][MODES][IDS];
} belay_meeting;

// ---- On a core

static void request(belay_core *core, belay_request wanted, int32_t id_count) {
  if (wanted.id < 0 || wanted.id >= id_count)
    belay_core_fault(core, "has the id %d, but ids are 0 to %d", wanted.id, id_count - 1);
  core->request = wanted;
  belay_core_pause(core, BELAY_NEED_MEETING);
}

void belay_core_sync_all(const belay_core_line *at, bool is_vector_only, int32_t core_count) {
  belay_core *core = belay_core_at(at);
  belay_core_barrier(BELAY_PIPE_ALL);
  if (is_vector_only && core->self.is_cube) return;
  request(core,
          (belay_request){BELAY_REQUEST_SYNC, is_vector_only ? VECTOR_BARRIER : FULL_BARRIER,
                          .number = core_count, .pipe = BELAY_PIPE_ALL},
          1);
}

void belay_core_cross_set(const belay_core_line *at, int32_t mode, belay_core_pipe pipe,
                          int32_t id) {
  request(belay_core_at(at), (belay_request){BELAY_REQUEST_SET, mode, id, .pipe = pipe}, FLAG_IDS);
}

void belay_core_cross_wait(const belay_core_line *at, int32_t id) {
  request(belay_core_at(at), (belay_request){BELAY_REQUEST_WAIT, .id = id}, FLAG_IDS);
}

void belay_core_block_signal(const belay_core_line *at, bool is_wait, int32_t block, int32_t id) {
  belay_core *core = belay_core_at(at);
  if (core->self.is_cube) return;
  const int64_t count = belay_min(core->run->block_count * core->self.sub_block_count, CORE_WAVE);
  if (block < 0 || block >= count)
    belay_core_fault(core, "names block %d, but they are 0 to %" PRId64, block, count - 1);
  belay_core_barrier(BELAY_PIPE_ALL);
  request(core,
          (belay_request){is_wait ? BELAY_REQUEST_AWAIT : BELAY_REQUEST_SIGNAL, SIGNAL, id, block,
                          .pipe = BELAY_PIPE_ALL},
          SIGNAL_IDS);
}

// ---- Between rounds

static int32_t slot_of(const belay_core *core) { return core->number - core->run->first_core; }

static counter *counter_of(const belay_core *core, int32_t slot, int32_t mode) {
  return &core->run->meeting->counters[slot][mode][core->request.id];
}

// Whether `core` waits, in `mode`, for the core with `number`.
static bool is_peer(const belay_core *core, int32_t mode, int32_t number) {
  const belay_core_kernel *kernel = core->run->kernel;
  const int32_t each = kernel->cube_cores + kernel->vector_cores;
  const int32_t sub = number % each - kernel->cube_cores;
  const bool is_same_kind = (sub < 0) == core->self.is_cube;
  const bool is_same_block = number / each == core->number / each;
  switch (mode) {
    case SAME_KIND: return is_same_kind;
    case SAME_BLOCK_VECTORS: return is_same_block && is_same_kind && sub >= 0;
    case OTHER_KIND: return is_same_block && !is_same_kind;
    case VECTOR_BARRIER:
      return sub >= 0 && (core->request.number <= 0 ||
                          number / each * kernel->vector_cores + sub < core->request.number);
    default: return true;
  }
}

// The first core that has yet to set what `core` waits for in `mode`, or -1. `*out_arrived` counts
// those that have. The next wave's cores never do.
static int32_t first_missing(const belay_core *core, int32_t mode, int32_t *out_arrived) {
  const belay_run *run = core->run;
  const int32_t each = run->kernel->cube_cores + run->kernel->vector_cores;
  const int64_t end = belay_min(run->block_count * each, run->first_core + run->core_count + each);
  const uint32_t taken = counter_of(core, slot_of(core), mode)->taken;
  int32_t missing = -1;
  *out_arrived = 0;
  for (int32_t number = run->first_core; number < end; ++number) {
    if (!is_peer(core, mode, number)) continue;
    const int32_t slot = number - run->first_core;
    if (slot < run->core_count && counter_of(core, slot, mode)->set > taken)
      ++*out_arrived;
    else if (missing < 0)
      missing = number;
  }
  return missing;
}

static belay_clock *others_of(belay_core *core) {
  if (!core->has_met) memset(core->others, 0, sizeof core->others);
  core->has_met = true;
  return core->others;
}

static belay_status set(belay_core *core, counter *target) {
  ++target->set;
  if (!core->watch) return BELAY_OK;
  const size_t size_bytes = (size_t)core->run->core_count * sizeof(belay_clock);
  belay_clock *clocks = belay_bytes_extend(&target->clocks, size_bytes);
  if (!clocks) return BELAY_OUT_OF_MEMORY;
  memcpy(clocks, others_of(core), size_bytes);
  clocks[slot_of(core)] = belay_order_publish(core, core->request.pipe);
  return BELAY_OK;
}

static void learn(belay_core *core, const counter *source, uint32_t time) {
  const int32_t count = core->run->core_count;
  for (int32_t slot = 0; core->watch && slot < count; ++slot)
    belay_clock_join(&others_of(core)[slot],
                     (const belay_clock *)source->clocks.data + (size_t)time * count + slot);
}

static bool take(belay_core *core, int32_t mode) {
  int32_t arrived = 0;
  if (first_missing(core, mode, &arrived) >= 0 || arrived == 0) return false;
  const uint32_t time = counter_of(core, slot_of(core), mode)->taken++;
  for (int32_t slot = 0; core->watch && slot < core->run->core_count; ++slot)
    if (is_peer(core, mode, core->run->first_core + slot))
      learn(core, counter_of(core, slot, mode), time);
  return true;
}

belay_status belay_meeting_serve(belay_core *core, bool *out_moved) {
  belay_run *run = core->run;
  if (!run->meeting) run->meeting = calloc(1, sizeof *run->meeting);
  if (!run->meeting) return belay_fail(BELAY_OUT_OF_MEMORY, "out of host memory for a barrier");
  belay_request *wanted = &core->request;
  counter *own =
      counter_of(core, wanted->mode == SIGNAL ? wanted->number : slot_of(core), wanted->mode);
  bool is_done = true;
  switch (wanted->kind) {
    case BELAY_REQUEST_SET: BELAY_TRY(set(core, own)); break;
    case BELAY_REQUEST_WAIT:
      is_done = take(core, SAME_KIND) || take(core, SAME_BLOCK_VECTORS) || take(core, OTHER_KIND);
      break;
    case BELAY_REQUEST_SYNC:
      if (!wanted->has_arrived) BELAY_TRY(set(core, own));
      *out_moved |= !wanted->has_arrived;
      wanted->has_arrived = true;
      is_done = take(core, wanted->mode);
      break;
    case BELAY_REQUEST_SIGNAL:
      is_done = own->set == own->taken;
      if (is_done) BELAY_TRY(set(core, own));
      break;
    case BELAY_REQUEST_AWAIT:
      is_done = own->set > own->taken;
      if (is_done) learn(core, own, own->taken++);
      break;
  }
  if (is_done) core->need = BELAY_NEED_NOTHING;
  *out_moved |= is_done;
  return BELAY_OK;
}

// ---- Deadlock

// The mode of a wait is its setters', so it is taken to be the one that has come furthest.
static int32_t awaited_core(const belay_core *core) {
  int32_t most = 0;
  if (core->request.kind == BELAY_REQUEST_SYNC)
    return first_missing(core, core->request.mode, &most);
  int32_t awaited = first_missing(core, OTHER_KIND, &most);
  for (int32_t mode = SAME_KIND; mode < OTHER_KIND; ++mode) {
    int32_t arrived = 0;
    const int32_t missing = first_missing(core, mode, &arrived);
    if (arrived <= most) continue;
    most = arrived;
    awaited = missing;
  }
  return awaited;
}

static void describe_wait(FILE *out, const belay_core *core, belay_core *const *cores) {
  const belay_run *run = core->run;
  const belay_request *wanted = &core->request;
  (void)fprintf(out, "%s waits in %s at %s:%d", belay_core_name(run, core->number).text,
                core->at->call, core->at->file, core->at->line);
  if (wanted->kind != BELAY_REQUEST_SYNC) (void)fprintf(out, " on flag %d", wanted->id);
  if (wanted->mode == SIGNAL) {
    (void)fprintf(out, " of block %d", wanted->number);
    return;
  }
  const int32_t awaited = awaited_core(core);
  const int32_t slot = awaited - run->first_core;
  if (awaited < 0)
    (void)fputs(", which no core has set", out);
  else
    (void)fprintf(out, " for %s, which %s", belay_core_name(run, awaited).text,
                  slot >= run->core_count ? "cannot start, since blockDim exceeds the chip's cores"
                  : cores[slot]           ? "waits too"
                                          : "has ended");
}

belay_status belay_meeting_deadlock(const belay_run *run, belay_core *const *cores) {
  char text[BELAY_MESSAGE_CAPACITY - 128] = "";
  belay_concern concern = {BELAY_RULE_KERNEL_FAULT, run->origin,
                           .fix = "Every core that a wait counts on must reach its set."};
  FILE *out = fmemopen(text, sizeof text - 1, "w");
  int described = 0;
  for (int32_t slot = 0; out && slot < run->core_count; ++slot) {
    const belay_core *core = cores[slot];
    // One core speaks for all that wait at its line.
    bool is_new = core != NULL;
    for (int32_t other = 0; is_new && other < slot; ++other)
      is_new = !cores[other] || cores[other]->at->line != core->at->line;
    if (!is_new) continue;
    if (described > 0) (void)fputs("; ", out);
    describe_wait(out, core, cores);
    if (described < 2)
      concern.lines[described] =
          (belay_source_line){core->at->call, core->at->file, core->at->line};
    ++described;
  }
  if (out) (void)fclose(out);
  belay_finding_raise(&concern, "%s is deadlocked: %s", run->kernel->name, text);
  return belay_fail(BELAY_KERNEL_FAULT, "deadlock: %s", text);
}

void belay_meeting_end(belay_run *run) {
  if (!run->meeting) return;
  counter *all = &run->meeting->counters[0][0][0];
  for (int i = 0; run->watch && i < CORE_WAVE * MODES * IDS; ++i)
    belay_bytes_deinit(&all[i].clocks);
  free(run->meeting);
  run->meeting = NULL;
}
