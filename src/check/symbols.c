#include "check/symbols.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/library.h"
#include "base/table.h"
#include "belay/api.h"

// libdw is optional, so building needs none of its headers. These have the sizes of its structs.
typedef struct die {
  void *words[4];
} die;
typedef struct attribute {
  void *words[3];
} attribute;

// From the DWARF standard.
enum { TAG_INLINED = 0x1d, AT_COMP_DIR = 0x1b, AT_CALL_FILE = 0x58, AT_CALL_LINE = 0x59 };

#define LIBDW_FUNCTIONS(X)                                                    \
  X(int, dwfl_linux_proc_find_elf, (void))                                    \
  X(int, dwfl_build_id_find_debuginfo, (void))                                \
  X(void *, dwfl_begin, (const void *))                                       \
  X(void, dwfl_report_begin, (void *))                                        \
  X(int, dwfl_linux_proc_report, (void *, pid_t))                             \
  X(int, dwfl_report_end, (void *, void *, void *))                           \
  X(void *, dwfl_addrmodule, (void *, uint64_t))                              \
  X(const char *, dwfl_module_info,                                           \
    (void *, void *, uint64_t *, uint64_t *, void *, void *, void *, void *)) \
  X(const char *, dwfl_module_addrname, (void *, uint64_t))                   \
  X(die *, dwfl_module_nextcu, (void *, die *, uint64_t *))                   \
  X(int, dwarf_haspc, (die *, uint64_t))                                      \
  X(void *, dwarf_getsrc_die, (die *, uint64_t))                              \
  X(const char *, dwarf_linesrc, (void *, void *, void *))                    \
  X(int, dwarf_lineno, (void *, int *))                                       \
  X(int, dwarf_getscopes, (die *, uint64_t, die **))                          \
  X(int, dwarf_getscopes_die, (die *, die **))                                \
  X(int, dwarf_tag, (die *))                                                  \
  X(const char *, dwarf_diename, (die *))                                     \
  X(attribute *, dwarf_attr, (die *, unsigned, attribute *))                  \
  X(int, dwarf_formudata, (attribute *, uint64_t *))                          \
  X(const char *, dwarf_formstring, (attribute *))                            \
  X(int, dwarf_getsrcfiles, (die *, void **, size_t *))                       \
  X(const char *, dwarf_filesrc, (void *, size_t, void *, void *))

static struct { LIBDW_FUNCTIONS(BELAY_LIBRARY_MEMBER) } dw;

static int (*callbacks[4])(void);
static void *session;  // null without libdw, and until the first finding
static char *(*demangle)(const char *name, char *buffer, size_t *length, int *status);
static belay_table known;

static void open_libdw(void) {
  belay_library library = {
      .files = (const char *const[]){"libdw.so.1", NULL},
      .symbols = (const char *const[]){LIBDW_FUNCTIONS(BELAY_LIBRARY_SYMBOL) NULL},
      .table = &dw};
  if (belay_library_load(&library, NULL, NULL) != BELAY_OK) return;
  callbacks[0] = dw.dwfl_linux_proc_find_elf;
  callbacks[1] = dw.dwfl_build_id_find_debuginfo;  // the standard search may ask a server
}

void belay_symbols_start(void) {
  open_libdw();
  void *cpp = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD);
  void *function = dlsym(cpp ? cpp : RTLD_DEFAULT, "__cxa_demangle");
  memcpy(&demangle, &function, sizeof demangle);
}

// Joins `folder` and `text`. Null only if memory is exhausted.
static char *copy_text(const char *folder, const char *text) {
  const bool is_relative = folder && text && *text != '/';
  char *copy = NULL;
  if (asprintf(&copy, "%s%s%s", is_relative ? folder : "", is_relative ? "/" : "",
               text ? text : "") < 0)
    return NULL;
  for (char *next = copy; *next; ++next)
    if (iscntrl((unsigned char)*next)) *next = '?';
  return copy;
}

static char *copy_function(const char *symbol) {
  int status = 0;
  char *plain = symbol && demangle && strncmp(symbol, "_Z", 2) == 0
                    ? demangle(symbol, NULL, NULL, &status)
                    : NULL;
  // The parameters are the last pair of parentheses.
  char *cut = plain ? strrchr(plain, ')') : NULL;
  for (int depth = 0; cut && cut > plain; --cut) {
    depth += (*cut == ')') - (*cut == '(');
    if (depth > 0) continue;
    *cut = '\0';
    break;
  }
  char *copy = copy_text(NULL, plain ? plain : symbol);
  free(plain);
  return copy;
}

// What is known of an address, while its frames are made from the inside out.
typedef struct place {
  const char *module;
  uintptr_t offset;
  const char *folder;
  const char *file;
  int line;
  belay_frame **end;
} place;

static void add_frame(place *at, const char *symbol) {
  belay_frame frame = {NULL,     copy_function(symbol),       copy_text(at->folder, at->file),
                       at->line, copy_text(NULL, at->module), .offset = at->offset};
  belay_frame *added = frame.function && frame.file && frame.module ? malloc(sizeof frame) : NULL;
  if (!added) {
    free(frame.function);
    free(frame.file);
    free(frame.module);
    return;
  }
  *added = frame;
  *at->end = added;
  at->end = &added->caller;
}

