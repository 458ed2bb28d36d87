#include "check/contents.h"

#include "base/arith.h"
#include "base/overlap.h"
#include "check/guards.h"
#include "check/rules.h"
#include "runtime/transfer.h"

// Clients reserve far more than they use, so the rest of a large block is poisoned on first use.
enum { EAGER_POISON_BYTES = 4 << 20, POISON_STEP_BYTES = 256 << 10 };
// Past these, more counts as written than is.
enum { MAX_GAPS = 1 << 17, MAX_RUNS = 4096 };

static belay_ranges gaps = {.entry_bytes = sizeof(belay_gap)};
static belay_ranges unpoisoned = {.entry_bytes = sizeof(belay_range)};

static void fill(belay_range range) {
  belay_guards_open(range);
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
       fresh = belay_ranges_next(range, fresh))
    fill(belay_range_common(*fresh, range));
  belay_ranges_erase(&unpoisoned, range);
}

static bool is_full(void) { return gaps.count >= MAX_GAPS; }

static void add_gap(belay_gap gap) {
  if (belay_rule_is_on(gap.is_workspace ? BELAY_RULE_WORKSPACE : BELAY_RULE_UNINITIALIZED) &&
      !is_full())
    belay_ranges_put(&gaps, &gap);
}

static void mark_written(belay_range range) {
  const belay_range *split = is_full() ? belay_ranges_find(&gaps, range.end) : NULL;
  if (split) range.end = split->end;
  belay_ranges_erase(&gaps, range);
}

void belay_contents_reset(belay_range range, belay_site site) {
  if (!belay_rule_is_on(BELAY_RULE_UNINITIALIZED)) mark_written(range);
  add_gap((belay_gap){range, site, false});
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

// Only bytes that held a value lose one, so the others keep their cause.
static void lay_workspace(belay_range range, belay_site site) {
  for (uintptr_t next = range.begin; next < range.end;) {
    const belay_range *gap = belay_ranges_first(&gaps, (belay_range){next, range.end});
    const belay_range written = {next, gap ? gap->begin : range.end};
    next = gap ? gap->end : range.end;
    if (written.begin < written.end) add_gap((belay_gap){written, site, true});
  }
}

static void mark_access(const belay_access *access) {
  if (!belay_ranges_first(&gaps, access->range)) return;
  const belay_byte_runs all = belay_view_byte_runs(&access->view);
  if (all.size_bytes > 0 && belay_dims_product(all.dims, all.rank) <= MAX_RUNS)
    mark_runs(&all, all.rank, access->range.begin);
  else
    mark_written(access->range);
}

void belay_contents_touch(const belay_access *access, belay_site site) {
  if (access->flags & BELAY_ACCESS_VAGUE) {
    if (belay_access_writes(access)) belay_contents_forget(access->range);
    return;
  }
  poison_around(access->range);
  if (!belay_access_writes(access) || (access->flags & BELAY_ACCESS_ON_HOST)) return;
  if (access->flags & BELAY_ACCESS_WORKSPACE)
    lay_workspace(access->range, site);
  else
    mark_access(access);
}

// ---- Moves

// The elements in each row that is dense on both sides.
static int64_t row_length(const belay_view *from, const belay_view *to) {
  int64_t length = 1;
  for (int32_t d = to->rank - 1; d >= 0; --d) {
    if (to->dims[d] != 1 && (from->strides[d] != length || to->strides[d] != length)) break;
    length *= to->dims[d];
  }
  return length;
}

bool belay_contents_can_carry(const belay_view *from, const belay_view *to) {
  return from->rank == to->rank && from->numel == to->numel && to->numel > 0 &&
         belay_dtype_size(from->dtype) > 0 && belay_dtype_size(to->dtype) > 0 &&
         to->numel / row_length(from, to) <= MAX_RUNS;
}

static uintptr_t address_of(const belay_view *view, int64_t element) {
  int64_t offset = 0;
  for (int32_t d = view->rank - 1; d >= 0; element /= view->dims[d--])
    offset += element % view->dims[d] * view->strides[d];
  return (uintptr_t)view->data + (uintptr_t)(offset * belay_dtype_size(view->dtype));
}

// Lists the gaps of `from` as they will lie in `to`.
static void project_gaps(const belay_view *from, const belay_view *to, belay_bytes *out_gaps) {
  const int64_t length = row_length(from, to);
  const size_t from_size = (size_t)belay_dtype_size(from->dtype);
  const size_t to_size = (size_t)belay_dtype_size(to->dtype);
  for (int64_t first = 0; first < to->numel; first += length) {
    const belay_range row =
        belay_range_at((void *)address_of(from, first), (size_t)length * from_size);
    const uintptr_t target = address_of(to, first);
    for (const belay_gap *gap = belay_ranges_first(&gaps, row); gap;
         gap = belay_ranges_next(row, gap)) {
      belay_gap *moved = out_gaps->size < MAX_RUNS * sizeof *moved
                             ? belay_bytes_extend(out_gaps, sizeof *moved)
                             : NULL;
      if (!moved) return;
      const belay_range part = belay_range_common(gap->range, row);
      *moved = *gap;
      moved->range =
          (belay_range){target + (part.begin - row.begin) / from_size * to_size,
                        target + (part.end - row.begin + from_size - 1) / from_size * to_size};
    }
  }
}

void belay_contents_carry(const belay_access *from, const belay_access *to) {
  static belay_bytes moved;  // only keeps its memory between calls
  moved.size = 0;
  if (belay_ranges_first(&gaps, from->range) && belay_contents_can_carry(&from->view, &to->view))
    project_gaps(&from->view, &to->view, &moved);
  poison_around(to->range);
  mark_access(to);
  for (size_t i = 0; i < moved.size / sizeof(belay_gap); ++i) add_gap(((belay_gap *)moved.data)[i]);
}

// ---- Reads

bool belay_contents_find_gap(const belay_access *access, belay_gap *out_gap) {
  const belay_range range = access->range;
  const bool uses_all = access->flags & BELAY_ACCESS_USES_ALL;
  bool found = false;
  uintptr_t written_begin = range.begin;
  int tries = 0;
  for (const belay_gap *gap = belay_ranges_first(&gaps, range); gap && tries++ < MAX_RUNS;
       gap = belay_ranges_next(range, gap)) {
    if (!found && belay_access_meets_range(access, gap->range)) {
      found = true;
      *out_gap = *gap;
      out_gap->range = belay_range_common(gap->range, range);
      if (uses_all) return true;
    }
    // An access that picks its elements is at fault only if there is no written one to pick.
    if (!uses_all && written_begin < gap->range.begin &&
        belay_access_meets_range(access, (belay_range){written_begin, gap->range.begin}))
      return false;
    written_begin = gap->range.end;
  }
  return found && written_begin >= range.end;
}
