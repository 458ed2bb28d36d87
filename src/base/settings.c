#include "base/settings.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

const char *const belay_flag_words[] = {"0", "1", "off", "on", "false", "true", "no", "yes", NULL};

bool belay_is_word(const char *text, size_t length, const char *word) {
  return strlen(word) == length && strncasecmp(text, word, length) == 0;
}

const char *belay_trim(const char *text, size_t *out_length) {
  if (!text) text = "";
  while (isspace((unsigned char)*text)) ++text;
  size_t length = strlen(text);
  while (length > 0 && isspace((unsigned char)text[length - 1])) --length;
  *out_length = length;
  return text;
}

static const char *read_trimmed(const char *name, size_t *out_length) {
  return belay_trim(getenv(name), out_length);
}

bool belay_setting_is_set(const char *name) {
  size_t length = 0;
  (void)read_trimmed(name, &length);
  return length > 0;
}

belay_status belay_setting_integer(const char *name, int64_t minimum, int64_t maximum,
                                   int64_t fallback, int64_t *out_value) {
  *out_value = fallback;
  size_t length = 0;
  const char *text = read_trimmed(name, &length);
  if (length == 0) return BELAY_OK;
  char *end = NULL;
  errno = 0;
  const long long value = strtoll(text, &end, 10);
  if (errno != 0 || end != text + length || value < minimum || value > maximum)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                      "%s is \"%.100s\", but must be a whole number from %" PRId64 " to %" PRId64,
                      name, text, minimum, maximum);
  *out_value = value;
  return BELAY_OK;
}

// The power of two that a unit such as "", "k", "MB" or "GiB" stands for; -1 if it is none.
static int unit_shift(const char *unit, size_t length) {
  static const char prefixes[] = "kmgt";
  const char *prefix = length ? strchr(prefixes, tolower((unsigned char)*unit)) : NULL;
  const size_t rest = prefix ? length - 1 : length;
  if (rest > (prefix ? 2 : 1) ||
      strncasecmp(unit + length - rest, rest == 2 ? "ib" : "b", rest) != 0)
    return -1;
  return prefix ? 10 * (int)(prefix - prefixes + 1) : 0;
}

belay_status belay_setting_size(const char *name, int64_t fallback, int64_t *out_size_bytes) {
  *out_size_bytes = fallback;
  size_t length = 0;
  const char *text = read_trimmed(name, &length);
  if (length == 0) return BELAY_OK;
  char *unit = NULL;
  errno = 0;
  const long long value = strtoll(text, &unit, 10);
  while (unit < text + length && *unit == ' ') ++unit;
  const int shift = unit_shift(unit, (size_t)(text + length - unit));
  if (errno != 0 || value < 1 || shift < 0 || value > INT64_MAX >> shift)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                      "%s is \"%.100s\", but must be a positive whole number of bytes, or of K, M, "
                      "G or T, such as 512M",
                      name, text);
  *out_size_bytes = value << shift;
  return BELAY_OK;
}

belay_status belay_setting_choice(const char *name, const char *const *choices, int fallback,
                                  int *out_index) {
  *out_index = fallback;
  return belay_setting_is_set(name) ? belay_choice_find(name, getenv(name), choices, out_index)
                                    : BELAY_OK;
}

belay_status belay_choice_find(const char *name, const char *text, const char *const *choices,
                               int *out_index) {
  size_t length = 0;
  text = belay_trim(text, &length);
  char valid[BELAY_MESSAGE_CAPACITY] = "";
  for (int i = 0; choices[i]; ++i) {
    if (belay_is_word(text, length, choices[i])) {
      *out_index = i;
      return BELAY_OK;
    }
    const size_t used = strlen(valid);
    (void)snprintf(valid + used, sizeof valid - used, "%s%s", i ? ", " : "", choices[i]);
  }
  return belay_fail(BELAY_RT_INVALID_ARGUMENT, "%s is \"%.100s\", but must be one of %s", name,
                    text, valid);
}

belay_status belay_setting_flag(const char *name, bool fallback, bool *out_value) {
  int index = 0;
  const belay_status status = belay_setting_choice(name, belay_flag_words, fallback, &index);
  *out_value = index % 2 == 1;
  return status;
}

// The reason why `path` cannot be written, as an errno, or 0.
static int find_obstacle(const char *path, bool wants_folder) {
  struct stat found;
  if (stat(path, &found) == 0) {
    if (S_ISDIR(found.st_mode) != wants_folder) return wants_folder ? ENOTDIR : EISDIR;
    return access(path, wants_folder ? W_OK | X_OK : W_OK) == 0 ? 0 : errno;
  }
  if (errno != ENOENT) return errno;
  if (!wants_folder && path[strlen(path) - 1] == '/') return EISDIR;
  char copy[PATH_MAX];
  memcpy(copy, path, strlen(path) + 1);
  return access(dirname(copy), W_OK | X_OK) == 0 ? 0 : errno;
}

static belay_status check_regular(const char *name, char path[PATH_MAX]) {
  struct stat found;
  if (stat(path, &found) != 0 || S_ISREG(found.st_mode)) return BELAY_OK;
  belay_message_set("%s is \"%.500s\", but must be a regular file", name, path);
  *path = '\0';
  return BELAY_RT_INVALID_ARGUMENT;
}

belay_status belay_setting_path(const char *name, belay_path_use use, char out_path[PATH_MAX]) {
  return belay_path_resolve(name, getenv(name), use, out_path);
}

belay_status belay_path_resolve(const char *name, const char *text, belay_path_use use,
                                char out_path[PATH_MAX]) {
  *out_path = '\0';
  size_t length = 0;
  text = belay_trim(text, &length);
  if (length == 0) return BELAY_OK;
  int error = *text == '/' || getcwd(out_path, PATH_MAX) ? 0 : errno;
  const size_t used = error ? 0 : strlen(out_path);
  if (snprintf(out_path + used, PATH_MAX - used, "%s%.*s", used ? "/" : "", (int)length, text) >=
      (int)(PATH_MAX - used))
    error = ENAMETOOLONG;
  if (!error) error = find_obstacle(out_path, use == BELAY_PATH_OUTPUT_FOLDER);
  if (!error) return use == BELAY_PATH_REGULAR_FILE ? check_regular(name, out_path) : BELAY_OK;
  *out_path = '\0';
  return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                    "%s is \"%.500s\", but must be a %s that can be written: %s", name, text,
                    use == BELAY_PATH_OUTPUT_FOLDER ? "folder" : "file", strerror(error));
}
