// Happens-before on byte ranges, between the pipes of a core and between cores.
#include <stdio.h>
#include <stdlib.h>

#include "ascendc/watch.h"
#include "base/bytes.h"

enum { PAGE_BYTES = 8192, CACHE_LINE_BYTES = 64 };

// One access. It has no padding, so that two can be compared as bytes.
typedef struct stamp {
  const belay_core_line *at;  // null for none
  uint32_t time;              // its number on its pipe
  uint32_t core : 24, pipe : 7, is_atomic : 1;
} stamp;

// The last read by the scalar unit, by a computing pipe and by a copy. In global memory, which no
// computing pipe reads, the middle one is the last by another core than the others.
enum { SCALAR_READ, COMPUTE_READ, COPY_READ, READS };

// A page is an array of these, in order and with no gaps.
typedef struct segment {
  int64_t end;
  stamp write, reads[READS];
} segment;

typedef struct access {
  belay_core *core;
  belay_core_memory memory;
  const char *name;
  const char *address;
  bool is_write;
  stamp now;
} access;

// ---- Clocks

void belay_clock_join(belay_clock *clock, const belay_clock *other) {
  for (int pipe = 0; pipe < CORE_PIPES; ++pipe)
    if (other->ended[pipe] > clock->ended[pipe]) clock->ended[pipe] = other->ended[pipe];
}

belay_clock belay_order_publish(belay_core *core, belay_core_pipe pipe) {
  if (pipe == BELAY_PIPE_S || pipe >= BELAY_PIPE_ALL) ++core->issued.ended[BELAY_PIPE_S];
  if (pipe >= BELAY_PIPE_ALL) return core->issued;
  // With automatic synchronisation, what the scalar unit has written precedes what it issues.
  if (!core->run->kernel->lacks_auto_sync)
    core->known[pipe].ended[BELAY_PIPE_S] = ++core->issued.ended[BELAY_PIPE_S];
  belay_clock clock = core->known[pipe];
  clock.ended[pipe] = core->issued.ended[pipe];
  return clock;
}

void belay_order_acquire(belay_core *core, belay_core_pipe pipe, const belay_clock *clock) {
  const bool holds_all = pipe == BELAY_PIPE_S || pipe >= BELAY_PIPE_ALL;
  for (belay_core_pipe each = holds_all ? 0 : pipe; each < (holds_all ? CORE_PIPES : pipe + 1);
       ++each)
    belay_clock_join(&core->known[each], clock);
}

void belay_order_pipes(belay_core *core, belay_core_pipe from, belay_core_pipe to) {
  if (!core->watch) return;
  const belay_clock clock = belay_order_publish(core, from);
  belay_order_acquire(core, to, &clock);
}

// A chip's compiler cannot tell where in a buffer an index will fall. So the scalar unit waits for
// an instruction that is in conflict with it anywhere in the buffer.
void belay_order_buffer(belay_core *core, belay_buffer *buffer, bool is_write) {
  const belay_core_pipe own = core->pipe;
  if (own != BELAY_PIPE_S) {
    buffer->used.ended[own] = core->issued.ended[own];
    if (is_write) buffer->written.ended[own] = core->issued.ended[own];
    return;
  }
  if (core->run->kernel->lacks_auto_sync) return;
  const belay_clock *earlier = is_write ? &buffer->used : &buffer->written;
  for (belay_core_pipe pipe = 0; pipe < (belay_core_pipe)CORE_PIPES; ++pipe)
    if (earlier->ended[pipe] > core->known[own].ended[pipe]) belay_order_pipes(core, pipe, own);
}

// ---- Races

static bool precedes_on_other_core(const belay_core *core, stamp earlier) {
  const int32_t slot = (int32_t)earlier.core - core->run->first_core;
  return slot >= 0 && core->has_met && earlier.time <= core->others[slot].ended[earlier.pipe];
}

static bool precedes(const access *a, stamp earlier, bool was_write) {
  belay_core *core = a->core;
  const belay_core_pipe pipe = core->pipe;
  if (earlier.time <= core->known[pipe].ended[earlier.pipe]) return true;
  const bool is_automatic = !core->run->kernel->lacks_auto_sync;
  if (earlier.pipe == pipe)
    return earlier.time == a->now.time || pipe == BELAY_PIPE_S || pipe == BELAY_PIPE_M ||
           pipe == BELAY_PIPE_FIX || (pipe == BELAY_PIPE_V && is_automatic);
  if (earlier.pipe == BELAY_PIPE_S) return is_automatic || !was_write;
  if (pipe != BELAY_PIPE_S || !is_automatic) return false;
  // The compiler puts a flag here, which orders later work too.
  belay_order_pipes(core, earlier.pipe, BELAY_PIPE_S);
  return true;
}

