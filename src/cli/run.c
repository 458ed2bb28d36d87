// `belay run`. Each option is a setting of the library, passed on in the environment.
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "acl/acl.h"
#include "cli/command.h"
#include "cli/environment.h"

// As in the shell.
enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127 };

static const cli_option options[] = {
    {"--devices", "COUNT", "how many devices there are", .variable = "BELAY_DEVICE_COUNT"},
    {"--isa", "NAME", "the widest instruction set to use", .variable = "BELAY_ISA"},
    {"--soc", "NAME", "the chip to report", .variable = "BELAY_SOC"},
    {"--threads", "COUNT", "how many threads run kernels", .variable = "BELAY_THREADS"},
    {0},
};

static int run_program(char **operands) {
  if (cli_environment_enter() != 0) return CLI_TROUBLE;
  // Programs may ignore what aclInit returns, so a wrong setting is reported here.
  if (aclInit(NULL) || aclFinalize()) return cli_fail("%s", aclGetRecentErrMsg());
  execvp(operands[0], operands);
  const int error = errno;
  cli_fail("cannot run \"%s\": %s", operands[0], strerror(error));
  return error == ENOENT ? NOT_FOUND : CANNOT_EXECUTE;
}

const cli_command cli_run = {
    .name = "run",
    .operands = "[--] PROGRAM [ARGUMENT...]",
    .needs_operand = true,
    .summary = "Run a program with belay as its toolkit",
    .details = "The exit status is the program's.",
    .options = options,
    .run = run_program,
};
