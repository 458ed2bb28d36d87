// `belay run`. Each option is a setting of the library, passed on in the environment.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "acl/acl.h"
#include "aclnn/aclnn_base.h"
#include "base/settings.h"
#include "cli/command.h"
#include "cli/environment.h"
#include "cli/supervise.h"
#include "trace/trace_file.h"

// As in the shell.
enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127 };

static bool implies_check;
static bool has_chip_option;
static bool has_trace_option;

static const cli_option options[] = {
    {"--check", "SWITCHES", "report misuse of the API; such as nan,no-leak",
     .variable = "BELAY_CHECK", .value_is_optional = true, .repeats = true},
    {"--suppressions", "FILE", "check, but for the findings listed there",
     .variable = "BELAY_CHECK_SUPPRESSIONS", .flag = &implies_check, .is_path = true,
     .repeats = true},
    {"--sarif", "FILE", "check, and write the findings there too", .variable = "BELAY_CHECK_SARIF",
     .flag = &implies_check, .is_path = true},
    {"--chip", "NAME", "910A, 310P, A2, A3, a SoC's name, or all, which checks",
     .variable = "BELAY_SOC", .flag = &has_chip_option},
    {"--chip-limits", "SWITCH", "off takes all that belay can compute",
     .variable = "BELAY_CHIP_LIMITS"},
    {"--device", "NAME", "what runs the kernels: cpu or cuda", .variable = "BELAY_DEVICE"},
    {"--devices", "COUNT", "how many devices there are", .variable = "BELAY_DEVICE_COUNT"},
    {"--isa", "NAME", "the widest instruction set to use", .variable = "BELAY_ISA"},
    {"--soc", "NAME", "the same as --chip", .flag = &has_chip_option, .variable = "BELAY_SOC"},
    {"--threads", "COUNT", "how many threads run kernels", .variable = "BELAY_THREADS"},
    {"--trace", "FILE", "write a timeline for Perfetto", .variable = "BELAY_TRACE",
     .flag = &has_trace_option, .is_path = true},
    {"--profile", NULL, "print each operator's time at exit", .variable = "BELAY_PROFILE"},
    {"--graph", "FOLDER", "draw each plan for Graphviz", .variable = "BELAY_GRAPH",
     .is_path = true},
    {"--dump", "FOLDER", "write operators' tensors as .npy", .variable = "BELAY_DUMP",
     .is_path = true},
    {"--dump-filter", "NAMES", "only those of these operators", .variable = "BELAY_DUMP_FILTER",
     .repeats = true},
    {0},
};

// Empties the trace once, so that every process of the run adds to it, one after another too.
static int begin_trace(void) {
  char path[PATH_MAX];
  bool appends = false;
  if (belay_setting_path("BELAY_TRACE", BELAY_PATH_OUTPUT_FILE, path) != BELAY_OK ||
      belay_setting_flag("BELAY_TRACE_APPEND", false, &appends) != BELAY_OK)
    return cli_fail("%s", belay_message());
  if (!*path || (appends && !has_trace_option)) return 0;
  FILE *file = fopen(path, "we");
  const bool is_written = file && fputs(BELAY_TRACE_OPENING BELAY_TRACE_ENDING, file) >= 0;
  if (file && fclose(file) == 0 && is_written && setenv("BELAY_TRACE_APPEND", "1", 1) == 0)
    return 0;
  return cli_fail("cannot write \"%s\": %s", path, strerror(errno));
}

static int execute(char **operands) {
  execvp(operands[0], operands);
  const int error = errno;
  cli_fail("cannot run \"%s\": %s", operands[0], strerror(error));
  return error == ENOENT ? NOT_FOUND : CANNOT_EXECUTE;
}

static int run_program(char **operands) {
  size_t length = 0;
  const char *chip = belay_trim(getenv("BELAY_SOC"), &length);
  implies_check |= has_chip_option && belay_is_word(chip, length, "all");
  const bool has_switches = belay_setting_is_set("BELAY_CHECK");
  if (implies_check && !has_switches && setenv("BELAY_CHECK", "1", 1) != 0)
    return cli_fail("cannot set BELAY_CHECK: %s", strerror(errno));
  if (cli_environment_enter() != 0) return CLI_TROUBLE;
  // Programs may ignore what aclInit returns, so a wrong setting is reported here.
  if (aclInit(NULL) || aclnnInit(NULL) || aclFinalize())
    return cli_fail("%s", aclGetRecentErrMsg());
  if (begin_trace() != 0) return CLI_TROUBLE;
  return implies_check || has_switches ? cli_supervise(execute, operands) : execute(operands);
}

const cli_command cli_run = {
    .name = "run",
    .operands = "[--] PROGRAM [ARGUMENT...]",
    .needs_operand = true,
    .summary = "Run a program with belay as its toolkit",
    .details =
        "The exit status is the program's, except that a finding of the checker turns 0 into 66.",
    .options = options,
    .run = run_program,
};
