// The checker: an observer that reports misuse of the API. docs/checker.md has its rules.
//
// One lock guards all of its state. Functions in this folder need it unless they say otherwise,
// and never call into the runtime or the program while it is held. Where the checker runs out of
// memory or reaches a limit it forgets things, which may lose a finding but never makes one.
#ifndef BELAY_CHECK_CHECKER_H_
#define BELAY_CHECK_CHECKER_H_

#include "device/observer.h"

extern const belay_observer belay_checker;

void belay_checker_lock(void);
void belay_checker_unlock(void);
bool belay_checker_is_held(void);  // by the calling thread

#endif  // BELAY_CHECK_CHECKER_H_
