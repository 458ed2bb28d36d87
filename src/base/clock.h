// Monotonic time, and deadlines in it.
#ifndef BELAY_BASE_CLOCK_H_
#define BELAY_BASE_CLOCK_H_

#include <stdint.h>
#include <time.h>

#define BELAY_NS_PER_SECOND INT64_C(1000000000)
#define BELAY_NO_DEADLINE INT64_MAX

static inline int64_t belay_now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * BELAY_NS_PER_SECOND + now.tv_nsec;
}

static inline struct timespec belay_timespec(int64_t time_ns) {
  return (struct timespec){time_ns / BELAY_NS_PER_SECOND, time_ns % BELAY_NS_PER_SECOND};
}

#endif  // BELAY_BASE_CLOCK_H_
