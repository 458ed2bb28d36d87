// Reads the symbols and constant data of an ELF file, trusting none of its offsets.
#ifndef BELAY_CLI_ELF_FILE_H_
#define BELAY_CLI_ELF_FILE_H_

#include <stdbool.h>
#include <stddef.h>

#include "belay/status.h"

// What the callbacks receive is valid until they return. A failure ends the reading.
typedef struct cli_elf_visitor {
  void *context;
  // A global or weak symbol. It may come twice, and its name may end in "@VERSION".
  belay_status (*symbol)(void *context, const char *name, bool is_defined);
  // A section of data that the program has at run time.
  belay_status (*data)(void *context, const char *bytes, size_t size_bytes);
} cli_elf_visitor;

// Takes 64-bit little-endian programs, libraries and objects, for any processor. For anything else
// the message says what is wrong, without naming the file.
belay_status cli_elf_visit(const char *path, const cli_elf_visitor *visitor);

#endif  // BELAY_CLI_ELF_FILE_H_
