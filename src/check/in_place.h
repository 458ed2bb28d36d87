// Which inputs of an operator may be its output too. belay spills an input before it overwrites it,
// but an NPU's kernel is safe in place only if it works element for element, or row for row.
#ifndef BELAY_CHECK_IN_PLACE_H_
#define BELAY_CHECK_IN_PLACE_H_

#include "check/work.h"

// Fills in that part of the facts on the tensors of `digest`. False if memory is exhausted.
bool belay_in_place_study(const belay_program *program, belay_digest *digest);

#endif  // BELAY_CHECK_IN_PLACE_H_