static belay_text describe_place(const access *a, const char *address) {
  const bool is_global = a->memory == BELAY_CORE_GM;
  const belay_region *region = is_global ? belay_core_region(a->core, address) : NULL;
  belay_text place;
  if (is_global && !region)
    (void)snprintf(place.text, sizeof place.text, "%s at %p", a->name, (const void *)address);
  else if (is_global)
    (void)snprintf(place.text, sizeof place.text, "byte %td of %s", address - region->begin,
                   region->name);
  else
    (void)snprintf(place.text, sizeof place.text, "%s at byte %td of %s", a->name,
                   address - a->core->memories[a->memory], belay_memory_names[a->memory]);
  return place;
}

__attribute__((cold)) static void report_race(const access *a, stamp earlier, bool was_write,
                                              const char *address) {
  belay_core *core = a->core;
  const char *verb = a->is_write ? "writes" : "reads";
  const char *other_verb = was_write ? "writes" : "reads";
  belay_mistake mistake = {BELAY_RULE_CORE_RACE,
                           "Give each core its own bytes, or use atomics or SyncAll.",
                           was_write ? "written by" : "read by", earlier.at};
  if ((int32_t)earlier.core != core->number) {
    belay_watch_report(core, mistake, "%s %s, which %s %s, and nothing orders the two", verb,
                       describe_place(a, address).text,
                       belay_core_name(core->run, (int32_t)earlier.core).text, other_verb);
    return;
  }
  const char *from = belay_pipe_names[earlier.pipe];
  const char *to = belay_pipe_names[core->pipe];
  belay_text fix;
  if (earlier.pipe == core->pipe)
    (void)snprintf(fix.text, sizeof fix.text, "Put PipeBarrier<PIPE_%s> between them.", to);
  else
    (void)snprintf(fix.text, sizeof fix.text,
                   "Put SetFlag and WaitFlag<HardEvent::%s_%s> between them, or a queue that "
                   "orders those pipes.",
                   from, to);
  mistake.rule = BELAY_RULE_PIPE_RACE;
  mistake.fix = fix.text;
  belay_watch_report(core, mistake, "%s %s on %s, and nothing makes it wait for %s, which %s it",
                     verb, describe_place(a, address).text, to, from, other_verb);
}

static void check(const access *a, stamp earlier, bool was_write, const char *address) {
  belay_core *core = a->core;
  if (!earlier.at || (earlier.is_atomic && a->now.is_atomic)) return;
  if ((int32_t)earlier.core != core->number) {
    // What another block left in a local memory is gone.
    if (a->memory == BELAY_CORE_GM && !precedes_on_other_core(core, earlier))
      report_race(a, earlier, was_write, address);
  } else if (!precedes(a, earlier, was_write)) {
    report_race(a, earlier, was_write, address);
  } else if (a->memory == BELAY_CORE_GM && was_write && earlier.pipe == BELAY_PIPE_S &&
             core->pipe != BELAY_PIPE_S && earlier.time > core->flushed) {
    belay_watch_report(
        core,
        (belay_mistake){BELAY_RULE_PIPE_RACE, "Put DataCacheCleanAndInvalid between them.",
                        "written by", earlier.at},
        "%s %s, whose new value may still be in the scalar unit's cache",
        a->is_write ? "writes" : "reads", describe_place(a, address).text);
  }
}

static void *require(belay_core *core, void *memory) {
  if (!memory) belay_core_fault(core, "finds no host memory for the checker");
  return memory;
}

// A scalar store is written back with its whole cache line.
static void check_cache_line(const access *a) {
  belay_core *core = a->core;
  belay_watch *watch = core->watch;
  const uint64_t line = (uintptr_t)a->address / CACHE_LINE_BYTES;
  stamp *last = belay_table_get(&watch->cache_lines, line);
  if (!last) {
    last = require(core, belay_arena_allocate(&watch->arena, 1, sizeof *last));
    require(core, belay_table_put(&watch->cache_lines, line, last) ? last : NULL);
  } else if ((int32_t)last->core != core->number && !precedes_on_other_core(core, *last)) {
    belay_watch_report(
        core,
        (belay_mistake){BELAY_RULE_CORE_RACE, "Store with DataCopyPad, or 64 bytes apart.",
                        "written by", last->at},
        "writes %s in a cache line that %s writes too, so either may undo the other",
        describe_place(a, a->address).text, belay_core_name(core->run, (int32_t)last->core).text);
  }
  *last = a->now;
}

