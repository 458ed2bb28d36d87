// How the CPU's lanes of one element load and store. T is defined.
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define LANE_WIDTH 1

static inline T lane_load(const void *from, int64_t count) {
  T x;
  memcpy(&x, from, (size_t)count * sizeof x);
  return x;
}
static inline T lane_repeat(const void *from) { return lane_load(from, 1); }
static inline void lane_store(void *to, int64_t count, T x) {
  memcpy(to, &x, (size_t)count * sizeof x);
}
