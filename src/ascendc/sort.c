// Sorting and merging: descending and stable, on records with a score at byte 0 and an index at 4.
#include <math.h>
#include <stdlib.h>

#include "ascendc/watch.h"
#include "belay/half.h"

enum { RECORD = 8, MAX_SORTED = 32 * 255, RUNS = 4 };

typedef struct entry {
  uint32_t score, index;
  uint64_t rank;  // what decides the order, and below it the position
  uint8_t mark;
} entry;

// Rises with the score. NaN is above everything.
static uint32_t key_of(aclDataType dtype, const char *score) {
  uint32_t bits = 0;
  memcpy(&bits, score, dtype == ACL_FLOAT ? 4 : 2);
  const float value =
      dtype == ACL_FLOAT ? belay_f32_from_bits(bits) : belay_f16_to_f32((uint16_t)bits);
  if (isnan(value)) return UINT32_MAX;
  bits = belay_f32_bits(value + 0.0F);
  return bits >> 31 ? ~bits : bits | UINT32_C(1) << 31;
}

static int by_rank(const void *left, const void *right) {
  const uint64_t a = ((const entry *)left)->rank;
  const uint64_t b = ((const entry *)right)->rank;
  return (a > b) - (a < b);
}

void belay_core_sort(const belay_core_line *at, belay_core_tensor to, belay_core_tensor scores,
                     belay_core_tensor indices, uint32_t count, uint32_t run) {
  belay_core *core = belay_core_begin(at, BELAY_PIPE_V);
  if (!core) return;
  if (count > MAX_SORTED)
    belay_core_fault(core, "has %d repeats, but takes 0 to 255", (int32_t)count / 32);
  const int64_t size = belay_core_size(scores);
  belay_core_use(core, scores, "the scores", count * size, false);
  belay_core_use(core, indices, "the indices", 4 * (int64_t)count, false);
  belay_core_use(core, to, "dst", RECORD * (int64_t)count, true);
  entry entries[MAX_SORTED];
  for (uint32_t first = 0; first < count; first += run) {
    for (uint32_t i = 0; i < run; ++i) {
      const char *score = scores.address + (first + i) * size;
      entries[i] = (entry){.rank = (uint64_t)~key_of(scores.dtype, score) << 32 | i,
                           .mark = belay_junk_read(core, score, size)};
      memcpy(&entries[i].score, score, (size_t)size);
      memcpy(&entries[i].index, indices.address + 4 * (size_t)(first + i), 4);
    }
    qsort(entries, run, sizeof *entries, by_rank);
    for (uint32_t i = 0; i < run; ++i) {
      char *record = memcpy(to.address + RECORD * (size_t)(first + i), &entries[i], RECORD);
      belay_junk_write(core, record, RECORD, entries[i].mark);
    }
  }
}

static void merge_once(belay_core *core, belay_core_tensor to, const belay_core_tensor *runs,
                       const uint16_t *lengths, int run_count, bool stops_at_first_end) {
  uint16_t *taken = memset(core->merged, 0, sizeof core->merged);
  for (int64_t count = 0;; ++count) {
    int best = -1;
    uint32_t best_key = 0;
    for (int k = 0; k < run_count; ++k) {
      if (taken[k] == lengths[k]) {
        if (stops_at_first_end && lengths[k] > 0) return;
        continue;
      }
      const uint32_t key = key_of(to.dtype, runs[k].address + RECORD * taken[k]);
      if (best >= 0 && key <= best_key) continue;
      best = k;
      best_key = key;
    }
    if (best < 0) return;
    belay_junk_move(core, to.address + RECORD * count, runs[best].address + RECORD * taken[best]++,
                    RECORD);
  }
}

void belay_core_merge(const belay_core_line *at, belay_core_tensor to,
                      const belay_core_tensor runs[4], const uint16_t lengths[4],
                      uint32_t valid_bits, uint32_t repeats, bool stops_at_first_end) {
  belay_core *core = belay_core_begin(at, BELAY_PIPE_V);
  if (!core) return;
  if (valid_bits != 3 && valid_bits != 7 && valid_bits != 15)
    belay_core_fault(core, "has the validBit %u, but takes 3, 7 or 15", valid_bits);
  const int run_count = __builtin_popcount(valid_bits);
  int64_t total_bytes = 0;
  for (int k = 0; k < run_count; ++k) total_bytes += RECORD * lengths[k];
  for (uint32_t repeat = 0; repeat < repeats; ++repeat) {
    belay_core_tensor moved[RUNS];
    for (int k = 0; k < run_count; ++k) {
      moved[k] = belay_core_offset(runs[k], repeat * total_bytes);
      if (lengths[k] > 0) belay_core_expect(core, moved[k], "a run", BELAY_CORE_UB, RECORD);
      belay_core_touch(core, moved[k], "a run", belay_one_row(RECORD * lengths[k]), false);
    }
    const belay_core_tensor out = belay_core_offset(to, repeat * total_bytes);
    belay_core_expect(core, out, "dst", BELAY_CORE_UB, RECORD);
    belay_core_touch(core, out, "dst", belay_one_row(total_bytes), true);
    merge_once(core, out, moved, lengths, run_count, stops_at_first_end);
  }
}

void belay_core_merged_counts(uint16_t out_counts[4]) {
  const belay_core *core = belay_core_current();
  memcpy(out_counts, core->merged, sizeof core->merged);
}

void belay_core_extract(const belay_core_line *at, belay_core_tensor scores,
                        belay_core_tensor indices, belay_core_tensor records, uint32_t count) {
  belay_core *core = belay_core_begin(at, BELAY_PIPE_V);
  if (!core) return;
  const int64_t size = belay_core_size(scores);
  belay_core_use(core, records, "src", RECORD * (int64_t)count, false);
  belay_core_use(core, scores, "the scores", count * size, true);
  belay_core_use(core, indices, "the indices", 4 * (int64_t)count, true);
  for (int64_t i = 0; i < count; ++i) {
    belay_junk_move(core, core->lanes, records.address + RECORD * i, RECORD);
    belay_junk_move(core, scores.address + i * size, core->lanes, size);
    belay_junk_move(core, indices.address + 4 * i, core->lanes + 4, 4);
  }
}
