// A function with a stack of its own, which can give its thread back and go on later on any other.
// The switch is written out because swapcontext would carry one thread's signal mask to another.
#ifndef BELAY_ASCENDC_FIBRE_H_
#define BELAY_ASCENDC_FIBRE_H_

#include <stddef.h>

typedef struct belay_fibre {
  char *stack;  // the owner's, as is its size
  size_t stack_bytes;
  void (*body)(void *argument);
  void *argument;
  void *saved;        // the stack pointer of the side that is not running
  const void *outer;  // for the sanitizers: the thread's stack, and each side's state
  size_t outer_bytes;
  void *own_state, *outer_state;
} belay_fibre;

// Makes the next resume call `body`, which must end in belay_fibre_exit.
void belay_fibre_prepare(belay_fibre *fibre, void (*body)(void *argument), void *argument);

// Runs the fibre until it yields or exits.
void belay_fibre_resume(belay_fibre *fibre);

// On the fibre.
void belay_fibre_yield(belay_fibre *fibre);
_Noreturn void belay_fibre_exit(belay_fibre *fibre);

// Ends a fibre that is not running, wherever it stands. No destructor on its stack runs.
void belay_fibre_discard(belay_fibre *fibre);

#endif  // BELAY_ASCENDC_FIBRE_H_
