// Graph captures in progress. A replay runs on one stream, so the order between a graph's own
// branches is checked while it is captured.
#ifndef BELAY_CHECK_CAPTURES_H_
#define BELAY_CHECK_CAPTURES_H_

#include "check/order.h"
#include "device/observer.h"

// Takes the activities from CAPTURE_BEGIN to CAPTURE_END.
void belay_captures_observe(const belay_activity *activity);

// The order within the capture of `graph`, or null.
belay_order *belay_captures_order(const void *graph);

// The capture waits for a word, and only a replay will show what that comes after.
void belay_captures_lose_order(const void *graph);

bool belay_captures_are_open(void);

// Reports `call`, which blocks, if a capture forbids that. With `touches_capture` any capture does.
void belay_captures_check_blocking(const char *call, bool touches_capture);

#endif  // BELAY_CHECK_CAPTURES_H_
