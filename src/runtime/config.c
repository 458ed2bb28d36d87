#include "runtime/config.h"

#include "device/observer.h"
#include "runtime/runtime.h"

enum { MAX_CONFIG_BYTES = 1 << 16 };

int belay_config_read(const char *name, const char *path, int malformed_error,
                      json_t **out_config) {
  const int errors[] = {[BELAY_TEXT_FILE_READ] = ACL_SUCCESS,
                        [BELAY_TEXT_FILE_UNREADABLE] = ACL_ERROR_INVALID_FILE,
                        [BELAY_TEXT_FILE_NO_MEMORY] = BELAY_OUT_OF_MEMORY,
                        [BELAY_TEXT_FILE_TOO_LARGE] = ACL_ERROR_INVALID_FILE_SIZE,
                        [BELAY_TEXT_FILE_MALFORMED] = malformed_error};
  return errors[belay_json_read(name, path, MAX_CONFIG_BYTES, out_config)];
}

static int find_default_device(const json_t *config, int32_t *out_device_id) {
  const json_t *section = json_object_get(config, "defaultDevice");
  if (section && !json_is_object(section))
    return belay_fail(ACL_ERROR_PARSE_FILE,
                      "\"defaultDevice\" is %s, but must be like {\"default_device\": \"0\"}",
                      belay_json_describe(section).text);
  const json_t *value = json_object_get(section ? section : config, "default_device");
  if (!value) return ACL_SUCCESS;
  int64_t device_id = -1;
  if (!belay_json_as_integer(value, &device_id) || device_id < 0 ||
      device_id >= belay_runtime.device_count)
    return belay_fail(BELAY_RT_INVALID_DEVICE, "\"default_device\" is %s, but must be from 0 to %d",
                      belay_json_describe(value).text, belay_runtime.device_count - 1);
  *out_device_id = (int32_t)device_id;
  return ACL_SUCCESS;
}

int belay_config_apply(const char *path, int32_t *out_device_id) {
  json_t *config = NULL;
  *out_device_id = -1;
  int status = belay_config_read("configPath", path, ACL_ERROR_PARSE_FILE, &config);
  if (status == ACL_SUCCESS) status = find_default_device(config, out_device_id);
  if (status == ACL_SUCCESS)
    status = BELAY_CONSULT(BELAY_ACTIVITY_CONFIGURE, .name = path, .object = config);
  json_decref(config);
  return status;
}