// ---- Pages

void belay_order_free_page(void *page) { belay_bytes_deinit(page); }

static belay_bytes *page_of(belay_core *core, uint64_t number) {
  belay_watch *watch = core->watch;
  belay_bytes *page = belay_table_get(&watch->pages, number);
  if (page) return page;
  page = require(core, belay_arena_allocate(&watch->arena, 1, sizeof *page));
  require(core, belay_table_put(&watch->pages, number, page) ? page : NULL);
  *(segment *)require(core, belay_bytes_extend(page, sizeof(segment))) =
      (segment){.end = PAGE_BYTES};
  return page;
}

static size_t count_of(const belay_bytes *page) { return page->size / sizeof(segment); }

// Gives the number of segments that end at `offset` or before, after making one end there.
static size_t split(belay_core *core, belay_bytes *page, int64_t offset) {
  if (offset == 0) return 0;
  segment *segments = page->data;
  const size_t count = count_of(page);
  size_t low = 0;
  for (size_t high = count - 1; low < high;) {
    const size_t middle = (low + high) / 2;
    if (segments[middle].end < offset)
      low = middle + 1;
    else
      high = middle;
  }
  if (segments[low].end != offset) {
    require(core, belay_bytes_extend(page, sizeof(segment)));
    segments = page->data;
    memmove(segments + low + 1, segments + low, (count - low) * sizeof(segment));
    segments[low].end = offset;
  }
  return low + 1;
}

static void note(const access *a, segment *part) {
  if (a->is_write) {
    *part = (segment){part->end, .write = a->now};
    return;
  }
  const belay_core_pipe pipe = a->core->pipe;
  const bool computes =
      a->memory != BELAY_CORE_GM && (pipe == BELAY_PIPE_V || pipe == BELAY_PIPE_M);
  stamp *slot = &part->reads[pipe == BELAY_PIPE_S ? SCALAR_READ
                             : computes           ? COMPUTE_READ
                                                  : COPY_READ];
  if (a->memory == BELAY_CORE_GM && slot->at && slot->core != a->now.core)
    part->reads[COMPUTE_READ] = *slot;
  *slot = a->now;
}

static void visit(const access *a, const char *start, int64_t begin, int64_t end) {
  belay_bytes *page = page_of(a->core, (uintptr_t)start / PAGE_BYTES);
  const size_t first = split(a->core, page, begin);
  const size_t last = split(a->core, page, end);
  segment *segments = page->data;
  size_t kept = first;
  for (size_t i = first; i < last; ++i) {
    segment part = segments[i];
    check(a, part.write, true, start + begin);
    for (int k = 0; a->is_write && k < READS; ++k) check(a, part.reads[k], false, start + begin);
    note(a, &part);
    begin = part.end;
    kept -= kept > 0 && memcmp(&segments[kept - 1].write, &part.write,
                               sizeof part - offsetof(segment, write)) == 0;
    segments[kept++] = part;
  }
  if (kept == last) return;
  memmove(segments + kept, segments + last, (count_of(page) - last) * sizeof(segment));
  page->size -= (last - kept) * sizeof(segment);
}

void belay_order_access(belay_core *core, belay_core_memory memory, const char *name,
                        const char *address, int64_t size_bytes, bool is_write) {
  const bool is_scalar = core->pipe == BELAY_PIPE_S;
  const bool stores = is_write && memory == BELAY_CORE_GM;
  const access a = {
      core,
      memory,
      name,
      address,
      is_write,
      {belay_watch_line(core), core->issued.ended[core->pipe] + is_scalar, (uint32_t)core->number,
       core->pipe, stores && !is_scalar && core->atomic != BELAY_ATOMIC_NONE}};
  if (stores && is_scalar) check_cache_line(&a);
  while (size_bytes > 0) {
    const int64_t begin = (int64_t)((uintptr_t)address % PAGE_BYTES);
    const int64_t count = belay_min(size_bytes, PAGE_BYTES - begin);
    visit(&a, address - begin, begin, begin + count);
    address += count;
    size_bytes -= count;
  }
}
