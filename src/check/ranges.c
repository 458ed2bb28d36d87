// A skip list. An entry's links lie in front of it, the lowest level nearest, and the head's links
// lie in front of an entry that does not exist.
#include "check/ranges.h"

#include <stdlib.h>
#include <string.h>

#include "base/table.h"

static bool has_lost_one;

bool belay_ranges_have_lost_one(void) { return has_lost_one; }

static belay_range **link_of(const belay_range *entry, int level) {
  return (belay_range **)entry - 1 - level;
}

// On each level, the last entry that ends at or below an address.
typedef struct path {
  const belay_range *before[BELAY_RANGES_LEVELS];
} path;

static const belay_range *head_of(const belay_ranges *ranges) {
  return (const belay_range *)(ranges->head + BELAY_RANGES_LEVELS);
}

// Gives the first entry that ends above `address`.
static inline belay_range *search(const belay_ranges *ranges, uintptr_t address, path *out_path) {
  const belay_range *at = head_of(ranges);
  for (int level = out_path ? BELAY_RANGES_LEVELS - 1 : ranges->top_level; level >= 0; --level) {
    for (const belay_range *next = NULL; (next = *link_of(at, level)) && next->end <= address;)
      at = next;
    if (out_path) out_path->before[level] = at;
  }
  return *link_of(at, 0);
}

static void *if_it_meets(belay_range *entry, belay_range range) {
  return entry && entry->begin < range.end ? entry : NULL;
}

void *belay_ranges_first(const belay_ranges *ranges, belay_range range) {
  return if_it_meets(search(ranges, range.begin, NULL), range);
}

void *belay_ranges_next(belay_range range, const void *entry) {
  return if_it_meets(*link_of(entry, 0), range);
}

static belay_range *insert(belay_ranges *ranges, const path *place, const void *entry) {
  // One entry in four reaches the next level.
  const uint64_t dice = belay_hash_word(0, ++ranges->insertions);
  const int top = __builtin_ctzll(dice | UINT64_C(1) << 2 * (BELAY_RANGES_LEVELS - 1)) / 2;
  void **links = malloc((size_t)(top + 1) * sizeof *links + ranges->entry_bytes);
  if (!links) {
    has_lost_one = true;
    return NULL;
  }
  belay_range *added = memcpy((void *)(links + top + 1), entry, ranges->entry_bytes);
  for (int level = 0; level <= top; ++level) {
    *link_of(added, level) = *link_of(place->before[level], level);
    *link_of(place->before[level], level) = added;
  }
  if (top > ranges->top_level) ranges->top_level = top;
  ++ranges->count;
  return added;
}

static void remove_next(belay_ranges *ranges, const path *place) {
  const belay_range *entry = *link_of(place->before[0], 0);
  int level = 0;
  for (; level < BELAY_RANGES_LEVELS && *link_of(place->before[level], level) == entry; ++level)
    *link_of(place->before[level], level) = *link_of(entry, level);
  free((void *)link_of(entry, level - 1));
  --ranges->count;
}

// `place` leads to the start of `range`, and still does afterwards.
static void cut(belay_ranges *ranges, belay_range range, path *place) {
  belay_range *entry = if_it_meets(*link_of(place->before[0], 0), range);
  if (entry && entry->begin < range.begin) {
    const uintptr_t end = entry->end;
    entry->end = range.begin;
    (void)search(ranges, range.begin, place);
    belay_range *upper = end > range.end ? insert(ranges, place, entry) : NULL;
    if (upper) *upper = (belay_range){range.end, end};
  }
  while ((entry = if_it_meets(*link_of(place->before[0], 0), range)) && entry->end <= range.end)
    remove_next(ranges, place);
  if (entry) entry->begin = range.end;
}

void belay_ranges_erase(belay_ranges *ranges, belay_range range) {
  path place;
  (void)search(ranges, range.begin, &place);
  if (range.begin < range.end) cut(ranges, range, &place);
}

void *belay_ranges_put(belay_ranges *ranges, const void *entry) {
  const belay_range range = *(const belay_range *)entry;
  if (range.begin >= range.end) return NULL;
  path place;
  belay_range *same = search(ranges, range.begin, &place);
  if (same && same->begin == range.begin && same->end == range.end)
    return memcpy(same, entry, ranges->entry_bytes);
  cut(ranges, range, &place);
  return insert(ranges, &place, entry);
}
