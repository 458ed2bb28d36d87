// Ranges of addresses that do not overlap, in order. Not thread-safe.
#ifndef BELAY_CHECK_RANGES_H_
#define BELAY_CHECK_RANGES_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The addresses [begin, end).
typedef struct belay_range {
  uintptr_t begin;
  uintptr_t end;
} belay_range;

static inline belay_range belay_range_at(const void *address, size_t size_bytes) {
  return (belay_range){(uintptr_t)address, (uintptr_t)address + size_bytes};
}
static inline size_t belay_range_bytes(belay_range range) { return range.end - range.begin; }
static inline bool belay_range_meets(belay_range a, belay_range b) {
  return a.begin < b.end && b.begin < a.end;
}
static inline bool belay_range_holds(belay_range outer, belay_range inner) {
  return outer.begin <= inner.begin && inner.end <= outer.end;
}
// For two that meet.
static inline belay_range belay_range_common(belay_range a, belay_range b) {
  return (belay_range){a.begin > b.begin ? a.begin : b.begin, a.end < b.end ? a.end : b.end};
}

#define BELAY_EVERYWHERE ((belay_range){0, UINTPTR_MAX})

enum { BELAY_RANGES_LEVELS = 10 };

// Each entry is a struct that starts with its belay_range, and stays where it is until it is
// erased. A search or a change takes logarithmic time. With only `entry_bytes` set, it is empty.
typedef struct belay_ranges {
  size_t entry_bytes;
  size_t count;
  uint64_t insertions;
  int top_level;
  belay_range *head[BELAY_RANGES_LEVELS];
} belay_ranges;

// The first entry that meets `range`, and the one after `entry` that does. Null if there is none.
void *belay_ranges_first(const belay_ranges *ranges, belay_range range);
void *belay_ranges_next(belay_range range, const void *entry);

static inline void *belay_ranges_find(const belay_ranges *ranges, uintptr_t address) {
  return belay_ranges_first(ranges, (belay_range){address, address + 1});
}

// Cuts `range` out of the entries. If memory is too short to split one, its upper part is lost.
void belay_ranges_erase(belay_ranges *ranges, belay_range range);

// Erases the range of `entry`, and adds a copy, which it gives. Null if the range is empty or
// memory is exhausted.
void *belay_ranges_put(belay_ranges *ranges, const void *entry);

// Whether memory has ever been too short for either of those, in any set of ranges.
bool belay_ranges_have_lost_one(void);

#endif  // BELAY_CHECK_RANGES_H_
