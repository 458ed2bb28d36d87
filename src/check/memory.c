#include "check/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "check/checker.h"
#include "check/contents.h"
#include "check/guards.h"
#include "check/report.h"
#include "runtime/runtime.h"

// On the CPU, large blocks in quarantine keep their addresses but not their pages.
enum { MAX_QUARANTINED = 1024, MAX_RESIDENT_BYTES = 16 << 20 };
#define MAX_QUARANTINED_BYTES ((size_t)4 << 30)

// AddressSanitizer guards the slack.
#if defined(__SANITIZE_ADDRESS__)
enum { USABLE_SLACK_BYTES = 0 };
#else
enum { USABLE_SLACK_BYTES = BELAY_MEMORY_SLACK_BYTES };
#endif

static belay_ranges blocks = {.entry_bytes = sizeof(belay_region)};  // and mappings
static belay_ranges reservations = {.entry_bytes = sizeof(belay_region)};
static belay_ranges pieces = {.entry_bytes = sizeof(belay_region)};

static struct {
  belay_memory ring[MAX_QUARANTINED];
  size_t first;
  size_t count;
  size_t size_bytes;
  size_t resident_bytes;
} quarantine;

static const struct {
  const char *noun;
  const char *maker;
  const char *freer;
} kinds[] = {
    [BELAY_MEMORY_DEVICE] = {"device memory block", "aclrtMalloc", "aclrtFree"},
    [BELAY_MEMORY_PINNED] = {"pinned memory block", "aclrtMallocHost", "aclrtFreeHost"},
    [BELAY_MEMORY_RESERVED] = {"address reservation", "aclrtReserveMemAddress",
                               "aclrtReleaseMemAddress"},
};

static belay_range range_of(const belay_memory *memory) {
  return belay_range_at(memory->address, memory->size_bytes);
}

static belay_ranges *table_of(belay_memory_kind kind) {
  return kind == BELAY_MEMORY_RESERVED ? &reservations : &blocks;
}

static belay_party allocation_of(const belay_region *region) {
  return (belay_party){.role = "allocated by", .site = region->made};
}

// ---- The life of a block

void belay_regions_add(const belay_memory *memory, bool is_new) {
  belay_region region = {.range = range_of(memory),
                         .kind = memory->kind,
                         .ordinal = memory->ordinal,
                         .is_borrowed = memory->is_borrowed,
                         .is_shared = memory->is_shared};
  region.is_mapping = belay_ranges_find(&reservations, region.range.begin) != NULL;
  region.made = belay_site_here(region.is_mapping    ? "aclrtMapMem"
                                : region.is_borrowed ? "aclrtHostRegister"
                                                     : kinds[region.kind].maker);
  belay_ranges_put(table_of(region.kind), &region);
  if (region.kind == BELAY_MEMORY_RESERVED) return;
  if (is_new) belay_contents_poison(region.range, region.kind == BELAY_MEMORY_DEVICE);
  if (region.kind != BELAY_MEMORY_DEVICE) return;
  if (is_new) belay_contents_reset(region.range, region.made);
  belay_guards_add_device(region.range, region.made);
}

// Its pages are about to be copied, and what others write in them goes unseen.
void belay_regions_share(const belay_memory *memory) {
  belay_region *region = belay_ranges_find(&blocks, (uintptr_t)memory->address);
  if (region) region->is_shared = true;
  belay_contents_forget(range_of(memory));
  belay_guards_remove(range_of(memory));
}

void belay_regions_free(const belay_memory *memory, belay_order *order) {
  const belay_range range = range_of(memory);
  belay_contents_forget(range);
  belay_guards_remove(range);
  belay_ranges_erase(&pieces, range);
  belay_region *region = belay_ranges_find(table_of(memory->kind), range.begin);
  if (!region) return;
  region->freed = belay_site_here(region->is_mapping    ? "aclrtUnmapMem"
                                  : region->is_borrowed ? "aclrtHostUnregister"
                                                        : kinds[region->kind].freer);
  if (memory->is_workspace) return;
  int64_t layout[4];
  const belay_access all =
      belay_access_to_range(range, "the block", BELAY_ACCESS_WRITES | BELAY_ACCESS_FREES, layout);
  const belay_access *used = NULL;
  const belay_work *user = belay_order_find_race(order, NULL, &all, &used);
  if (user)
    belay_report(
        &(belay_finding){
            BELAY_RULE_USE_AFTER_FREE,
            {NULL, region->freed, &all},
            {belay_party_of("still used by", user, used), allocation_of(region)},
            .fix =
                "Wait for the stream, or for an event recorded after that work, before the free."},
        "%s frees memory that %s, queued on stream %d, %s as %s", region->freed.call,
        user->site.call, user->stream_id, belay_access_verb(used), used->name);
  if (memory->is_borrowed) belay_ranges_erase(&blocks, range);
}

