// Words that order streams: the program's values, and those behind external and inter-process
// events. Thread-safe.
#ifndef BELAY_RUNTIME_WORD_H_
#define BELAY_RUNTIME_WORD_H_

#include "device/command.h"

// A command of `kind` for `own`, or if that is null for the program's word at `address`.
belay_command belay_word_command_of(belay_command_kind kind, belay_own_word *own, uint64_t *address,
                                    uint64_t value, uint32_t test);

// A word that holds 0. Null, with the message set, if memory is exhausted.
belay_own_word *belay_own_word_create(void);

// Does a store now, and resumes the streams that it lets pass.
belay_status belay_word_store(const belay_word_command *command);

// Waits on the host until the word of `wait` passes; false if the deadline comes first.
bool belay_word_wait(const belay_word_command *wait, int64_t deadline_ns);

// Whether a stream is paused for a word.
bool belay_words_hold_a_stream(void);

void belay_words_forget(void);  // in the child of a fork

#endif  // BELAY_RUNTIME_WORD_H_
