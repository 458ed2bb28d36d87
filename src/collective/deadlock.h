// Finding deadlocks that are certain.
//
// Call the matching calls of all ranks a meeting. None of them ends before all have begun. A call
// that waits sends a question to each rank that it lacks. If that rank's call cannot begin before
// another of its calls ends, the question goes on to the ranks which that one lacks. A question
// that comes back to its own meeting has found a cycle. Each step is a fact about order and not
// about time, so neither a slow rank nor a late answer can make a false one.
//
// These need the books' lock.
#ifndef BELAY_COLLECTIVE_DEADLOCK_H_
#define BELAY_COLLECTIVE_DEADLOCK_H_

#include "collective/communicator.h"

// Questions the ranks that `ticket` awaits.
void belay_deadlock_inquire(belay_ticket *ticket);

// Takes the question or the answer that has just been read from `rank`. The first may release the
// lock for a while, after which `comm` may be gone.
void belay_deadlock_take_question(belay_comm *comm, int32_t rank);
void belay_deadlock_take_answer(belay_comm *comm, int32_t rank);

#endif  // BELAY_COLLECTIVE_DEADLOCK_H_