static void report_second_free(belay_site site, const belay_region *region) {
  belay_report(
      &(belay_finding){BELAY_RULE_USE_AFTER_FREE,
                       {.site = site},
                       {{.role = "freed by", .site = region->freed}, allocation_of(region)},
                       .fix = "Free each block once."},
      "%s frees the block at %#" PRIxPTR " again", site.call, region->range.begin);
}

void belay_regions_explain_free(const belay_memory *memory) {
  const belay_site site = belay_site_here(kinds[memory->kind].freer);
  const belay_region *region =
      belay_ranges_find(table_of(memory->kind), (uintptr_t)memory->address);
  if (region && region->freed.call) {
    report_second_free(site, region);
    return;
  }
  belay_finding finding = {BELAY_RULE_WRONG_MEMORY,
                           {.site = site},
                           .fix =
                               "Free a block by the address that its allocation gave, with the "
                               "call that belongs to that one."};
  if (region) finding.others[0] = allocation_of(region);
  belay_report(&finding, "%s fails: %s", site.call, belay_message());
}

static size_t resident_bytes(const belay_memory *memory) {
  return memory->size_bytes < BELAY_MEMORY_GRANULE_BYTES ||
                 !belay_runtime.backend->shares_host_memory
             ? memory->size_bytes + BELAY_MEMORY_SLACK_BYTES
             : 0;
}

static void give_back(belay_memory *memory) {
  if (memory->kind != BELAY_MEMORY_PHYSICAL) {
    const belay_range range = range_of(memory);
    for (const belay_region *region = belay_ranges_first(&blocks, range); region;
         region = belay_ranges_next(range, region))
      if (region->is_kept) return;
    belay_ranges_erase(&blocks, range);
    belay_ranges_erase(&reservations, range);
  }
  belay_runtime.backend->free(memory);
}

static void hold_back(const belay_memory *memory) {
  while (quarantine.count == MAX_QUARANTINED ||
         (quarantine.count > 0 && (quarantine.resident_bytes > MAX_RESIDENT_BYTES ||
                                   quarantine.size_bytes > MAX_QUARANTINED_BYTES))) {
    belay_memory *oldest = &quarantine.ring[quarantine.first];
    quarantine.first = (quarantine.first + 1) % MAX_QUARANTINED;
    --quarantine.count;
    quarantine.size_bytes -= oldest->size_bytes;
    quarantine.resident_bytes -= resident_bytes(oldest);
    give_back(oldest);
  }
  if (resident_bytes(memory) == 0)
    (void)madvise(memory->address, memory->size_bytes, MADV_DONTNEED);
  quarantine.ring[(quarantine.first + quarantine.count++) % MAX_QUARANTINED] = *memory;
  quarantine.size_bytes += memory->size_bytes;
  quarantine.resident_bytes += resident_bytes(memory);
}

void belay_regions_dispose(belay_memory *memory) {
  belay_checker_lock();
  if (memory->kind == BELAY_MEMORY_DEVICE || memory->kind == BELAY_MEMORY_PINNED)
    hold_back(memory);
  else
    give_back(memory);
  belay_checker_unlock();
}

// ---- Accesses

const belay_region *belay_regions_find_block(uintptr_t address) {
  return belay_ranges_find(&blocks, address);
}

