// `belay scan`: the names of the toolkit that a file uses, and whether belay has each.
#include <ctype.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "cli/command.h"
#include "cli/elf_file.h"

enum { SOMETHING_MISSING = 1, MAX_NAME_LENGTH = 255 };

// Where a name occurs in several ways, the first of these describes it.
typedef enum name_source { DEFINED, LINKED, STRING } name_source;

typedef struct found_name {
  char text[MAX_NAME_LENGTH + 1];
  name_source source;
} found_name;

static bool only_missing;

static bool is_name_character(char c) { return isalnum((unsigned char)c) || c == '_'; }

// "acl", a lower-case family such as "rt" or none, then a capital. That leaves out the functions of
// POSIX access control lists, such as acl_get_file.
static bool is_interface_name(const char *text, size_t length) {
  if (length < 4 || length > MAX_NAME_LENGTH || memcmp(text, "acl", 3) != 0) return false;
  size_t end = 3;
  while (end < length && islower((unsigned char)text[end])) ++end;
  return end < length && isupper((unsigned char)text[end]);
}

// The toolkit's other functions: these prefixes, and then a capital or a digit. Types have such
// names too, so strings say nothing. The last two are the graph compiler's C++ namespace.
static bool is_toolkit_symbol(const char *text, size_t length) {
  static const char *const prefixes[] = {"Hccl", "Hcom", "Msprof", "Nnopbase", "rt",     "rts",
                                         "drv",  "hal",  "mstx",   "_ZN2ge",   "_ZNK2ge"};
  for (size_t i = 0; i < BELAY_COUNT_OF(prefixes) && length <= MAX_NAME_LENGTH; ++i) {
    const size_t end = strlen(prefixes[i]);
    if (end < length && memcmp(text, prefixes[i], end) == 0 &&
        (isupper((unsigned char)text[end]) || isdigit((unsigned char)text[end])))
      return true;
  }
  return false;
}

static belay_status add_name(belay_bytes *names, const char *text, size_t length,
                             name_source source) {
  if (!is_interface_name(text, length) && (source == STRING || !is_toolkit_symbol(text, length)))
    return BELAY_OK;
  found_name *name = belay_bytes_extend(names, sizeof *name);
  if (!name) return BELAY_OUT_OF_MEMORY;
  *name = (found_name){.source = source};
  memcpy(name->text, text, length);
  return BELAY_OK;
}

static belay_status add_symbol(void *names, const char *text, bool is_defined) {
  size_t length = 0;
  while (is_name_character(text[length])) ++length;
  return add_name(names, text, length, is_defined ? DEFINED : LINKED);
}

// Takes the last word of each string and not only whole strings, because the linker stores
// "aclInit" as the tail of "cannot find aclInit".
static belay_status add_strings(void *names, const char *bytes, size_t size_bytes) {
  size_t word = 0;
  for (size_t i = 0; i < size_bytes; ++i) {
    if (is_name_character(bytes[i])) continue;
    if (bytes[i] == '\0') BELAY_TRY(add_name(names, bytes + word, i - word, STRING));
    word = i + 1;
  }
  return BELAY_OK;
}

static int compare_names(const void *left, const void *right) {
  const found_name *a = left, *b = right;
  const int order = strcmp(a->text, b->text);
  return order ? order : (int)a->source - (int)b->source;
}

static int report(const char *path, found_name *names, size_t count) {
  if (count) qsort(names, count, sizeof *names, compare_names);
  size_t used = 0, missing = 0;
  for (size_t i = 0; i < count; ++i) {
    const found_name *name = &names[i];
    if (name->source == DEFINED || (i > 0 && strcmp(name->text, name[-1].text) == 0)) continue;
    const bool is_present = dlsym(RTLD_DEFAULT, name->text) != NULL;
    ++used;
    missing += !is_present;
    if (!is_present || !only_missing)
      printf("%s  %s  %s\n", is_present ? "present" : "missing",
             name->source == LINKED ? "linked" : "string", name->text);
  }
  printf("%s: uses %zu name%s, of which belay lacks %zu\n", path, used, used == 1 ? "" : "s",
         missing);
  return missing ? SOMETHING_MISSING : EXIT_SUCCESS;
}

static int scan_files(char **paths) {
  int worst = EXIT_SUCCESS;
  for (; *paths; ++paths) {
    belay_bytes names = {0};  // of found_name
    const cli_elf_visitor visitor = {.context = &names, .symbol = add_symbol, .data = add_strings};
    const int status = cli_elf_visit(*paths, &visitor) == BELAY_OK
                           ? report(*paths, names.data, names.size / sizeof(found_name))
                           : cli_fail("%s: %s", *paths, belay_message());
    belay_bytes_deinit(&names);
    if (status > worst) worst = status;
  }
  return worst;
}

static const cli_option options[] = {
    {"--missing", NULL, "list only the names that belay lacks", .flag = &only_missing},
    {0},
};

const cli_command cli_scan = {
    .name = "scan",
    .operands = "FILE...",
    .needs_operand = true,
    .summary = "List the acl names that programs or libraries use, and which belay lacks",
    .details =
        "A file does not load while a \"linked\" name is missing. A \"string\" name may be looked\n"
        "up with dlsym, and the program may manage without it. Names put together at run time\n"
        "are not seen, and a file's dependencies are not followed.\n"
        "The exit status is 0 if nothing is missing, 1 if something is, 2 for an unreadable file.",
    .options = options,
    .run = scan_files,
};
