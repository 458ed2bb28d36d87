// `belay new operator NAME`. The toolkit's belay-ascendc writes the project.
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/environment.h"

static int write_project(char **operands) {
  if (strcmp(operands[0], "operator") != 0 || !operands[1] || operands[2])
    return cli_fail("usage: belay new operator NAME");
  const char *root = cli_toolkit_root();
  if (!root) return CLI_TROUBLE;
  char tool[PATH_MAX];
  (void)snprintf(tool, sizeof tool, "%s/bin/belay-ascendc", root);
  execlp("python3", "python3", tool, "new", operands[1], (char *)NULL);
  return cli_fail("cannot run python3, which building kernels needs: %s", strerror(errno));
}

const cli_command cli_new = {
    .name = "new",
    .operands = "operator NAME",
    .needs_operand = true,
    .summary = "write an Ascend C operator project, with a test",
    .run = write_project,
};
