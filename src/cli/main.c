// The `belay` command: finds the subcommand, applies its options and prints help.
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/settings.h"
#include "belay/info.h"
#include "cli/command.h"

static const cli_command *const commands[] = {&cli_run,  &cli_env, &cli_info,  &cli_ops,
                                              &cli_scan, &cli_new, &cli_setup, &cli_doctor};

int cli_fail(const char *format, ...) {
  // Keeps the two streams in order when they go to one file.
  (void)fflush(stdout);
  (void)fprintf(stderr, "%s: ", program_invocation_short_name);
  va_list arguments;
  va_start(arguments, format);
  (void)vfprintf(stderr, format, arguments);
  va_end(arguments);
  (void)fputc('\n', stderr);
  return CLI_TROUBLE;
}

static bool asks_for_help(const char *argument) {
  return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static bool asks_for_version(const char *argument) { return strcmp(argument, "--version") == 0; }

static int print_version(void) {
  printf("belay %s\n", belay_version());
  return EXIT_SUCCESS;
}

static int print_help(void) {
  printf("Usage: belay COMMAND [ARGUMENT...]\n\n");
  printf("Runs programs written for an Ascend NPU on a machine that has none.\n\nCommands:\n");
  for (size_t i = 0; i < BELAY_COUNT_OF(commands); ++i)
    printf("  %-8s%s\n", commands[i]->name, commands[i]->summary);
  printf("\n`belay COMMAND --help` describes a command; `belay --version` prints the version.\n");
  printf("`man belay` has every setting.\n");
  return EXIT_SUCCESS;
}

static int print_command_help(const cli_command *command) {
  printf("Usage: belay %s%s", command->name, command->options ? " [OPTION...]" : "");
  if (command->operands) printf(" %s", command->operands);
  printf("\n\n%s.\n", command->summary);
  if (command->details) printf("%s\n", command->details);
  printf("\nOptions:\n");
  for (const cli_option *option = command->options; option && option->name; ++option) {
    const int width = printf(option->value_is_optional ? "  %s[=%s]" : "  %s %s", option->name,
                             option->value_name ? option->value_name : "");
    printf("%*s%s", 24 - width, "", option->help);
    if (option->variable) printf(" (%s)", option->variable);
    printf("\n");
  }
  printf("%-24s%s\n%-24s%s\n", "  --help", "print this", "  --version", "print the version");
  return EXIT_SUCCESS;
}

static int set_variable(const cli_option *option, const char *value, size_t length) {
  const bool is_relative = option->is_path && *value != '/';
  char *folder = is_relative ? getcwd(NULL, 0) : NULL;
  const char *earlier = option->repeats ? getenv(option->variable) : NULL;
  const char *separator = !earlier || !*earlier ? "" : option->is_path ? ":" : ",";
  char *text = NULL;
  if ((is_relative && !folder) ||
      asprintf(&text, "%s%s%s%s%.*s", earlier ? earlier : "", separator, folder ? folder : "",
               folder ? "/" : "", (int)length, value) < 0)
    text = NULL;
  const int status = text && setenv(option->variable, text, 1) == 0
                         ? EXIT_SUCCESS
                         : cli_fail("cannot set %s: %s", option->variable, strerror(errno));
  free(text);
  free(folder);
  return status;
}

// Applies the option at `*cursor`, and moves past it and its value.
static int apply_option(const cli_command *command, char ***cursor) {
  const char *argument = *(*cursor)++;
  const size_t length = strcspn(argument, "=");
  const char *value = argument[length] ? argument + length + 1 : NULL;

  const cli_option *option = command->options;
  while (option && option->name &&
         (strlen(option->name) != length || strncmp(option->name, argument, length) != 0))
    ++option;
  if (!option || !option->name)
    return cli_fail("%s has no option \"%s\"; `belay %s --help` lists them", command->name,
                    argument, command->name);

  if (!option->value_name && value)
    return cli_fail("%s takes no value, but was given \"%s\"", option->name, value);
  if (option->value_is_optional && !value) value = "1";
  if (option->value_name && !value && **cursor && strcmp(**cursor, "--") != 0) value = *(*cursor)++;
  size_t value_length = 0;
  value = belay_trim(option->value_name ? value : "1", &value_length);
  if (value_length == 0)
    return cli_fail("%s needs a value: %s %s", option->name, option->name, option->value_name);

  if (option->flag) *option->flag = true;
  return option->variable ? set_variable(option, value, value_length) : EXIT_SUCCESS;
}

// Options end at "--" or at the first operand, so that a program's own are left alone.
static int run_command(const cli_command *command, char **arguments) {
  while (*arguments && (*arguments)[0] == '-') {
    if (strcmp(*arguments, "--") == 0) {
      ++arguments;
      break;
    }
    if (asks_for_help(*arguments)) return print_command_help(command);
    if (asks_for_version(*arguments)) return print_version();
    if (apply_option(command, &arguments) != EXIT_SUCCESS) return CLI_TROUBLE;
  }
  if (*arguments && !command->operands)
    return cli_fail("%s takes no argument, but was given \"%s\"", command->name, *arguments);
  if (!*arguments && command->needs_operand)
    return cli_fail("an argument is missing: belay %s %s", command->name, command->operands);
  return command->run(arguments);
}

static int dispatch(char **arguments) {
  const char *name = arguments[0];
  if (!name) return cli_fail("a command is missing; `belay --help` lists them");
  if (asks_for_help(name)) return print_help();
  if (asks_for_version(name)) return print_version();
  for (size_t i = 0; i < BELAY_COUNT_OF(commands); ++i)
    if (strcmp(name, commands[i]->name) == 0) return run_command(commands[i], arguments + 1);
  return cli_fail("\"%s\" is not a command; `belay --help` lists them", name);
}

int main(int argc, char **argv) {
  if (argc < 1) return CLI_TROUBLE;
  const bool is_npu_smi = strcmp(program_invocation_short_name, "npu-smi") == 0;
  const int status = is_npu_smi ? cli_npu_smi(argv + 1) : dispatch(argv + 1);
  if (fflush(stdout) != 0 || ferror(stdout))
    return cli_fail("cannot write the output: %s", strerror(errno));
  return status;
}
