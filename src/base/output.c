#include "base/output.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

belay_status belay_output_refused(const char *path) {
  return belay_fail(BELAY_RT_INTERNAL, "cannot write \"%.800s\": %s", path, strerror(errno));
}

belay_status belay_output_begin(const char *folder, const char *name, belay_output *out_output) {
  // No other running thread, in any process, has this thread's id.
  errno = ENAMETOOLONG;
  const bool fits =
      snprintf(out_output->path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX &&
      snprintf(out_output->draft_path, PATH_MAX, "%s/.draft-%d", folder, gettid()) < PATH_MAX;
  out_output->file = fits ? fopen(out_output->draft_path, "we") : NULL;
  return out_output->file ? BELAY_OK : belay_output_refused(out_output->path);
}

belay_status belay_output_commit(belay_output *output) {
  const bool is_whole = !ferror(output->file);
  if (fclose(output->file) == 0 && is_whole && rename(output->draft_path, output->path) == 0)
    return BELAY_OK;
  const belay_status status = belay_output_refused(output->path);
  (void)unlink(output->draft_path);
  return status;
}

bool belay_output_close_text(FILE *file, char *const *text) {
  const bool is_whole = !ferror(file);
  return fclose(file) == 0 && is_whole && *text;
}

void belay_output_warn_once(const char *tool, atomic_bool *warned) {
  if (!atomic_exchange(warned, true))
    (void)dprintf(STDERR_FILENO, "belay: %s: %s\n", tool, belay_message());
}
