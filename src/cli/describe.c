// The commands that describe what programs will find: `belay info`, `belay ops` and `npu-smi`.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "acl/acl.h"
#include "aclnn/aclnn_base.h"
#include "aclop/table.h"
#include "belay/info.h"
#include "belay/operator.h"
#include "belay/parallel.h"
#include "cli/command.h"
#include "cli/environment.h"
#include "executor/chip_check.h"

enum { MIB = 1 << 20 };

typedef struct devices {
  uint32_t count;
  const char *soc;
  size_t memory_bytes;  // of each
} devices;

static int find_devices(devices *out_devices) {
  size_t free_bytes = 0;
  if (aclInit(NULL) || aclnnInit(NULL) || aclrtGetDeviceCount(&out_devices->count) ||
      aclrtSetDevice(0) || aclrtGetMemInfo(ACL_HBM_MEM, &free_bytes, &out_devices->memory_bytes))
    return cli_fail("%s", aclGetRecentErrMsg());
  out_devices->soc = aclrtGetSocName();
  return 0;
}

static int print_info(char **operands) {
  (void)operands;
  devices found = {0};
  const char *root = cli_toolkit_root();
  if (!root || find_devices(&found) != 0) return CLI_TROUBLE;
  aclCANNPackageVersion interface;
  if (aclsysGetCANNVersion(ACL_PKG_NAME_CANN, &interface))
    return cli_fail("%s", aclGetRecentErrMsg());
  size_t operator_count = 0;
  belay_operators(&operator_count);

  printf("version:    %s\n", belay_version());
  printf("toolkit:    %s\n", root);
  printf("interface:  CANN %s\n", interface.version);
  printf("soc:        %s\n", found.soc);
  printf("devices:    %u\n", found.count);
  printf("device 0:   %s\n", belay_device_in_use(0));
  printf("memory:     %zu MiB a device\n", found.memory_bytes / MIB);
  printf("isa:        %s\n", belay_isa_in_use());
  printf("threads:    %d\n", belay_thread_count());
  printf("operators:  %zu\n", operator_count);
  return EXIT_SUCCESS;
}

const cli_command cli_info = {
    .name = "info",
    .summary = "Describe the toolkit and the devices, under the current settings",
    .run = print_info,
};

static bool contains_any(const char *name, char **words) {
  for (; *words; ++words)
    if (strcasestr(name, *words)) return true;
  return false;
}

static bool has_chip_option, lists_aclop;

static const cli_option ops_options[] = {
    {"--chip", "NAME", "show what 910A, 310P, A2, A3 or all of them take", .variable = "BELAY_SOC",
     .flag = &has_chip_option},
    {"--aclop", NULL, "list the types of legacy operators instead", .flag = &lists_aclop},
    {0},
};

static void print_operator(const belay_operator *op, belay_chips chips) {
  for (int chip = 0; chip < BELAY_CHIP_COUNT; ++chip)
    if (chips >> chip & 1) printf("%-39s %s\n", op->name, op->chip_limits->texts[chip]);
  if (chips) return;
  printf("%-39s %s", op->name, op->summary ? op->summary : "");
  if (op->types && *op->types) printf(" [%s]", op->types);
  if (op->staged) printf(" [staged on a GPU: %s]", op->staged);
  printf("\n");
}

static size_t print_aclop_types(char **words) {
  size_t printed = 0;
  const belay_aclop_row *row = NULL;
  for (size_t i = 0; (row = belay_private_aclop_row(i)); ++i) {
    if (*words && !contains_any(row->op.name, words)) continue;
    printf("%-39s %s", row->op.name, row->operands);
    if (row->when) printf(" [with %s]", row->when);
    printf("\n");
    ++printed;
  }
  return printed;
}

static int print_operators(char **words) {
  for (char **word = words; *word; ++word)
    if (**word == '-') return cli_fail("\"%s\" must come before the words", *word);
  belay_chips chips = 0;
  if (has_chip_option && belay_private_chips_find("--chip", getenv("BELAY_SOC"), &chips))
    return cli_fail("%s", belay_message());
  size_t count = 0, printed = lists_aclop ? print_aclop_types(words) : 0;
  const belay_operator *const *operators = belay_operators(&count);
  for (size_t i = 0; !lists_aclop && i < count; ++i) {
    const belay_operator *op = operators[i];
    if (*words && !contains_any(op->name, words)) continue;
    print_operator(op, chips);
    ++printed;
  }
  if (printed > 0 || !*words) return EXIT_SUCCESS;
  cli_fail("no operator's name contains \"%s\"%s", words[0], words[1] ? " or another word" : "");
  return EXIT_FAILURE;
}

const cli_command cli_ops = {
    .name = "ops",
    .operands = "[WORD...]",
    .summary = "List the operators, or those whose names contain a word",
    .details =
        "Letter case does not matter. The exit status is 1 if none is found. Those that a GPU\n"
        "leaves to the CPU are marked as staged. With --chip, (?) marks weak evidence. Besides\n"
        "what is shown, chips take at most 8 dimensions, and the 910A and 310P no bfloat16.",
    .options = ops_options,
    .run = print_operators,
};

// llama.cpp's build takes the chip from the third word of the seventh line.
int cli_npu_smi(char **arguments) {
  if (!arguments[0] || strcmp(arguments[0], "info") != 0 || arguments[1])
    return cli_fail("belay provides only `npu-smi info`, with no options");
  devices found = {0};
  if (find_devices(&found) != 0) return CLI_TROUBLE;
  static const char family[] = "Ascend";
  const char *chip = found.soc;
  if (strncmp(chip, family, strlen(family)) == 0) chip += strlen(family);

  static const char rule[] = "+------------------------+--------+--------------+";
  printf("%s\n| npu-smi from belay %-27s |\n", rule, belay_version());
  printf("| %-46s |\n%s\n", "These devices are provided in software.", rule);
  printf("| NPU   Name             | Health | Memory (MiB) |\n%s\n", rule);
  for (uint32_t id = 0; id < found.count; ++id)
    printf("| %-5u %-16s | OK     | %12zu |\n", id, chip, found.memory_bytes / MIB);
  printf("%s\n", rule);
  return EXIT_SUCCESS;
}
