// Barriers and flags between the cores of a wave. A core makes a request and pauses; the rest is
// done between rounds, on one thread.
#ifndef BELAY_ASCENDC_MEETING_H_
#define BELAY_ASCENDC_MEETING_H_

#include "ascendc/core.h"

// Does as much of the request of `core` as can be done now, and clears its need once that is all.
// Sets `*out_moved` if anything changed.
belay_status belay_meeting_serve(belay_core *core, bool *out_moved);

// Fails with a message that says who waits for what. `cores` are the wave's; null for those ended.
belay_status belay_meeting_deadlock(const belay_run *run, belay_core *const *cores);

// At the end of a wave.
void belay_meeting_end(belay_run *run);

#endif  // BELAY_ASCENDC_MEETING_H_
