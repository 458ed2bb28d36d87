// The thread that listens to the other ranks of every communicator, for failures, deaths, questions
// and invitations.
#ifndef BELAY_COLLECTIVE_WATCH_H_
#define BELAY_COLLECTIVE_WATCH_H_

#include "collective/communicator.h"

// What the first rank of a new part of a communicator sends to the others.
typedef struct belay_invitation {
  uint64_t id;       // the program's
  uint64_t members;  // a hash of their ranks, in order
  int32_t sender;
  belay_venue venue;
} belay_invitation;

// These need the books' lock. A communicator is watched while it is listed.
belay_status belay_watch_add(belay_comm *comm);

// Says farewell to the other ranks, and closes the links.
void belay_watch_remove(belay_comm *comm);

#endif  // BELAY_COLLECTIVE_WATCH_H_
