// Whether the program has come to a standstill.
#ifndef BELAY_COLLECTIVE_INERT_H_
#define BELAY_COLLECTIVE_INERT_H_

#include <stdbool.h>

// True if, at one moment, every other thread of the process was asleep with no timeout and only
// another thread could have woken it. Those that serve communicators need only have been idle.
// False if the system does not say. The caller must hold no lock.
bool belay_program_is_inert(void);

#endif  // BELAY_COLLECTIVE_INERT_H_
