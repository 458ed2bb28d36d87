// Who moves a communicator's data.
//
// The thread that runs the stream does, for as long as the other ranks keep up and it has nothing
// else to do. Then it hands over to the communicator's own thread, which sleeps until UCX has news.
#ifndef BELAY_COLLECTIVE_CARRIER_H_
#define BELAY_COLLECTIVE_CARRIER_H_

#include "collective/communicator.h"

// Starts the thread, if there are several ranks. `comm->carrier` is initialised after a failure
// too.
belay_status belay_carrier_start(belay_comm *comm);

// Sends what is left to send, and lets the transport make no more progress. Not with a lock held.
void belay_carrier_stop(belay_comm *comm);

// After that, waits for the thread to end.
void belay_carrier_deinit(belay_comm *comm);

// Has the thread look at its communicator again. Thread-safe.
void belay_carrier_wake(const belay_carrier *carrier);

// Runs the calls of a batch that has its operands. True if they go on until its `resume` is called.
bool belay_carrier_run(belay_batch *batch);

#endif  // BELAY_COLLECTIVE_CARRIER_H_
