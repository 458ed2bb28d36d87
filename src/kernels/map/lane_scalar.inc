// What the lanes of one element share. T is defined.
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef bool M;
#define LANE_WIDTH 1
#define K(constant) ((T)(constant))

static inline T lane_load(const void *from, int64_t count) {
  T x;
  memcpy(&x, from, (size_t)count * sizeof x);
  return x;
}
static inline T lane_repeat(const void *from) { return lane_load(from, 1); }
static inline void lane_store(void *to, int64_t count, T x) {
  memcpy(to, &x, (size_t)count * sizeof x);
}

static inline T m_select(M mask, T a, T b) { return mask ? a : b; }
static inline T m_number(M mask) { return mask; }
static inline M m_not(M mask) { return !mask; }
