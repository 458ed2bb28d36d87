// The subcommands of `belay`. Each is one constant, from which main.c parses and prints help.
#ifndef BELAY_CLI_COMMAND_H_
#define BELAY_CLI_COMMAND_H_

#include <stdbool.h>

#include "belay/api.h"

// The exit status when belay itself cannot do what was asked.
enum { CLI_TROUBLE = 2 };

// Written `--name`, `--name VALUE` or `--name=VALUE`. It sets either `variable` or `flag`.
typedef struct cli_option {
  const char *name;
  const char *value_name;  // null if it takes no value
  const char *help;
  const char *variable;  // in the environment: the value, or 1 if it takes none
  bool *flag;
  bool value_is_optional;  // it is given only as `--name=VALUE`
  bool is_path;            // the variable gets it absolute, since the program may change its folder
  bool repeats;  // the variable collects the values: paths with colons, others with commas
} cli_option;

typedef struct cli_command {
  const char *name;
  const char *operands;  // as the usage line shows them; null if it takes none
  bool needs_operand;
  const char *summary;
  const char *details;        // optional
  const cli_option *options;  // optional; ends with a null name
  // `operands` ends with null. Returns the exit status.
  int (*run)(char **operands);
} cli_command;

extern const cli_command cli_run, cli_env, cli_info, cli_ops, cli_scan, cli_new, cli_setup,
    cli_doctor;

// What the program does when it is started under the name npu-smi.
int cli_npu_smi(char **arguments);

// Prints a line to standard error and returns CLI_TROUBLE.
int cli_fail(const char *format, ...) BELAY_PRINTF(1, 2);

#endif  // BELAY_CLI_COMMAND_H_