// Whether the device can touch all of `access`. It is slow, but only a faulty program gets here.
static bool is_accessible(const belay_access *access) {
  if (!belay_runtime.backend->shares_host_memory) return false;
  FILE *maps = fopen("/proc/self/maps", "re");
  if (!maps) return false;
  uintptr_t reached = access->range.begin;
  char *line = NULL;
  for (size_t capacity = 0; reached < access->range.end && getline(&line, &capacity, maps) > 0;) {
    char *rest = NULL;
    const uintptr_t begin = strtoull(line, &rest, 16);
    const uintptr_t end = strtoull(rest + 1, &rest, 16);
    if (begin <= reached && reached < end && rest[1] == 'r' &&
        (rest[2] == 'w' || !belay_access_writes(access)))
      reached = end;
  }
  free(line);
  (void)fclose(maps);
  return access->range.begin < access->range.end && reached >= access->range.end;
}

// The block with `address` in it or in its slack.
static belay_region *find_block(uintptr_t address) {
  belay_region *block = belay_ranges_find(&blocks, address);
  if (block || address < BELAY_MEMORY_SLACK_BYTES) return block;
  block = belay_ranges_first(&blocks, (belay_range){address - BELAY_MEMORY_SLACK_BYTES, address});
  return block && !block->is_mapping && !block->is_borrowed ? block : NULL;
}

// Live mappings that follow each other are one allocation.
static belay_range reach_of(const belay_region *block, uintptr_t wanted_end) {
  belay_range reach = block->range;
  while (block->is_mapping && reach.end < wanted_end &&
         (block = belay_ranges_find(&blocks, reach.end)) != NULL && block->is_mapping &&
         !block->freed.call)
    reach.end = block->range.end;
  return reach;
}

static void check_within(belay_party self, const belay_region *region, belay_range reach) {
  const belay_access *access = self.access;
  if (region->freed.call) {
    belay_report(
        &(belay_finding){
            BELAY_RULE_USE_AFTER_FREE,
            self,
            {{.role = "freed by", .site = region->freed}, allocation_of(region)},
            .fix = "Keep the memory until its last use has run, and capture a graph again "
                   "when its memory is replaced."},
        "%s %s %s in memory that has been freed", self.site.call, belay_access_verb(access),
        access->name);
  } else if (!belay_range_holds(reach, access->range)) {
    const bool is_before = access->range.begin < reach.begin;
    belay_report(&(belay_finding){access->flags & BELAY_ACCESS_WORKSPACE ? BELAY_RULE_WORKSPACE
                                                                         : BELAY_RULE_OUT_OF_BOUNDS,
                                  self,
                                  {allocation_of(region)},
                                  .fix = "Allocate enough for all of it; sizes count bytes, but a "
                                         "tensor's offset and strides count elements."},
                 "%s %s %s up to %zu bytes %s of its allocation, the %zu bytes at %#" PRIxPTR,
                 self.site.call, belay_access_verb(access), access->name,
                 is_before ? reach.begin - access->range.begin : access->range.end - reach.end,
                 is_before ? "before the start" : "past the end", belay_range_bytes(reach),
                 reach.begin);
  }
}

static void report_side(belay_party self, const belay_region *block, const char *actual,
                        belay_side side) {
  belay_finding finding = {
      BELAY_RULE_WRONG_MEMORY, self,
      .fix = self.access->tensor || (self.access->flags & BELAY_ACCESS_WORKSPACE)
                 ? "Give operators memory from aclrtMalloc, and fill it with aclrtMemcpy."
                 : "Make the kind of the copy agree with its two pointers; the destination comes "
                   "first."};
  if (block) finding.others[0] = allocation_of(block);
  belay_report(&finding, "%s %s %s as %s memory, but it is %s", self.site.call,
               belay_access_verb(self.access), self.access->name,
               side == BELAY_SIDE_DEVICE ? "device" : "host", actual);
}

static belay_placement_verdict check_outside_blocks(belay_party self, belay_side side) {
  const belay_region *reserved = belay_ranges_find(&reservations, self.access->range.begin);
  if (reserved)
    belay_report(&(belay_finding){BELAY_RULE_OUT_OF_BOUNDS,
                                  self,
                                  {allocation_of(reserved)},
                                  .fix = "Map physical memory there first, with aclrtMapMem."},
                 "%s %s %s at addresses that are reserved but not mapped", self.site.call,
                 belay_access_verb(self.access), self.access->name);
  else if (side == BELAY_SIDE_DEVICE)
    report_side(self, NULL, "host memory, or was freed long ago", side);
  const bool is_doubtful = reserved || side == BELAY_SIDE_DEVICE;
  return (belay_placement_verdict){is_doubtful && !is_accessible(self.access), !reserved, -1};
}

