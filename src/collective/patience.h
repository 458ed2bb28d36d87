// What happens to a call that does not end: who is asked, who is named, and when it fails.
#ifndef BELAY_COLLECTIVE_PATIENCE_H_
#define BELAY_COLLECTIVE_PATIENCE_H_

#include "collective/communicator.h"

// A call is first examined once it has waited this long, and first says so after that long.
#define BELAY_FIRST_LOOK_NS INT64_C(50000000)
#define BELAY_FIRST_NOTICE_NS INT64_C(5000000000)

// For a running call, just after a turn in which nothing moved. Sets when to look next. Needs the
// carrier's lock, and not the books'.
void belay_ticket_examine(belay_ticket *ticket);

// The rest need the books' lock.

// Fails a call that is about to start if a rank that it needs has gone.
void belay_ticket_check_presence(const belay_ticket *ticket);

// Fails the communicator because this rank cannot make the call. The thread's message says why.
void belay_ticket_fail(const belay_ticket *ticket, belay_status status);

// Sets the thread's message to how `rank`, which has gone, did so.
void belay_comm_explain_absence(const belay_comm *comm, int32_t rank);

// What this process has to say of `comm`'s rank to one that waits for it.
void belay_comm_describe_doings(const belay_comm *comm, char *out_text, size_t capacity_bytes);

#endif  // BELAY_COLLECTIVE_PATIENCE_H_
