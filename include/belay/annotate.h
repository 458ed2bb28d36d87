// Telling the checker how a pool carves up its memory.
//
// Without these calls the checker knows only the pool's whole block, so it misses an overrun into
// the next piece, a piece used after the pool took it back, and one read before it is written
// again. With the checker off they do nothing and succeed. Thread-safe.
//
// A piece's life follows the order of the calls, so a program that launches from another thread
// than it allocates on must make these calls from that thread too.
#ifndef BELAY_ANNOTATE_H_
#define BELAY_ANNOTATE_H_

#include <stdbool.h>
#include <stddef.h>

#include "belay/status.h"

BELAY_BEGIN_C

BELAY_API bool belay_checker_is_on(void);

// A finding is reported once for each place. After this it is reported again, as a test runner
// needs before each test.
BELAY_API void belay_checker_repeat_reports(void);

// The pool has handed out `size_bytes` at `address`, which count as not yet written. Gives
// BELAY_RT_INVALID_ARGUMENT unless they lie in one live block, or in adjacent mappings, and overlap
// no piece that is in use. A size of 0 declares nothing.
BELAY_API belay_status belay_annotate_allocate(const void *address, size_t size_bytes);

// The pool has taken back the piece that starts at `address`, which may be null. Work that is
// queued may still use it. Freeing a block ends its pieces too.
BELAY_API belay_status belay_annotate_free(const void *address);

BELAY_END_C

#endif  // BELAY_ANNOTATE_H_
