// Names, files and lines for return addresses: from libdw where the system has it, and otherwise
// the dynamic symbols alone.
#ifndef BELAY_CHECK_SYMBOLS_H_
#define BELAY_CHECK_SYMBOLS_H_

#include "check/stack.h"

// Text that is not known is empty. It has no control characters.
typedef struct belay_frame {
  struct belay_frame *caller;  // into which this one was inlined
  char *function;              // without a C++ function's parameters
  char *file;
  int line;
  char *module;
  uintptr_t offset;  // in the module
  bool is_python;
  bool is_installed;  // Python code of a package or of the standard library
} belay_frame;

enum { BELAY_MAX_FRAMES = 88 };

typedef struct belay_frames {
  int count;
  const belay_frame *items[BELAY_MAX_FRAMES];  // they last
} belay_frames;

// Loads the libraries. Called once, without the lock.
void belay_symbols_start(void);

// The frames of `stack`, which may be null, from the innermost to main, and then those of Python.
void belay_stack_frames(const belay_stack *stack, belay_frames *out_frames);

// Drops the frames that would only hide the program's: those of belay's launch templates and, where
// Python code made the call, the native ones of the framework and the interpreter.
void belay_frames_trim(belay_frames *frames);

// The frame that stands for them all: the innermost of Python code that is no installed package,
// or else the innermost with a line, if any has one. Null if there are no frames.
static inline const belay_frame *belay_frames_location(const belay_frames *frames) {
  for (int i = 0; i < frames->count; ++i)
    if (frames->items[i]->is_python && !frames->items[i]->is_installed) return frames->items[i];
  for (int i = 0; i < frames->count; ++i)
    if (*frames->items[i]->file && frames->items[i]->line > 0) return frames->items[i];
  return frames->count > 0 ? frames->items[0] : NULL;
}

#endif  // BELAY_CHECK_SYMBOLS_H_
