#include "check/contents.h"

#include "base/arith.h"
#include "base/overlap.h"
#include "check/rules.h"
#include "runtime/transfer.h"

// Clients reserve far more than they use, so the rest of a large block is poisoned on first use.
enum { EAGER_POISON_BYTES = 4 << 20, POISON_STEP_BYTES = 256 << 10 };
// Past these, more counts as written than is.
enum { MAX_UNWRITTEN_RANGES = 1 << 14, MAX_RUNS = 4096 };

static belay_ranges unwritten = {.entry_bytes = sizeof(belay_range)};
static belay_ranges unpoisoned = {.entry_bytes = sizeof(belay_range)};

static void fill(belay_range range) {
  (void)belay_memory_fill((void *)range.begin, BELAY_POISON_BYTE, belay_range_bytes(range));
}

void belay_contents_poison(belay_range range, bool is_on_device) {
  if (!belay_rule_is_on(BELAY_SWITCH_POISON)) return;
  const belay_range rest = {range.begin + EAGER_POISON_BYTES, range.end};
  fill(belay_range_common(range, (belay_range){range.begin, rest.begin}));
  // The program writes host memory unseen.
  if (is_on_device && rest.begin < rest.end) belay_ranges_put(&unpoisoned, &rest);
}

static void poison_around(belay_range range) {
  if (!belay_ranges_first(&unpoisoned, range)) return;
  range.begin -= range.begin % POISON_STEP_BYTES;
  range.end += -range.end % POISON_STEP_BYTES;
  for (const belay_range *fresh = belay_ranges_first(&unpoisoned, range); fresh;
       fresh = belay_ranges_next(&unpoisoned, range, fresh))
    fill(belay_range_common(*fresh, range));
  belay_ranges_erase(&unpoisoned, range);
}

static bool is_full(void) { return belay_ranges_count(&unwritten) >= MAX_UNWRITTEN_RANGES; }

void belay_contents_reset(belay_range range) {
  if (belay_rule_is_on(BELAY_RULE_UNINITIALIZED) && !is_full())
    belay_ranges_put(&unwritten, &range);
}

static void mark_written(belay_range range) {
  const belay_range *split = is_full() ? belay_ranges_find(&unwritten, range.end) : NULL;
  if (split) range.end = split->end;
  belay_ranges_erase(&unwritten, range);
}

void belay_contents_forget(belay_range range) {
  mark_written(range);
  belay_ranges_erase(&unpoisoned, range);
}

static void mark_runs(const belay_byte_runs *all, int level, uintptr_t address) {
  if (level == 0) mark_written((belay_range){address, address + (uintptr_t)all->size_bytes});
  for (int64_t i = 0; level > 0 && i < all->dims[level - 1]; ++i)
    mark_runs(all, level - 1, address + (uintptr_t)(i * all->steps_bytes[level - 1]));
}

void belay_contents_touch(const belay_access *access) {
  if (access->flags & BELAY_ACCESS_VAGUE) {
    if (belay_access_writes(access)) belay_contents_forget(access->range);
    return;
  }
  poison_around(access->range);
  if (!belay_access_writes(access) || (access->flags & BELAY_ACCESS_WORKSPACE) ||
      !belay_ranges_first(&unwritten, access->range))
    return;
  const belay_byte_runs all = belay_view_byte_runs(&access->view);
  if (all.size_bytes > 0 && belay_dims_product(all.dims, all.rank) <= MAX_RUNS)
    mark_runs(&all, all.rank, access->range.begin);
  else
    mark_written(access->range);
}

bool belay_contents_find_unwritten(const belay_access *access, belay_range *out_range) {
  const belay_range range = access->range;
  const bool uses_all = access->flags & BELAY_ACCESS_USES_ALL;
  bool found = false;
  uintptr_t written_begin = range.begin;
  for (const belay_range *gap = belay_ranges_first(&unwritten, range); gap;
       gap = belay_ranges_next(&unwritten, range, gap)) {
    if (!found && belay_access_meets_range(access, *gap)) {
      found = true;
      *out_range = belay_range_common(*gap, range);
      if (uses_all) return true;
    }
    // An access that picks its elements is at fault only if there is no written one to pick.
    if (!uses_all && written_begin < gap->begin &&
        belay_access_meets_range(access, (belay_range){written_begin, gap->begin}))
      return false;
    written_begin = gap->end;
  }
  return found && written_begin >= range.end;
}