belay_placement_verdict belay_regions_check(belay_site site, const belay_access *access,
                                            uintptr_t base, belay_side side) {
  const belay_party self = {NULL, site, access};
  belay_region *block = find_block(base);
  if (!block) block = find_block(base = access->range.begin);
  if (!block || (block->is_borrowed && !belay_range_holds(block->range, access->range)))
    return check_outside_blocks(self, side);

  const bool is_on_host = block->kind == BELAY_MEMORY_PINNED;
  if (is_on_host ? side == BELAY_SIDE_DEVICE && !block->is_shared : side == BELAY_SIDE_HOST)
    report_side(self, block, is_on_host ? "pinned host memory" : "device memory", side);
  belay_range reach = reach_of(block, access->range.end);
  const belay_region *piece = belay_ranges_find(&pieces, base);
  check_within(self, piece ? piece : block, piece ? piece->range : reach);

  block->is_kept = block->is_kept || block->freed.call;
  if (!block->is_mapping) reach.end += USABLE_SLACK_BYTES;
  const bool is_safe =
      belay_range_holds(reach, access->range) || (block->is_mapping && is_accessible(access));
  return (belay_placement_verdict){!is_safe, is_on_host, is_on_host ? -1 : block->ordinal};
}

// ---- Pieces

belay_status belay_regions_add_piece(belay_range range) {
  const belay_region *block = belay_ranges_find(&blocks, range.begin);
  if (!block || block->freed.call || range.end < range.begin ||
      !belay_range_holds(reach_of(block, range.end), range))
    return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                      "address is %#" PRIxPTR
                      " and size_bytes is %zu, but they must lie in one live allocation",
                      range.begin, belay_range_bytes(range));
  const belay_region piece = {
      .range = range, .kind = block->kind, .made = belay_site_here("belay_annotate_allocate")};
  const belay_region *other = belay_ranges_first(&pieces, range);
  while (other && other->freed.call) other = belay_ranges_next(range, other);
  if (other) {
    belay_message_set("the %zu bytes at %#" PRIxPTR
                      " overlap a piece that is in use, the %zu bytes at %#" PRIxPTR,
                      belay_range_bytes(range), range.begin, belay_range_bytes(other->range),
                      other->range.begin);
    belay_report(
        &(belay_finding){
            BELAY_RULE_OVERLAP,
            {.site = piece.made},
            {allocation_of(other)},
            .fix = "Have the pool take a piece back before it hands the bytes out again."},
        "%s", belay_message());
    return BELAY_RT_INVALID_ARGUMENT;
  }
  belay_ranges_put(&pieces, &piece);
  if (piece.kind == BELAY_MEMORY_DEVICE && !block->is_shared)
    belay_contents_reset(range, piece.made);
  return BELAY_OK;
}

belay_status belay_regions_free_piece(uintptr_t address) {
  const belay_site site = belay_site_here("belay_annotate_free");
  belay_region *piece = belay_ranges_find(&pieces, address);
  if (piece && piece->freed.call) report_second_free(site, piece);
  if (!piece || piece->freed.call || piece->range.begin != address)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                      "address is %#" PRIxPTR ", but must be the start of a piece that is in use",
                      address);
  piece->freed = site;
  return BELAY_OK;
}

// ---- The whole

static belay_region *next_region(const belay_region *region) {
  belay_ranges *table = region ? table_of(region->kind) : &blocks;
  belay_region *next = region ? belay_ranges_next(BELAY_EVERYWHERE, region)
                              : belay_ranges_first(table, BELAY_EVERYWHERE);
  return next || table != &blocks ? next : belay_ranges_first(&reservations, BELAY_EVERYWHERE);
}

void belay_regions_list_live(void (*visit)(const char *noun, belay_site made, size_t size_bytes)) {
  for (const belay_region *region = next_region(NULL); region; region = next_region(region))
    if (!region->freed.call && !region->is_mapping && !region->is_inherited)
      visit(kinds[region->kind].noun, region->made, belay_range_bytes(region->range));
}

void belay_regions_inherit(void) {
  for (belay_region *region = next_region(NULL); region; region = next_region(region))
    region->is_inherited = true;
}
