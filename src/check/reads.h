// The rules on what a command reads: bytes that nothing wrote, or that a workspace has taken.
#ifndef BELAY_CHECK_READS_H_
#define BELAY_CHECK_READS_H_

#include "check/work.h"

// Checks the `work` of `command`, which is about to be queued or run, and enters its writes in the
// books.
void belay_reads_check(const belay_command *command, const belay_work *work);

#endif  // BELAY_CHECK_READS_H_
