// The kernel checker. With it on, a launch has a watch and runs on one thread. Except where it says
// otherwise, call these only for a core that has one.
//
// Order: each pipe of each core has a vector clock, which flags, queues and barriers pass on, and
// each byte remembers its last write and reads. Junk: each byte of local memory has a mark, which
// is zero once it holds a value and which instructions carry along with the data.
#ifndef BELAY_ASCENDC_WATCH_H_
#define BELAY_ASCENDC_WATCH_H_

#include "ascendc/core.h"
#include "base/table.h"

// Where junk came from.
typedef struct belay_junk_source {
  const belay_core_line *at;
  bool is_padding;
} belay_junk_source;

typedef struct belay_watch {
  belay_table lines, reported, pages, cache_lines;
  belay_arena arena;
  belay_junk_source sources[256];  // by mark
  int source_count;
} belay_watch;

// ---- Findings (watch.c)

// Gives null if the checker is off.
belay_status belay_watch_create(belay_watch **out_watch);
void belay_watch_destroy(belay_watch *watch);

// A copy of the line at hand that lasts as long as the launch.
const belay_core_line *belay_watch_line(belay_core *core);

typedef struct belay_mistake {
  belay_rule rule;
  const char *fix;
  const char *other_role;        // optional, as in "written by"
  const belay_core_line *other;  // optional
} belay_mistake;

// Reports a clause about the instruction at hand, once in a launch. Does nothing with no watch.
void belay_watch_report(belay_core *core, belay_mistake mistake, const char *format, ...)
    BELAY_PRINTF(3, 4);

// ---- Order (order.c)

// What is known to have ended once the work so far on `pipe`, or on all of them, has.
belay_clock belay_order_publish(belay_core *core, belay_core_pipe pipe);
// Later work on `pipe` waits for that. The scalar unit issues all work, so it holds up every pipe.
void belay_order_acquire(belay_core *core, belay_core_pipe pipe, const belay_clock *clock);
// Both. Does nothing with no watch.
void belay_order_pipes(belay_core *core, belay_core_pipe from, belay_core_pipe to);
void belay_clock_join(belay_clock *clock, const belay_clock *other);

// Reports each earlier access that these bytes race with, and remembers this one.
void belay_order_access(belay_core *core, belay_core_memory memory, const char *name,
                        const char *address, int64_t size_bytes, bool is_write);
void belay_order_buffer(belay_core *core, belay_buffer *buffer, bool is_write);
void belay_order_free_page(void *page);

// ---- Junk (junk.c). All do nothing with no watch, and take addresses in local memory.

enum { BELAY_JUNK_UNWRITTEN = 1 };

static inline uint8_t *belay_junk_marks(const char *address) {
  return (uint8_t *)address + CORE_LOCAL_BYTES;
}

// The mark for what the instruction at hand makes of `size_bytes`: 0 if they all hold values.
uint8_t belay_junk_read(belay_core *core, const char *from, int64_t size_bytes);

static inline void belay_junk_write(belay_core *core, char *to, int64_t size_bytes, uint8_t mark) {
  if (core->watch) memset(belay_junk_marks(to), mark, (size_t)size_bytes);
}

// Moves bytes with their marks, also with no watch.
static inline void belay_junk_move(belay_core *core, char *to, const char *from,
                                   int64_t size_bytes) {
  memmove(to, from, (size_t)size_bytes);
  if (core->watch) memmove(belay_junk_marks(to), belay_junk_marks(from), (size_t)size_bytes);
}

// Fills the padding of a copy with junk, also with no watch.
void belay_junk_pad(belay_core *core, char *to, int64_t size_bytes);

typedef struct belay_junk_lanes {
  const char *address;  // null for none
  int64_t bits;
} belay_junk_lanes;

// Each of `count` lanes becomes junk if any of its sources is, or with `needs_all` if all are.
void belay_junk_combine(belay_core *core, int64_t count, belay_junk_lanes to,
                        const belay_junk_lanes sources[3], bool needs_all);

// Reports junk among the bytes that are about to be stored at `global`.
void belay_junk_check_store(belay_core *core, const char *global, const char *from,
                            int64_t size_bytes);

#endif  // BELAY_ASCENDC_WATCH_H_
