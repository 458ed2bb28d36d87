// Names of things in a run. Those of operators, kernels and arguments may come from the program,
// and hold any bytes.
#ifndef BELAY_TRACE_NAMES_H_
#define BELAY_TRACE_NAMES_H_

#include "device/command.h"

// `name` with a question mark for each control character and each byte that is not UTF-8, cut to
// fit between two characters.
belay_text belay_name_printable(const char *name);

// What stands for an operator in a file's name: belay's own text for a built-in, else "custom".
const char *belay_name_for_file(const char *operator_name);

// "self", or "tensors[2]".
belay_text belay_name_of_argument(const belay_program_argument *argument);

// The operator that a numbered command runs, or else the call that makes such commands.
const char *belay_name_of_command(const belay_command *command);

#endif  // BELAY_TRACE_NAMES_H_
