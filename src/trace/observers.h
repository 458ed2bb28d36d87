// The tools that record a run. docs/tracing.md describes what each writes.
#ifndef BELAY_TRACE_OBSERVERS_H_
#define BELAY_TRACE_OBSERVERS_H_

#include "device/observer.h"

extern const belay_observer belay_timeline_observer;  // BELAY_TRACE
extern const belay_observer belay_profile_observer;   // BELAY_PROFILE
extern const belay_observer belay_plans_observer;     // BELAY_GRAPH
extern const belay_observer belay_dump_observer;      // BELAY_DUMP, and the dump calls

#endif  // BELAY_TRACE_OBSERVERS_H_
