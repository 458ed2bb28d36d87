#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "aclnn/aclnn_base.h"
#include "executor/cache.h"
#include "executor/handle.h"

static belay_status init(const char *config_path) {
  if (config_path && *config_path && faccessat(AT_FDCWD, config_path, R_OK, AT_EACCESS) != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT, "configPath is \"%s\", which cannot be read: %s",
                      config_path, strerror(errno));
  belay_plan_settings settings;
  return belay_plan_settings_read(&settings);
}

aclnnStatus aclnnInit(const char *configPath) { return belay_conclude(__func__, init(configPath)); }

aclnnStatus aclnnFinalize(void) {
  belay_cache_clear();
  return BELAY_OK;
}
