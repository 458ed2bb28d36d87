// The threads of this process, whoever started them, as /proc shows them.
#ifndef BELAY_BASE_THREADS_H_
#define BELAY_BASE_THREADS_H_

#include <stdbool.h>

enum { BELAY_THREAD_TEXT_BYTES = 4096 };

// Reads a file such as "comm" or "status". False if the thread has ended.
bool belay_thread_read(long thread, const char *file, char out_text[BELAY_THREAD_TEXT_BYTES]);

// Calls `visit` for each thread but the caller. False if it gives false, which ends the visits, or
// if the threads cannot be listed.
bool belay_threads_visit(bool (*visit)(void *context, long thread), void *context);

#endif  // BELAY_BASE_THREADS_H_
