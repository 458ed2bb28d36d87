// The commands that are Python programs of the toolkit.
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/environment.h"

static const char setup_script[] = "python/site-packages/belay_setup/__main__.py";

// Becomes `python3 SCRIPT [ROOT] COMMAND OPERAND...`.
static int run_script(const char *script, bool takes_root, const char *command, char **operands) {
  const char *root = cli_toolkit_root();
  if (!root) return CLI_TROUBLE;
  char path[PATH_MAX];
  (void)snprintf(path, sizeof path, "%s/%s", root, script);
  const char *first[] = {"python3", "-B", path, root};
  const size_t start = BELAY_COUNT_OF(first) - !takes_root;
  size_t count = 0;
  while (operands[count]) ++count;
  const char **arguments = calloc(start + count + 2, sizeof *arguments);
  if (arguments) {
    memcpy(arguments, first, start * sizeof *first);
    arguments[start] = command;
    memcpy(arguments + start + 1, operands, count * sizeof *operands);
    execvp(first[0], (char **)arguments);
  }
  const int error = errno;
  free(arguments);
  return cli_fail("cannot run python3, which `belay %s` needs: %s", command, strerror(error));
}

static int write_project(char **operands) {
  if (strcmp(operands[0], "operator") != 0 || !operands[1] || operands[2])
    return cli_fail("usage: belay new operator NAME");
  return run_script("bin/belay-ascendc", false, "new", operands + 1);
}

static int set_up(char **operands) { return run_script(setup_script, true, "setup", operands); }
static int examine(char **operands) { return run_script(setup_script, true, "doctor", operands); }

const cli_command cli_new = {
    .name = "new",
    .operands = "operator NAME",
    .needs_operand = true,
    .summary = "Write an Ascend C operator project, with a test",
    .run = write_project,
};

const cli_command cli_setup = {
    .name = "setup",
    .operands = "pytorch|vllm FOLDER [--version VERSION] [--requirements FILE]...",
    .needs_operand = true,
    .summary = "Make a Python environment in which a client runs on belay",
    .details = "`belay setup pytorch --help` lists the versions.",
    .run = set_up,
};

const cli_command cli_doctor = {
    .name = "doctor",
    .summary = "Say what is wrong with this environment, and how to mend it",
    .details = "It examines the python3 on the PATH. The status is 1 if there is a fault.",
    .run = examine,
};
