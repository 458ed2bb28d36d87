// Settings from the environment. Letter case and surrounding spaces do not matter, and an empty
// variable counts as unset. A wrong value gives BELAY_RT_INVALID_ARGUMENT and a message with the
// valid ones, and leaves the output at `fallback`.
#ifndef BELAY_BASE_SETTINGS_H_
#define BELAY_BASE_SETTINGS_H_

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "belay/status.h"

// `text`, which may be null, without surrounding spaces. It is not terminated at `out_length`.
const char *belay_trim(const char *text, size_t *out_length);

// Whether the `length` bytes of `text` are `word`, in any letter case.
bool belay_is_word(const char *text, size_t length, const char *word);

// The words for a flag, which alternate between off and on. Ends with null.
extern const char *const belay_flag_words[];

bool belay_setting_is_set(const char *name);

belay_status belay_setting_integer(const char *name, int64_t minimum, int64_t maximum,
                                   int64_t fallback, int64_t *out_value);

// A positive number of bytes, or of K, M, G or T, which are powers of 1024: "512M", "4 GiB".
belay_status belay_setting_size(const char *name, int64_t fallback, int64_t *out_size_bytes);

// `choices` ends with null. Gives the index of the one that is named.
belay_status belay_setting_choice(const char *name, const char *const *choices, int fallback,
                                  int *out_index);

// The same for a `text` from elsewhere, which must name one. `name` is for the message.
belay_status belay_choice_find(const char *name, const char *text, const char *const *choices,
                               int *out_index);

// Takes 1, on, true or yes, and 0, off, false or no.
belay_status belay_setting_flag(const char *name, bool fallback, bool *out_value);

typedef enum belay_path_use {
  BELAY_PATH_OUTPUT_FILE = 1,  // it is a writable file, or can be made in a folder that exists
  BELAY_PATH_OUTPUT_FOLDER,    // the same, for a folder
  BELAY_PATH_REGULAR_FILE,     // an output file that is no pipe or device, so a tool can seek in it
} belay_path_use;

// A path, in its own letter case, made absolute because the program may change its folder. Empty
// if it is unset or wrong. Creates nothing.
belay_status belay_setting_path(const char *name, belay_path_use use, char out_path[PATH_MAX]);

// The same for a `text` from elsewhere, which may be null. `name` is for the message.
belay_status belay_path_resolve(const char *name, const char *text, belay_path_use use,
                                char out_path[PATH_MAX]);

#endif  // BELAY_BASE_SETTINGS_H_
