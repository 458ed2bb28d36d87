// A stream has a lane, which is its index in every clock, only while it knows something that the
// host does not. A lane's ticks never restart, so old snapshots stay true when it is reused.
#include "check/order.h"

#include <stdlib.h>

// A queue holds fewer launches than this, so what is forgotten has usually run.
enum { MAX_LANES = 128, MAX_LANE_WORKS = 8192, MAX_LANE_ACCESSES = 1 << 17 };
enum { MAX_FOOTPRINT_RANGES = 4096, READ = 0, WRITTEN = 1 };

typedef struct lane {
  aclrtStream stream;  // null while it is free
  belay_work *oldest;
  belay_work *newest;
  int64_t access_count;
  // At least what its work reads and writes, which spares most searches of that work.
  belay_ranges footprint[2];
  uint64_t clock[MAX_LANES];
} lane;

struct belay_order {
  int lane_count;
  uint64_t host[MAX_LANES];
  lane lanes[MAX_LANES];
};

typedef struct snapshot {
  belay_ref ref;
  int count;
  uint64_t clock[];
} snapshot;

belay_order *belay_order_create(void) { return calloc(1, sizeof(belay_order)); }

static void forget_oldest(lane *self) {
  belay_work *work = self->oldest;
  self->oldest = work->newer;
  *(work->newer ? &work->newer->older : &self->newest) = NULL;
  self->access_count -= work->access_count;
  belay_work_release(work);
  if (!self->oldest) self->footprint[READ].entries.size = self->footprint[WRITTEN].entries.size = 0;
}

static void add_to_footprint(lane *self, const belay_access *access) {
  belay_ranges *ranges = &self->footprint[belay_access_writes(access) ? WRITTEN : READ];
  const belay_range *known = belay_ranges_first(ranges, access->range);
  if (known && belay_range_holds(*known, access->range)) return;
  const bool is_full = belay_ranges_count(ranges) >= MAX_FOOTPRINT_RANGES;
  belay_ranges_put(ranges, is_full ? &(belay_range){0, UINTPTR_MAX} : &access->range);
}

static bool may_conflict(const lane *self, const belay_access *access) {
  return belay_ranges_first(&self->footprint[WRITTEN], access->range) ||
         (belay_access_writes(access) && belay_ranges_first(&self->footprint[READ], access->range));
}

void belay_order_destroy(belay_order *order) {
  for (int i = 0; order && i < order->lane_count; ++i) {
    while (order->lanes[i].oldest) forget_oldest(&order->lanes[i]);
    belay_bytes_deinit(&order->lanes[i].footprint[READ].entries);
    belay_bytes_deinit(&order->lanes[i].footprint[WRITTEN].entries);
  }
  free(order);
}

static void join(uint64_t *clock, const uint64_t *other, int count) {
  for (int i = 0; i < count; ++i)
    if (other[i] > clock[i]) clock[i] = other[i];
}

// Drops what the host now knows to have ended.
static void settle(belay_order *order) {
  for (int i = 0; i < order->lane_count; ++i) {
    lane *self = &order->lanes[i];
    if (!self->stream) continue;
    while (self->oldest && self->oldest->tick <= order->host[i]) forget_oldest(self);
    int known = 0;
    while (known < order->lane_count && self->clock[known] <= order->host[known]) ++known;
    if (known == order->lane_count) self->stream = NULL;
  }
}

static lane *find_lane(belay_order *order, aclrtStream stream) {
  for (int i = 0; i < order->lane_count; ++i)
    if (order->lanes[i].stream == stream) return &order->lanes[i];
  return NULL;
}

void belay_order_drain(belay_order *order, aclrtStream stream) {
  const lane *self = find_lane(order, stream);
  if (!self) return;
  join(order->host, self->clock, order->lane_count);
  settle(order);
}

static lane *take_lane(belay_order *order, aclrtStream stream) {
  lane *self = find_lane(order, stream);
  if (!self) self = find_lane(order, NULL);
  if (!self && order->lane_count < MAX_LANES) self = &order->lanes[order->lane_count++];
  if (!self) {
    self = &order->lanes[0];
    belay_order_drain(order, self->stream);
  }
  self->stream = stream;
  self->footprint[READ].entry_bytes = self->footprint[WRITTEN].entry_bytes = sizeof(belay_range);
  return self;
}

void belay_order_add(belay_order *order, aclrtStream stream, belay_work *work) {
  lane *self = take_lane(order, stream);
  ++work->references;
  work->tick = ++self->clock[self - order->lanes];
  work->older = self->newest;
  *(self->newest ? &self->newest->newer : &self->oldest) = work;
  self->newest = work;
  self->access_count += work->access_count;
  for (int32_t i = 0; i < work->access_count; ++i) add_to_footprint(self, &work->accesses[i]);
  while (self->oldest != work && (work->tick - self->oldest->tick >= MAX_LANE_WORKS ||
                                  self->access_count > MAX_LANE_ACCESSES))
    forget_oldest(self);
}

static void destroy_snapshot(belay_ref *ref) { free(ref); }

belay_ref *belay_order_snapshot(belay_order *order, aclrtStream stream) {
  const lane *self = find_lane(order, stream);
  const int count = self ? order->lane_count : 0;
  snapshot *taken = calloc(1, sizeof *taken + (size_t)count * sizeof *taken->clock);
  if (!taken) return NULL;
  belay_ref_init(&taken->ref, destroy_snapshot);
  taken->count = count;
  if (self) join(taken->clock, self->clock, count);
  return &taken->ref;
}

void belay_order_follow(belay_order *order, aclrtStream stream, const belay_ref *taken) {
  uint64_t *clock = stream ? take_lane(order, stream)->clock : order->host;
  if (taken) join(clock, ((const snapshot *)taken)->clock, ((const snapshot *)taken)->count);
  for (int i = 0; !taken && i < order->lane_count; ++i)
    join(clock, order->lanes[i].clock, order->lane_count);
  if (!stream) settle(order);
}

belay_work *belay_order_find_race(belay_order *order, aclrtStream stream,
                                  const belay_access *access, const belay_access **out_access) {
  const lane *self = stream ? find_lane(order, stream) : NULL;
  for (int i = 0; i < order->lane_count; ++i) {
    const uint64_t known = self ? self->clock[i] : 0;
    if (order->lanes[i].clock[i] <= known || !may_conflict(&order->lanes[i], access)) continue;
    for (belay_work *work = order->lanes[i].newest; work && work->tick > known;
         work = work->older) {
      *out_access = belay_work_conflict(work, access);
      if (*out_access) return work;
    }
  }
  return NULL;
}
