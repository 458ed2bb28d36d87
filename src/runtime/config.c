#include "runtime/config.h"

#include <stdlib.h>
#include <string.h>

#include "base/json_reader.h"
#include "base/text_file.h"
#include "device/observer.h"
#include "runtime/runtime.h"

enum { MAX_CONFIG_BYTES = 1 << 16 };

int belay_config_read(const char *name, const char *path, int malformed_error, char **out_text) {
  const int errors[] = {[BELAY_TEXT_FILE_READ] = ACL_SUCCESS,
                        [BELAY_TEXT_FILE_UNREADABLE] = ACL_ERROR_INVALID_FILE,
                        [BELAY_TEXT_FILE_NO_MEMORY] = BELAY_OUT_OF_MEMORY,
                        [BELAY_TEXT_FILE_TOO_LARGE] = ACL_ERROR_INVALID_FILE_SIZE,
                        [BELAY_TEXT_FILE_NOT_TEXT] = malformed_error};
  return errors[belay_text_file_read(name, path, MAX_CONFIG_BYTES, out_text)];
}

// Most of the file's keys steer tools that belay does not have, so it is searched and not parsed.
static int find_default_device(const char *text, int32_t *out_device_id) {
  static const char key[] = "\"default_device\"";
  const char *value = strstr(text, key);
  if (!value) return ACL_SUCCESS;
  value += strlen(key);
  value += strspn(value, ": \t\r\n");
  const bool is_quoted = *value == '"';
  const size_t length = is_quoted ? strcspn(value + 1, "\"") + 2 : strcspn(value, ",} \t\r\n");
  char *end = NULL;
  const long device_id = strtol(value + is_quoted, &end, 10);
  if (end != value + is_quoted && *end == '.') end += 1 + strspn(end + 1, "0");  // as in 1.0
  const bool is_number = end != value + is_quoted &&
                         (is_quoted ? end[strspn(end, " ")] == '"' : end == value + length);
  if (!is_number || device_id < 0 || device_id >= belay_runtime.device_count)
    return belay_fail(BELAY_RT_INVALID_DEVICE, "%s is %.*s, but must be from 0 to %d", key,
                      (int)(length < 100 ? length : 100), value, belay_runtime.device_count - 1);
  *out_device_id = (int32_t)device_id;
  return ACL_SUCCESS;
}

static belay_status ignore_value(void *context, const char *path, const char *text) {
  (void)context, (void)path, (void)text;
  return BELAY_OK;
}

// The search would pass over a key in single or curly quotes, or in none, without a word.
static int check_quotes(const char *path, const char *text) {
  const bool hides_key = (strstr(text, "default_device") && !strstr(text, "\"default_device\"")) ||
                         (strstr(text, "dump_path") && !strstr(text, "\"dump_path\""));
  const belay_status status = hides_key ? belay_json_read(text, ignore_value, NULL) : BELAY_OK;
  if (status != BELAY_RT_INVALID_ARGUMENT) return status;
  return belay_fail(ACL_ERROR_PARSE_FILE, "configPath is \"%.400s\": %s", path, belay_message());
}

int belay_config_apply(const char *path, int32_t *out_device_id) {
  char *text = NULL;
  *out_device_id = -1;
  int status = belay_config_read("configPath", path, ACL_ERROR_PARSE_FILE, &text);
  if (status == ACL_SUCCESS) status = check_quotes(path, text);
  if (status == ACL_SUCCESS) status = find_default_device(text, out_device_id);
  if (status == ACL_SUCCESS)
    status = BELAY_CONSULT(BELAY_ACTIVITY_CONFIGURE, .name = path, .object = text);
  free(text);
  return status;
}
