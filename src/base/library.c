#include "base/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/fork.h"

enum { MAX_SYMBOLS = 256 };

// Only for filling in a table. A lock around dlopen could deadlock with a constructor that calls
// belay.
static belay_spinlock lock;

BELAY_HOLD_OVER_FORK(BELAY_RANK_LEAF, libraries, &lock)

// Why no file has done. One that opened says more than one that is missing.
typedef struct excuse {
  bool has_opened;
  char text[512];
} excuse;

static bool try_file(belay_library *library, const char *file, excuse *reason) {
  void *handle = dlopen(file, RTLD_NOW | RTLD_LOCAL | library->flags);
  if (!handle) {
    const char *error = dlerror();
    if (!*reason->text) (void)snprintf(reason->text, sizeof reason->text, "%s", error);
    return false;
  }
  void *functions[MAX_SYMBOLS];
  size_t count = 0;
  while (count < MAX_SYMBOLS && library->symbols[count] &&
         (functions[count] = dlsym(handle, library->symbols[count])))
    ++count;
  const char *missing = library->symbols[count];
  const char *flaw = missing              ? "is too old or of another kind: it has no "
                     : library->find_flaw ? library->find_flaw((const void *)functions)
                                          : NULL;
  if (flaw) {
    if (!reason->has_opened)
      (void)snprintf(reason->text, sizeof reason->text, "%.300s %s%s", file, flaw,
                     missing ? missing : "");
    reason->has_opened = true;
    return false;
  }
  belay_spinlock_acquire(&lock);
  if (!library->is_loaded) memcpy(library->table, (void *)functions, count * sizeof *functions);
  library->is_loaded = true;
  belay_spinlock_release(&lock);
  return true;
}

belay_status belay_library_load(belay_library *library, const char *user,
                                const char *const *folders) {
  if (library->is_loaded) return BELAY_OK;
  excuse reason = {0};
  for (const char *const *file = library->files; *file; ++file) {
    if (try_file(library, *file, &reason)) return BELAY_OK;
    for (const char *const *folder = folders; folder && *folder; ++folder) {
      char path[PATH_MAX];
      if (snprintf(path, sizeof path, "%s/%s", *folder, *file) < PATH_MAX &&
          try_file(library, path, &reason))
        return BELAY_OK;
    }
  }
  if (user)
    belay_message_set("%s needs %s, which did not load (%s). %s", user, library->title, reason.text,
                      library->remedy ? library->remedy : "");
  return BELAY_RT_UNSUPPORTED;
}

bool belay_library_is_present(const char *file) {
  void *handle = dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
  return handle && dlclose(handle) == 0;
}

void belay_library_load_beside(void (*function)(void), const char *file) {
  void *address = NULL;
  memcpy((void *)&address, (const void *)&function, sizeof address);
  Dl_info found;
  const char *slash = dladdr(address, &found) ? strrchr(found.dli_fname, '/') : NULL;
  char path[PATH_MAX];
  if (slash && snprintf(path, sizeof path, "%.*s/%s", (int)(slash - found.dli_fname),
                        found.dli_fname, file) < PATH_MAX)
    (void)dlopen(path, RTLD_NOW | RTLD_LOCAL);
}