static uint64_t read_number(die *entry, unsigned name) {
  attribute storage;
  uint64_t value = 0;
  return dw.dwarf_formudata(dw.dwarf_attr(entry, name, &storage), &value) == 0 ? value : 0;
}

// Leaves `at` on the line of the function that all the others were inlined into.
static void add_inlined_frames(die *unit, uint64_t address, place *at) {
  die *innermost = NULL;
  die *scopes = NULL;
  void *files = NULL;
  size_t file_count = 0;
  int count = 0;
  if (dw.dwarf_getsrcfiles(unit, &files, &file_count) == 0 &&
      dw.dwarf_getscopes(unit, address, &innermost) > 0)
    count = dw.dwarf_getscopes_die(innermost, &scopes);
  for (int i = 0; i < count; ++i) {
    if (dw.dwarf_tag(&scopes[i]) != TAG_INLINED) continue;
    add_frame(at, dw.dwarf_diename(&scopes[i]));
    at->file = dw.dwarf_filesrc(files, read_number(&scopes[i], AT_CALL_FILE), NULL, NULL);
    at->line = (int)read_number(&scopes[i], AT_CALL_LINE);
  }
  free(innermost);
  free(scopes);
}

// libdw gives the nearest module for an address that is in none.
static void *find_module(uintptr_t address, place *at) {
  void *module = dw.dwfl_addrmodule(session, address);
  uint64_t begin = 0;
  uint64_t end = 0;
  if (module) at->module = dw.dwfl_module_info(module, NULL, &begin, &end, NULL, NULL, NULL, NULL);
  at->offset = address - begin;
  return address >= begin && address < end ? module : NULL;
}

static bool look_up_in_libdw(uintptr_t address, place *at) {
  void *module = find_module(address, at);
  if (!module) {
    dw.dwfl_report_begin(session);
    dw.dwfl_linux_proc_report(session, getpid());
    dw.dwfl_report_end(session, NULL, NULL);
    module = find_module(address, at);
  }
  if (!module) return false;
  // Clang writes no index of addresses, so the units are searched.
  uint64_t bias = 0;
  die *unit = dw.dwfl_module_nextcu(module, NULL, &bias);
  while (unit && dw.dwarf_haspc(unit, address - bias) <= 0)
    unit = dw.dwfl_module_nextcu(module, unit, &bias);
  void *line = unit ? dw.dwarf_getsrc_die(unit, address - bias) : NULL;
  if (line) {
    attribute storage;
    at->folder = dw.dwarf_formstring(dw.dwarf_attr(unit, AT_COMP_DIR, &storage));
    at->file = dw.dwarf_linesrc(line, NULL, NULL);
    dw.dwarf_lineno(line, &at->line);
    add_inlined_frames(unit, address - bias, at);
  }
  add_frame(at, dw.dwfl_module_addrname(module, address));
  return true;
}

static const belay_frame *look_up(uintptr_t return_address) {
  belay_frame *first = belay_table_get(&known, return_address);
  if (first) return first;
  const uintptr_t address = return_address - 1;  // inside the call
  place at = {.end = &first};
  // Not at the start: a libdw that is short of memory can end the process, in the C library's setup
  // of its thread-local error code, and a correct program should not run that risk.
  if (!session && callbacks[0]) session = dw.dwfl_begin((const void *)callbacks);
  if (!session || !look_up_in_libdw(address, &at)) {
    Dl_info info;
    if (!dladdr((void *)address, &info)) info = (Dl_info){0};
    at.module = info.dli_fname;
    at.offset = address - (uintptr_t)info.dli_fbase;
    add_frame(&at, info.dli_sname);
  }
  if (first) belay_table_put(&known, return_address, first);
  return first;
}

static void add_native_frames(const belay_stack *stack, int limit, belay_frames *frames) {
  for (int64_t i = 0; i < stack->count; ++i) {
    for (const belay_frame *frame = look_up(stack->addresses[i]); frame; frame = frame->caller) {
      frames->items[frames->count++] = frame;
      if (frames->count == limit || strcmp(frame->function, "main") == 0) return;
    }
  }
}

void belay_stack_frames(const belay_stack *stack, belay_frames *out_frames) {
  out_frames->count = 0;
  if (!stack) return;
  const int python_count = stack->python ? (int)stack->python->count : 0;
  add_native_frames(stack, BELAY_MAX_FRAMES - python_count, out_frames);
  for (int i = 0; i < python_count; ++i)
    out_frames->items[out_frames->count++] = stack->python->frames[i];
}

static bool is_launch_template(const belay_frame *frame) {
  return strstr(frame->function, "belay::ascendc::") || strstr(frame->file, "/ascendc/detail/") ||
         strstr(frame->file, "/tikicpulib.h");
}

void belay_frames_trim(belay_frames *frames) {
  int first = 0;
  while (first + 1 < frames->count && is_launch_template(frames->items[first])) ++first;
  frames->count -= first;
  for (int i = 0; i < frames->count; ++i) frames->items[i] = frames->items[first + i];

  enum { MAX_NATIVE = 3 };  // of an extension that was built with lines
  int kept = 0;
  int first_python = 0;
  while (first_python < frames->count && !frames->items[first_python]->is_python) ++first_python;
  if (first_python == frames->count) return;
  while (kept < first_python && kept < MAX_NATIVE && *frames->items[kept]->file) ++kept;
  for (int i = first_python; i < frames->count; ++i) frames->items[kept++] = frames->items[i];
  frames->count = kept;
}
