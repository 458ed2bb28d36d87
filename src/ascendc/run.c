#include "ascendc/run.h"

#include "ascendc/meeting.h"
#include "ascendc/profile.h"
#include "ascendc/watch.h"
#include "base/chip.h"
#include "base/spinlock.h"

typedef struct wave {
  belay_run *run;
  belay_core *cores[CORE_WAVE];  // null before a core starts, and after it has ended well
  bool has_ended[CORE_WAVE];
  bool is_serial;
  belay_spinlock lock;
  belay_usage usage;
} wave;

void belay_core_describe_platform(belay_core_platform *out_platform) {
  enum { BIAS_TABLE_BYTES = 1024 };
  *out_platform = (belay_core_platform){
      .family = belay_chip_name(belay_chip_current()),
      .cube_cores = belay_chip_value(BELAY_FACT_CUBE_CORES),
      .vector_cores = belay_chip_value(BELAY_FACT_VECTOR_CORES),
      .memory_bytes = {belay_chip_value(BELAY_FACT_MEMORY_BYTES),
                       belay_chip_value(BELAY_FACT_UB_BYTES), belay_chip_value(BELAY_FACT_L1_BYTES),
                       belay_chip_value(BELAY_FACT_L0A_BYTES),
                       belay_chip_value(BELAY_FACT_L0B_BYTES),
                       belay_chip_value(BELAY_FACT_L0C_BYTES), BIAS_TABLE_BYTES}};
}

belay_status belay_run_check_blocks(int64_t count) {
  if (count >= 1 && count <= BELAY_CORE_MAX_BLOCKS) return BELAY_OK;
  return belay_fail(BELAY_RT_INVALID_ARGUMENT, "blockDim is %" PRId64 ", but must be from 1 to %d",
                    count, BELAY_CORE_MAX_BLOCKS);
}

// A core that ends gives its memory to the next at once, so most launches use one for each thread.
static belay_status advance(wave *w, int64_t slot, bool has_turn) {
  if (!w->cores[slot]) w->cores[slot] = belay_core_create(w->run, w->run->first_core + (int)slot);
  belay_core *core = w->cores[slot];
  if (!core) return BELAY_OUT_OF_MEMORY;
  core->has_turn = has_turn;
  belay_core_resume(core);
  if (core->need != BELAY_NEED_BURIAL || core->has_faulted) return BELAY_OK;
  belay_spinlock_acquire(&w->lock);
  belay_usage_add(&w->usage, &core->usage);
  belay_spinlock_release(&w->lock);
  belay_core_destroy(core);
  w->cores[slot] = NULL;
  w->has_ended[slot] = true;
  return BELAY_OK;
}

static bool needs(const wave *w, int64_t slot, belay_need need) {
  return w->cores[slot] ? w->cores[slot]->need == need
                        : !w->has_ended[slot] && need == BELAY_NEED_NOTHING;
}

static belay_status advance_range(void *context, int64_t begin, int64_t end) {
  wave *w = context;
  for (int64_t slot = begin; slot < end; ++slot) {
    if (!needs(w, slot, BELAY_NEED_NOTHING)) continue;
    BELAY_TRY(advance(w, slot, w->is_serial));
    if (w->is_serial && needs(w, slot, BELAY_NEED_BURIAL)) break;
  }
  return BELAY_OK;
}

static belay_status run_round(wave *w) {
  const int32_t count = w->run->core_count;
  BELAY_TRY(belay_parallel_for(count, w->is_serial ? count : 1, advance_range, w));
  for (int32_t slot = 0; slot < count; ++slot) {
    if (needs(w, slot, BELAY_NEED_TURN)) BELAY_TRY(advance(w, slot, true));
    if (needs(w, slot, BELAY_NEED_BURIAL))
      return belay_fail(BELAY_KERNEL_FAULT, "%s", w->cores[slot]->message);
  }
  return BELAY_OK;
}

static belay_status run_wave(wave *w) {
  const int32_t count = w->run->core_count;
  for (;;) {
    BELAY_TRY(run_round(w));
    for (bool moved = true; moved;) {
      moved = false;
      for (int32_t slot = 0; slot < count; ++slot)
        if (needs(w, slot, BELAY_NEED_MEETING))
          BELAY_TRY(belay_meeting_serve(w->cores[slot], &moved));
    }
    int32_t ready = 0;
    int32_t ended = 0;
    for (int32_t slot = 0; slot < count; ++slot) {
      ready += needs(w, slot, BELAY_NEED_NOTHING);
      ended += w->has_ended[slot];
    }
    if (ended == count) return BELAY_OK;
    if (ready == 0) return belay_meeting_deadlock(w->run, w->cores);
  }
}

belay_status belay_run_blocks(belay_run *run) {
  const belay_core_kernel *kernel = run->kernel;
  belay_core_describe_platform(&run->platform);
  const int32_t each = kernel->cube_cores + kernel->vector_cores;
  const int64_t at_once =
      kernel->cube_cores ? run->platform.cube_cores : run->platform.vector_cores;
  BELAY_TRY(belay_watch_create(&run->watch));
  wave w = {.run = run, .is_serial = run->watch != NULL};
  belay_status status = BELAY_OK;
  for (int64_t block = 0; block < run->block_count && status == BELAY_OK; block += at_once) {
    run->first_core = (int32_t)block * each;
    run->core_count = (int32_t)belay_min(at_once, run->block_count - block) * each;
    memset(w.has_ended, 0, sizeof w.has_ended);
    status = run_wave(&w);
    belay_meeting_end(run);
  }
  for (int32_t slot = 0; slot < run->core_count; ++slot)
    if (w.cores[slot]) belay_core_destroy(w.cores[slot]);
  belay_watch_destroy(run->watch);
  belay_usage_record(run, &w.usage);
  return status;
}
