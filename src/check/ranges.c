#include "check/ranges.h"

#include <string.h>

static bool has_lost_one;

bool belay_ranges_have_lost_one(void) { return has_lost_one; }

static belay_range *at(const belay_ranges *ranges, size_t index) {
  return (belay_range *)((char *)ranges->entries.data + index * ranges->entry_bytes);
}

// The index of the first entry that ends above `address`.
static size_t search(const belay_ranges *ranges, uintptr_t address) {
  size_t low = 0;
  for (size_t high = belay_ranges_count(ranges); low < high;) {
    const size_t middle = low + (high - low) / 2;
    if (at(ranges, middle)->end <= address)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static void *if_it_meets(const belay_ranges *ranges, size_t index, belay_range range) {
  const bool meets = index < belay_ranges_count(ranges) && at(ranges, index)->begin < range.end;
  return meets ? at(ranges, index) : NULL;
}

void *belay_ranges_first(const belay_ranges *ranges, belay_range range) {
  return if_it_meets(ranges, search(ranges, range.begin), range);
}

void *belay_ranges_next(const belay_ranges *ranges, belay_range range, const void *entry) {
  const size_t offset_bytes = (size_t)((const char *)entry - (const char *)ranges->entries.data);
  return if_it_meets(ranges, offset_bytes / ranges->entry_bytes + 1, range);
}

// Moves the entries from `index` on up by one, which leaves that one in place twice.
static bool open_gap(belay_ranges *ranges, size_t index) {
  const size_t moved_bytes = ranges->entries.size - index * ranges->entry_bytes;
  if (!belay_bytes_extend(&ranges->entries, ranges->entry_bytes)) {
    has_lost_one = true;
    return false;
  }
  memmove(at(ranges, index + 1), at(ranges, index), moved_bytes);
  return true;
}

void belay_ranges_erase(belay_ranges *ranges, belay_range range) {
  size_t first = search(ranges, range.begin);
  const belay_range *lowest = if_it_meets(ranges, first, range);
  if (!lowest) return;
  if (lowest->begin < range.begin) {
    if (lowest->end > range.end && open_gap(ranges, first))
      at(ranges, first + 1)->begin = range.end;
    at(ranges, first++)->end = range.begin;
  }
  const size_t last = search(ranges, range.end);
  belay_range *highest = if_it_meets(ranges, last, range);
  if (highest) highest->begin = range.end;
  if (last <= first) return;
  memmove(at(ranges, first), at(ranges, last), ranges->entries.size - last * ranges->entry_bytes);
  ranges->entries.size -= (last - first) * ranges->entry_bytes;
}

void belay_ranges_put(belay_ranges *ranges, const void *entry) {
  const belay_range range = *(const belay_range *)entry;
  belay_ranges_erase(ranges, range);
  const size_t index = search(ranges, range.begin);
  if (open_gap(ranges, index)) memcpy(at(ranges, index), entry, ranges->entry_bytes);
}
