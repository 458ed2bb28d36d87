// The JSON files that programs give to aclInit and aclmdlSetDump. These calls give an aclError.
#ifndef BELAY_RUNTIME_CONFIG_H_
#define BELAY_RUNTIME_CONFIG_H_

#include <stdint.h>

// Reads the file at `path`, the argument called `name`. The caller frees the text. A file that is
// not text gives `malformed_error`.
int belay_config_read(const char *name, const char *path, int malformed_error, char **out_text);

// Hands aclInit's file to the observers, and gives its default device, or -1. The runtime must have
// started.
int belay_config_apply(const char *path, int32_t *out_device_id);

#endif  // BELAY_RUNTIME_CONFIG_H_
