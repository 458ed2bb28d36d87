// The checker's side of device/finding.h.
#ifndef BELAY_CHECK_JUDGE_H_
#define BELAY_CHECK_JUDGE_H_

#include "device/observer.h"

extern const belay_judge belay_checker_judge;

// The launch numbered `serial` is about to be queued from `site`.
void belay_judge_expect(uint64_t serial, belay_site site);

// The calling thread runs the launch numbered `serial`, or for 0 none. Needs no lock.
void belay_judge_enter(uint64_t serial);

#endif  // BELAY_CHECK_JUDGE_H_
