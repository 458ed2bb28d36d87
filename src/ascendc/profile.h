// BELAY_PROFILE for kernels: instructions and bytes by pipe, and the peak use of each memory.
#ifndef BELAY_ASCENDC_PROFILE_H_
#define BELAY_ASCENDC_PROFILE_H_

#include "ascendc/core.h"

void belay_usage_add(belay_usage *sum, const belay_usage *part);

// Counts a launch towards the table that is printed at exit, if that is on. Thread-safe.
void belay_usage_record(const belay_run *run, const belay_usage *usage);

#endif  // BELAY_ASCENDC_PROFILE_H_
