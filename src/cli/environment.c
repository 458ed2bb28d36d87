#include "cli/environment.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"

typedef struct variable {
  const char *name;
  const char *folder;  // under the root
  bool is_search_path;
  const char
      *default_path;  // what is searched when the variable is unset, if setting it hides that
} variable;

static const variable variables[] = {
    {.name = "ASCEND_HOME_PATH", .folder = ""},
    {.name = "ASCEND_TOOLKIT_HOME", .folder = ""},
    {.name = "ASCEND_OPP_PATH", .folder = "/opp"},
    {.name = "PATH", .folder = "/bin", .is_search_path = true, .default_path = "/bin:/usr/bin"},
    {.name = "LD_LIBRARY_PATH", .folder = "/lib64", .is_search_path = true},
    {.name = "PKG_CONFIG_PATH", .folder = "/lib64/pkgconfig", .is_search_path = true},
    {.name = "PYTHONPATH", .folder = "/python/site-packages", .is_search_path = true},
};

const char *cli_toolkit_root(void) {
  static char path[PATH_MAX];
  if (realpath("/proc/self/exe", path)) return dirname(dirname(path));
  cli_fail("cannot find the toolkit's folder from /proc/self/exe: %s", strerror(errno));
  return NULL;
}

static int set_variable(const variable *entry, const char *root) {
  const char *rest = entry->is_search_path ? getenv(entry->name) : NULL;
  // An empty entry in a search path would stand for the current folder.
  if (!rest || !*rest) rest = entry->default_path ? entry->default_path : "";

  char *value = NULL;
  if (asprintf(&value, "%s%s%s%s", root, entry->folder, *rest ? ":" : "", rest) < 0)
    return cli_fail("no memory is left to set %s", entry->name);
  const size_t length = strlen(root) + strlen(entry->folder);
  const bool is_first = strcspn(rest, ":") == length && strncmp(rest, value, length) == 0;
  const int result = is_first ? 0 : setenv(entry->name, value, 1);
  free(value);
  return result == 0 ? 0 : cli_fail("cannot set %s: %s", entry->name, strerror(errno));
}

int cli_environment_enter(void) {
  const char *root = cli_toolkit_root();
  if (!root) return CLI_TROUBLE;
  if (strpbrk(root, ":;"))
    return cli_fail("the toolkit is in \"%s\", but a search path cannot hold ':' or ';'; move it",
                    root);
  for (size_t i = 0; i < BELAY_COUNT_OF(variables); ++i)
    if (set_variable(&variables[i], root) != 0) return CLI_TROUBLE;
  return 0;
}

// Nothing is special between single quotes, so only the quote itself has to step outside them.
static void print_shell_word(const char *text) {
  putchar('\'');
  for (; *text; ++text) {
    if (*text == '\'') printf("'\\'");
    putchar(*text);
  }
  putchar('\'');
}

static int print_environment(char **operands) {
  (void)operands;
  if (cli_environment_enter() != 0) return CLI_TROUBLE;
  for (size_t i = 0; i < BELAY_COUNT_OF(variables); ++i) {
    printf("export %s=", variables[i].name);
    print_shell_word(getenv(variables[i].name));
    putchar('\n');
  }
  return EXIT_SUCCESS;
}

const cli_command cli_env = {
    .name = "env",
    .summary = "Print the shell commands that select this toolkit",
    .details = "Apply them with: eval \"$(belay env)\"",
    .run = print_environment,
};
