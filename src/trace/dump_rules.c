#include "trace/dump_rules.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/settings.h"

static belay_status add_patterns(belay_dump_rules *rules, const char *name, const char *text) {
  const size_t used = strlen(rules->patterns);
  const size_t room = sizeof rules->patterns - used;
  if ((size_t)snprintf(rules->patterns + used, room, "%s%s", used ? "," : "", text) < room)
    return BELAY_OK;
  return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                    "%s has %zu bytes of names, but must have at most %zu", name,
                    used + strlen(text), sizeof rules->patterns - 1);
}

belay_status belay_dump_rules_from_settings(belay_dump_rules *out_rules) {
  *out_rules = (belay_dump_rules){.has_inputs = true, .has_outputs = true};
  const char *filter = getenv("BELAY_DUMP_FILTER");
  BELAY_TRY(add_patterns(out_rules, "BELAY_DUMP_FILTER", filter ? filter : ""));
  return belay_setting_path("BELAY_DUMP", BELAY_PATH_OUTPUT_FOLDER, out_rules->folder);
}

static belay_status check_type(const char *key, const json_t *value, json_type type) {
  if (!value || json_typeof(value) == type) return BELAY_OK;
  return belay_fail(BELAY_RT_INVALID_ARGUMENT, "%s must be %s, but is %s", key,
                    type == JSON_STRING ? "a string" : "an object",
                    belay_json_describe(value).text);
}

// Leaves `*index` as it is if the key is absent or blank.
static belay_status read_choice(const json_t *dump, const char *key, const char *const *choices,
                                int *index) {
  const json_t *value = json_object_get(dump, key);
  BELAY_TRY(check_type(key, value, JSON_STRING));
  if (json_string_length(value) == 0) return BELAY_OK;
  return belay_choice_find(key, json_string_value(value), choices, index);
}

// A list of one may be written without its brackets.
static size_t count_of(const json_t *list) {
  return json_is_array(list) ? json_array_size(list) : list != NULL;
}

static const json_t *member_of(const json_t *list, size_t index) {
  return json_is_array(list) ? json_array_get(list, index) : list;
}

static belay_status check_absent(const json_t *object, const char *const *keys) {
  for (; *keys; ++keys)
    if (count_of(json_object_get(object, *keys)) > 0)
      return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                        "it has %s, but belay picks operators by \"layer\" alone", *keys);
  return BELAY_OK;
}

static belay_status read_layers(const json_t *list, belay_dump_rules *rules) {
  static const char *const other_filters[] = {"optype_blacklist", "opname_blacklist",
                                              "opname_range", "watcher_nodes", NULL};
  for (size_t i = 0; i < count_of(list); ++i) {
    BELAY_TRY(check_type("a member of dump_list", member_of(list, i), JSON_OBJECT));
    BELAY_TRY(check_absent(member_of(list, i), other_filters));
    const json_t *layers = json_object_get(member_of(list, i), "layer");
    for (size_t j = 0; j < count_of(layers); ++j) {
      BELAY_TRY(check_type("layer", member_of(layers, j), JSON_STRING));
      BELAY_TRY(add_patterns(rules, "layer", json_string_value(member_of(layers, j))));
    }
  }
  return BELAY_OK;
}

static belay_status read_extent(const json_t *dump, belay_dump_rules *rules) {
  enum { INPUT, OUTPUT, ALL };
  static const char *const modes[] = {[INPUT] = "input", [OUTPUT] = "output", [ALL] = "all", NULL};
  static const char *const fault_scenes[] = {"lite_exception", "aic_err_brief_dump",
                                             "aic_err_norm_dump", "aic_err_detail_dump", NULL};
  int mode = OUTPUT;
  int scene = -1;
  int is_on = 1;
  int ignored = 0;
  BELAY_TRY(read_choice(dump, "dump_mode", modes, &mode));
  BELAY_TRY(read_choice(dump, "dump_scene", fault_scenes, &scene));
  BELAY_TRY(read_choice(dump, "dump_op_switch", (const char *const[]){"off", "on", NULL}, &is_on));
  // Their other values ask for statistics, and for operators that overflow.
  BELAY_TRY(read_choice(dump, "dump_data", (const char *const[]){"tensor", NULL}, &ignored));
  BELAY_TRY(read_choice(dump, "dump_debug", (const char *const[]){"off", NULL}, &ignored));
  rules->wants_faults_only = scene >= 0;
  rules->has_inputs = is_on && scene < 0 && mode != OUTPUT;
  rules->has_outputs = is_on && scene < 0 && mode != INPUT;
  return BELAY_OK;
}

belay_status belay_dump_rules_from_json(const json_t *dump, belay_dump_rules *out_rules) {
  memset(out_rules, 0, sizeof *out_rules);  // rules are compared as bytes
  const json_t *folder = json_object_get(dump, "dump_path");
  BELAY_TRY(check_type("dump_path", folder, JSON_STRING));
  BELAY_TRY(belay_path_resolve("dump_path", json_string_value(folder), BELAY_PATH_OUTPUT_FOLDER,
                               out_rules->folder));
  BELAY_TRY(read_extent(dump, out_rules));
  BELAY_TRY(read_layers(json_object_get(dump, "dump_list"), out_rules));
  if (*out_rules->folder) return BELAY_OK;
  return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                    "it names no folder, but must hold {\"dump\": {\"dump_path\": FOLDER}}");
}

bool belay_dump_rules_match(const belay_dump_rules *rules, const char *name) {
  static const char prefix[] = "aclnn";
  static const char separators[] = ", \t\r\n";
  const char *bare = strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : name;
  char patterns[sizeof rules->patterns];
  memcpy(patterns, rules->patterns, strlen(rules->patterns) + 1);
  char *rest = NULL;
  const char *pattern = strtok_r(patterns, separators, &rest);
  if (!pattern) return true;
  for (; pattern; pattern = strtok_r(NULL, separators, &rest))
    if (fnmatch(pattern, name, FNM_CASEFOLD) == 0 || fnmatch(pattern, bare, FNM_CASEFOLD) == 0)
      return true;
  return false;
}
