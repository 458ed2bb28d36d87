// The Python frames behind a call, for CPython 3.9 to 3.14 with a GIL.
#ifndef BELAY_CHECK_PYTHON_H_
#define BELAY_CHECK_PYTHON_H_

#include "check/stack.h"

// Looks for an interpreter in the process. Called once, without the lock.
void belay_python_start(void);

// The calling thread's frames, or those of the Python code that it works for. Null if there are
// none.
const belay_python_stack *belay_python_stack_here(void);

// The calling thread now works for `stack`, or for null, no longer does. Needs no lock.
void belay_python_adopt(const belay_python_stack *stack);

void belay_python_inherit(void);  // in the child of a fork

#endif  // BELAY_CHECK_PYTHON_H_
