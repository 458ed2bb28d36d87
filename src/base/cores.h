// Keeps workers off each other's cores, and off those of the program's threads, with no pinning.
//
// Linux may wake a thread on its waker's core while another is idle, above all in a virtual
// machine, and then take tens of milliseconds to part the two. Loops run at half speed meanwhile.
#ifndef BELAY_BASE_CORES_H_
#define BELAY_BASE_CORES_H_

#include <stdbool.h>

// Notes that the calling thread is at work on its present core. If another was, and `may_move`, it
// goes to a core that has none, and keeps the affinity that it had. Costs a few loads otherwise.
void belay_cores_check_in(bool may_move);

// The calling thread is about to sleep.
void belay_cores_check_out(void);

#endif  // BELAY_BASE_CORES_H_
