// Following junk from local memory that nothing wrote to where it is stored.
#include "ascendc/watch.h"

// The mark that names the instruction at hand.
static uint8_t source_mark(belay_core *core, bool is_padding) {
  belay_watch *watch = core->watch;
  const belay_core_line *at = belay_watch_line(core);
  for (int mark = watch->source_count - 1; mark > BELAY_JUNK_UNWRITTEN; --mark)
    if (watch->sources[mark].at == at) return (uint8_t)mark;
  if (watch->source_count == BELAY_COUNT_OF(watch->sources)) return BELAY_JUNK_UNWRITTEN;
  watch->sources[watch->source_count] = (belay_junk_source){at, is_padding};
  return (uint8_t)watch->source_count++;
}

// The offset of the first marked byte, or `size_bytes`.
static int64_t first_marked(const char *from, int64_t size_bytes) {
  const uint8_t *marks = belay_junk_marks(from);
  if (size_bytes <= 0 || (marks[0] == 0 && memcmp(marks, marks + 1, (size_t)size_bytes - 1) == 0))
    return size_bytes;
  int64_t offset = 0;
  while (marks[offset] == 0) ++offset;
  return offset;
}

uint8_t belay_junk_read(belay_core *core, const char *from, int64_t size_bytes) {
  if (!core->watch) return 0;
  const int64_t offset = first_marked(from, size_bytes);
  if (offset >= size_bytes) return 0;
  const uint8_t mark = belay_junk_marks(from)[offset];
  return mark == BELAY_JUNK_UNWRITTEN ? source_mark(core, false) : mark;
}

void belay_junk_pad(belay_core *core, char *to, int64_t size_bytes) {
  memset(to, CORE_JUNK, (size_t)size_bytes);
  if (core->watch && size_bytes > 0)
    belay_junk_write(core, to, size_bytes, source_mark(core, true));
}

void belay_junk_combine(belay_core *core, int64_t count, belay_junk_lanes to,
                        const belay_junk_lanes sources[3], bool needs_all) {
  if (!core->watch) return;
  uint8_t any = 0;
  for (int k = 0; k < 3 && !any; ++k)
    if (sources[k].address)
      any = belay_junk_read(core, sources[k].address, belay_ceil_div(count * sources[k].bits, 8));
  if (!any) {
    belay_junk_write(core, (char *)to.address, belay_ceil_div(count * to.bits, 8), 0);
    return;
  }
  const uint8_t own = source_mark(core, false);
  for (int64_t i = 0; i < count; ++i) {
    uint8_t mark = 0;
    bool all = true;
    for (int k = 0; k < 3; ++k) {
      if (!sources[k].address) continue;
      const uint8_t each = *belay_junk_marks(sources[k].address + i * sources[k].bits / 8);
      if (each > mark) mark = each;
      all &= each != 0;
    }
    if (needs_all && !all) mark = 0;
    belay_junk_write(core, (char *)to.address + i * to.bits / 8, belay_ceil_div(to.bits, 8),
                     mark == BELAY_JUNK_UNWRITTEN ? own : mark);
  }
}

void belay_junk_check_store(belay_core *core, const char *global, const char *from,
                            int64_t size_bytes) {
  if (!core->watch) return;
  const int64_t offset = first_marked(from, size_bytes);
  if (offset >= size_bytes) return;
  const belay_region *region = belay_core_region(core, global + offset);
  // Junk in a workspace, or past the end of a tensor, is no result.
  if (!region || region->is_workspace) return;
  const belay_junk_source source = core->watch->sources[belay_junk_marks(from)[offset]];
  belay_watch_report(
      core,
      (belay_mistake){BELAY_RULE_UNINITIALIZED,
                      source.is_padding ? "In UB each row of a DataCopyPad takes whole blocks."
                                        : "Write those lanes first, or store only the others.",
                      source.is_padding ? "padding of" : "first read by", source.at},
      "stores junk at byte %td of %s: it comes from %s", global + offset - region->begin,
      region->name,
      source.is_padding ? "the padding of a copy" : "local memory that nothing wrote");
}
