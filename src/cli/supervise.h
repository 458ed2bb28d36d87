// Running a program under the checker, whose findings decide the exit status.
#ifndef BELAY_CLI_SUPERVISE_H_
#define BELAY_CLI_SUPERVISE_H_

// Calls `execute(operands)` in a child, and ends as that does: with its status or by its signal.
// Only a status of 0 changes, if any process of the program has reported a finding.
int cli_supervise(int (*execute)(char **operands), char **operands);

#endif  // BELAY_CLI_SUPERVISE_H_
