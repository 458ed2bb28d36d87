// Races between streams, and between a stream and the host.
//
// Work takes its place in the order as it is queued, unless its stream is held: it waits for a word
// whose store is yet to be queued, or for an event behind such a wait. Then its work takes its
// place once that store does, so the verdicts are those for a program that queued the store first.
#ifndef BELAY_CHECK_RACES_H_
#define BELAY_CHECK_RACES_H_

#include "check/order.h"

// Reports the races of `work`, and adds it to `stream` unless that is null.
void belay_races_check(belay_order *order, aclrtStream stream, belay_work *work);

// The same for a command that is about to be queued or done. A wait for a marker has no `work`.
void belay_races_submit(belay_order *order, aclrtStream stream, const belay_command *command,
                        belay_work *work);

// `marker` now stands for the work of `stream`.
void belay_races_record(belay_order *order, aclrtStream stream, belay_marker *marker);

bool belay_races_is_held(aclrtStream stream);

// A wait for a word has ended. If no store accounts for that, its stream comes after all work so
// far. Takes the lock.
void belay_races_pass(belay_order *order, const belay_command *command);

// The words in `range` may no longer hold what was stored in them.
void belay_races_forget_words(belay_range range);

void belay_races_forget(void);  // in the child of a fork

#endif  // BELAY_CHECK_RACES_H_
