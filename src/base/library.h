// Binding an optional shared library at run time, so that belay builds and loads without it.
//
// A library's functions are listed once, as rows X(result, name, parameters). BELAY_LIBRARY_MEMBER
// makes the members of its table from them, and BELAY_LIBRARY_SYMBOL their names.
#ifndef BELAY_BASE_LIBRARY_H_
#define BELAY_BASE_LIBRARY_H_

#include <stdbool.h>

#include "belay/status.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define BELAY_LIBRARY_MEMBER(result, name, parameters) result(*name) parameters;
#define BELAY_LIBRARY_SYMBOL(result, name, parameters) #name,

typedef struct belay_library {
  const char *title;           // for messages
  const char *remedy;          // optional: a sentence on what to do if it is missing
  const char *const *files;    // sonames or paths, best first; ends with null
  const char *const *symbols;  // ends with null
  void *table;                 // a struct with one function pointer for each symbol
  int flags;                   // for dlopen, beside RTLD_NOW and RTLD_LOCAL
  // Optional. Tries a candidate's table, and gives null or why it does not suit: "has ...".
  const char *(*find_flaw)(const void *table);
  _Atomic bool is_loaded;
} belay_library;

// Fills in the table from the first file that suits, unless that has been done. Each file is looked
// for where the dynamic linker looks, and then in `folders`, which is null or ends with null.
// A failure is BELAY_RT_UNSUPPORTED and leaves the table alone. Its message says that `user` ("this
// operator") needs the library, why it did not load, and the remedy. If `user` is null, there is no
// message. Thread-safe.
belay_status belay_library_load(belay_library *library, const char *user,
                                const char *const *folders);

// Whether the process has loaded the library with the soname `file`. Thread-safe.
bool belay_library_is_present(const char *file);

// Loads `file`, if it is in the folder of the library that has `function`. Thread-safe.
void belay_library_load_beside(void (*function)(void), const char *file);

#endif  // BELAY_BASE_LIBRARY_H_
