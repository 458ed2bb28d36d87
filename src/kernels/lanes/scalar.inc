// What the lanes of one number share. E is defined.
#include "kernels/lanes/lane.h"

typedef E T;
#define LANE_WIDTH 1
#define lane_any(mask) (mask)
#define lane_merge(count, a, b) (a)
#define lane_rotate(x, by) (x)

static inline T lane_load(const void *from, int64_t count) {
  T x;
  memcpy(&x, from, (size_t)count * sizeof x);
  return x;
}
static inline T lane_repeat(const void *from) { return lane_load(from, 1); }
static inline void lane_store(void *to, int64_t count, T x) {
  memcpy(to, &x, (size_t)count * sizeof x);
}
