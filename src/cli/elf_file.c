#include "cli/elf_file.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define refuse(...) belay_fail(BELAY_INVALID_ARGUMENT, __VA_ARGS__)

// Records are copied out before use, since a damaged file need not align them.
typedef struct elf_file {
  const char *bytes;
  size_t size_bytes;
  const char *section_table;
  uint64_t section_count;
} elf_file;

static belay_status check_range(const elf_file *file, const char *what, uint64_t offset,
                                uint64_t count, size_t item_bytes) {
  if (offset <= file->size_bytes && count <= (file->size_bytes - offset) / item_bytes)
    return BELAY_OK;
  return refuse("the file is cut short or damaged: it has %zu bytes, but %s at offset %" PRIu64
                " ends beyond that",
                file->size_bytes, what, offset);
}

static belay_status find_section_table(elf_file *file) {
  if (file->size_bytes < SELFMAG || memcmp(file->bytes, ELFMAG, SELFMAG) != 0)
    return refuse("not an ELF file; expected a program, a shared library or an object file");
  Elf64_Ehdr header;
  BELAY_TRY(check_range(file, "the header", 0, 1, sizeof header));
  memcpy(&header, file->bytes, sizeof header);
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB)
    return refuse("not a 64-bit little-endian ELF file, the only kind that belay can serve");
  if (header.e_shoff == 0) return refuse("the section table has been removed, and scan needs it");

  Elf64_Shdr first;
  if (header.e_shentsize != sizeof first)
    return refuse("the file is damaged: a section header has %d bytes, but should have %zu",
                  header.e_shentsize, sizeof first);
  BELAY_TRY(check_range(file, "the section table", header.e_shoff, 1, sizeof first));
  file->section_table = file->bytes + header.e_shoff;
  memcpy(&first, file->section_table, sizeof first);
  // A count too large for the header is kept in the first section.
  file->section_count = header.e_shnum ? header.e_shnum : first.sh_size;
  return check_range(file, "the section table", header.e_shoff, file->section_count, sizeof first);
}

static Elf64_Shdr section_at(const elf_file *file, uint64_t index) {
  Elf64_Shdr section;
  memcpy(&section, file->section_table + index * sizeof section, sizeof section);
  return section;
}

static belay_status visit_symbols(const elf_file *file, const Elf64_Shdr *table,
                                  const cli_elf_visitor *visitor) {
  if (table->sh_link >= file->section_count)
    return refuse("the file is damaged: symbol names are in section %" PRIu32 " of %" PRIu64,
                  table->sh_link, file->section_count);
  const Elf64_Shdr strings = section_at(file, table->sh_link);
  BELAY_TRY(check_range(file, "a string table", strings.sh_offset, strings.sh_size, 1));
  BELAY_TRY(check_range(file, "a symbol table", table->sh_offset, table->sh_size, 1));
  const char *names = file->bytes + strings.sh_offset;

  Elf64_Sym symbol;
  for (uint64_t i = 0; i < table->sh_size / sizeof symbol; ++i) {
    memcpy(&symbol, file->bytes + table->sh_offset + i * sizeof symbol, sizeof symbol);
    if (ELF64_ST_BIND(symbol.st_info) == STB_LOCAL) continue;
    if (symbol.st_name >= strings.sh_size || names[strings.sh_size - 1] != '\0')
      return refuse("the file is damaged: the name of symbol %" PRIu64 " is outside its table", i);
    BELAY_TRY(
        visitor->symbol(visitor->context, names + symbol.st_name, symbol.st_shndx != SHN_UNDEF));
  }
  return BELAY_OK;
}

static belay_status visit_sections(elf_file *file, const cli_elf_visitor *visitor) {
  BELAY_TRY(find_section_table(file));
  for (uint64_t i = 0; i < file->section_count; ++i) {
    const Elf64_Shdr section = section_at(file, i);
    if (section.sh_type == SHT_DYNSYM || section.sh_type == SHT_SYMTAB) {
      BELAY_TRY(visit_symbols(file, &section, visitor));
    } else if (section.sh_type == SHT_PROGBITS &&
               (section.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC) {
      BELAY_TRY(check_range(file, "a section", section.sh_offset, section.sh_size, 1));
      BELAY_TRY(visitor->data(visitor->context, file->bytes + section.sh_offset, section.sh_size));
    }
  }
  return BELAY_OK;
}

static belay_status visit_descriptor(int descriptor, const cli_elf_visitor *visitor) {
  struct stat facts;
  if (fstat(descriptor, &facts) != 0) return refuse("%s", strerror(errno));
  if (!S_ISREG(facts.st_mode)) return refuse("not a regular file");
  if (facts.st_size == 0) return refuse("not an ELF file: it is empty");

  const size_t size_bytes = (size_t)facts.st_size;
  void *mapping = mmap(NULL, size_bytes, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (mapping == MAP_FAILED) return refuse("cannot map the file: %s", strerror(errno));
  const belay_status status =
      visit_sections(&(elf_file){.bytes = mapping, .size_bytes = size_bytes}, visitor);
  munmap(mapping, size_bytes);
  return status;
}

belay_status cli_elf_visit(const char *path, const cli_elf_visitor *visitor) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0) return refuse("%s", strerror(errno));
  const belay_status status = visit_descriptor(descriptor, visitor);
  close(descriptor);
  return status;
}
