// Pages that host code must not touch: device memory, and the target of a download that has yet to
// run. On the CPU device they are protected while no work needs them. An access is reported where
// it happens, and then goes through.
#ifndef BELAY_CHECK_GUARDS_H_
#define BELAY_CHECK_GUARDS_H_

#include "check/ranges.h"
#include "device/observer.h"

// Gives the size of a page, or 0 if nothing is to be guarded. Called once, without the lock.
size_t belay_guards_start(void);

// `bytes` is a block or a mapping of device memory, made at `site`.
void belay_guards_add_device(belay_range bytes, belay_site site);

// The copy numbered `serial`, from `site`, is to write the host's `bytes`. A copy that has yet to
// reach belay has the number 0. Only pages that hold nothing else of the program's are guarded.
void belay_guards_add_download(belay_range bytes, belay_site site, uint64_t serial);
void belay_guards_end_download(belay_range bytes, uint64_t serial);
void belay_guards_end_unnumbered_downloads(void);

// The rest of a pinned block is unused if a download fills over half of it, from its start.
void belay_guards_expect_rounded_blocks(void);

// Ends the guards that meet `range`.
void belay_guards_remove(belay_range range);

// Lets the checker touch `range`, until it gives up its lock.
void belay_guards_open(belay_range range);

// The host is about to go on after a wait, so what work has opened is closed again.
void belay_guards_close(void);

// Around each command that a device runs. They take the lock if they need it.
void belay_guards_enter(const belay_command *command);
void belay_guards_leave(const belay_command *command);

void belay_guards_inherit(void);  // in the child of a fork
void belay_guards_stop(void);

#endif  // BELAY_CHECK_GUARDS_H_
