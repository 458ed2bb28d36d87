// A stream has a lane, which is its index in every clock, only while it knows something that the
// host does not. A lane's ticks never restart, so old snapshots stay true when it is reused.
#include "check/order.h"

#include <stdlib.h>

// A queue holds fewer launches than this, so what is forgotten has usually run.
enum { MAX_LANES = 128, MAX_LANE_WORKS = 8192, MAX_LANE_ACCESSES = 1 << 17 };
// Views that interleave meet in the index and share no byte. This many works are tried for one.
enum { MAX_NEAR_MISSES = 64 };
enum { READ, WRITTEN };

// The newest work that has touched a range. It has been forgotten if its tick is too low.
typedef struct touch {
  belay_range range;
  uint64_t tick;
  belay_work *work;
} touch;

typedef struct lane {
  aclrtStream stream;  // null while it is free
  belay_work *oldest;
  belay_work *newest;
  int64_t access_count;
  // What its work up to `indexed` has read and written. Only a question from elsewhere extends it,
  // so a program with one stream pays little.
  belay_ranges index[2];
  belay_work *indexed;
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

static void drop_index(lane *self) {
  self->indexed = NULL;
  belay_ranges_erase(&self->index[READ], BELAY_EVERYWHERE);
  belay_ranges_erase(&self->index[WRITTEN], BELAY_EVERYWHERE);
}

static void forget_oldest(lane *self) {
  belay_work *work = self->oldest;
  self->oldest = work->newer;
  *(work->newer ? &work->newer->older : &self->newest) = NULL;
  self->access_count -= work->access_count;
  if (self->indexed == work) drop_index(self);
  belay_work_release(work);
}

static void extend_index(lane *self) {
  // Each access makes at most two entries, so most of these would be of forgotten work.
  if (self->index[READ].count + self->index[WRITTEN].count > 4 * (size_t)self->access_count)
    drop_index(self);
  for (belay_work *work = self->indexed ? self->indexed->newer : self->oldest; work;
       work = work->newer)
    for (const belay_access *each = work->accesses; each < work->accesses + work->access_count;
         ++each)
      belay_ranges_put(&self->index[belay_access_writes(each) ? WRITTEN : READ],
                       &(touch){each->range, work->tick, work});
  self->indexed = self->newest;
}

void belay_order_destroy(belay_order *order) {
  for (int i = 0; order && i < order->lane_count; ++i)
    while (order->lanes[i].oldest) forget_oldest(&order->lanes[i]);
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
  self->index[READ].entry_bytes = self->index[WRITTEN].entry_bytes = sizeof(touch);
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

// The same within one lane, among its work after the tick `known`.
static belay_work *find_in_lane(lane *self, uint64_t known, const belay_access *access,
                                const belay_access **out_access) {
  if (!self->oldest || self->newest->tick <= known) return NULL;
  if (known < self->oldest->tick) known = self->oldest->tick - 1;
  extend_index(self);
  belay_work *newest_miss = NULL;
  int misses = 0;
  for (int side = WRITTEN; side >= (belay_access_writes(access) ? READ : WRITTEN); --side) {
    for (const touch *each = belay_ranges_first(&self->index[side], access->range);
         each && misses < MAX_NEAR_MISSES; each = belay_ranges_next(access->range, each)) {
      if (each->tick <= known) continue;
      *out_access = belay_work_conflict(each->work, access);
      if (*out_access) return each->work;
      if (!newest_miss || each->tick > newest_miss->tick) newest_miss = each->work;
      ++misses;
    }
  }
  // A near miss may hide older work in the same range.
  belay_work *work = newest_miss;
  for (int i = 0; work && work->tick > known && i < MAX_NEAR_MISSES; ++i, work = work->older) {
    *out_access = belay_work_conflict(work, access);
    if (*out_access) return work;
  }
  return NULL;
}

belay_work *belay_order_find_race(belay_order *order, aclrtStream stream,
                                  const belay_access *access, const belay_access **out_access) {
  const lane *self = stream ? find_lane(order, stream) : NULL;
  belay_work *found = NULL;
  for (int i = 0; !found && i < order->lane_count; ++i)
    found = find_in_lane(&order->lanes[i], self ? self->clock[i] : 0, access, out_access);
  return found;
}
