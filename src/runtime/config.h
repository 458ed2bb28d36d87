// The JSON files that programs give to aclInit and aclmdlSetDump. These calls give an aclError.
#ifndef BELAY_RUNTIME_CONFIG_H_
#define BELAY_RUNTIME_CONFIG_H_

#include "base/json.h"

// Reads the file at `path`, the argument called `name`. The caller releases the object. A file that
// is not JSON gives `malformed_error`.
int belay_config_read(const char *name, const char *path, int malformed_error, json_t **out_config);

// Hands aclInit's file to the observers, and gives its default device, or -1. The runtime must have
// started.
int belay_config_apply(const char *path, int32_t *out_device_id);

#endif  // BELAY_RUNTIME_CONFIG_H_
