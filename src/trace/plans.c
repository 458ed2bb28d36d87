// BELAY_GRAPH: a Graphviz file for each distinct plan. A file is named for a hash of its text, so
// plans that look the same share one, whichever process made them.
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/output.h"
#include "base/settings.h"
#include "executor/observed.h"
#include "trace/dot.h"
#include "trace/names.h"
#include "trace/observers.h"

enum { MAX_FILES = 10000 };

static struct {
  char folder[PATH_MAX];
  atomic_int file_count;
  atomic_bool has_stopped;
} plans;

static belay_status save(const char *operator_name, const char *text, size_t size_bytes) {
  belay_text name;
  (void)snprintf(name.text, sizeof name.text, "%s-%012" PRIx64 ".dot",
                 belay_name_for_file(operator_name), XXH3_64bits(text, size_bytes) >> 16);
  char path[sizeof plans.folder + sizeof name.text];
  (void)snprintf(path, sizeof path, "%s/%s", plans.folder, name.text);
  if (access(path, F_OK) == 0) return BELAY_OK;
  if (++plans.file_count > MAX_FILES)
    return belay_fail(BELAY_RT_INTERNAL, "only the first %d plans are drawn", MAX_FILES);
  belay_output output;
  BELAY_TRY(belay_output_begin(plans.folder, name.text, &output));
  (void)fwrite(text, 1, size_bytes, output.file);
  return belay_output_commit(&output);
}

static belay_status observe(const belay_activity *activity) {
  if (!activity->is_new || plans.has_stopped) return BELAY_OK;
  const belay_plan *plan = belay_executor_facts_of(activity->executor).plan;
  char *text = NULL;
  size_t size_bytes = 0;
  FILE *memory = open_memstream(&text, &size_bytes);
  if (memory) belay_dot_write(memory, plan);
  const belay_status status = memory && belay_output_close_text(memory, &text)
                                  ? save(plan->program.name, text, size_bytes)
                                  : belay_output_refused(plans.folder);
  if (status != BELAY_OK) belay_output_warn_once("graph", &plans.has_stopped);
  free(text);
  return BELAY_OK;
}

static belay_status read_setting(char out_folder[PATH_MAX]) {
  return belay_setting_path("BELAY_GRAPH", BELAY_PATH_OUTPUT_FOLDER, out_folder);
}

static belay_status check_settings(void) { return read_setting((char[PATH_MAX]){0}); }

static uint64_t start(void) {
  if (read_setting(plans.folder) != BELAY_OK || !*plans.folder) return 0;
  (void)mkdir(plans.folder, 0777);  // a failure shows at the first file
  return BELAY_ACTIVITY_BIT(BELAY_ACTIVITY_PLAN);
}

const belay_observer belay_plans_observer = {check_settings, start, observe, NULL};
