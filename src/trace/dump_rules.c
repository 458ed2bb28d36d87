#include "trace/dump_rules.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json_reader.h"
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

static belay_status set_mode(belay_dump_rules *rules, const char *mode) {
  enum { INPUT, OUTPUT, ALL };
  static const char *const modes[] = {[INPUT] = "input", [OUTPUT] = "output", [ALL] = "all", NULL};
  int index = ALL;
  BELAY_TRY(belay_choice_find("dump_mode", mode, modes, &index));
  rules->has_inputs = index != OUTPUT;
  rules->has_outputs = index != INPUT;
  return BELAY_OK;
}

static belay_status apply_key(void *rules, const char *path, const char *text) {
  const bool is_folder = strcmp(path, "/dump/dump_path") == 0;
  const bool is_mode = strcmp(path, "/dump/dump_mode") == 0;
  if (!is_folder && !is_mode && strcmp(path, "/dump/dump_list/layer") != 0) return BELAY_OK;
  const char *key = strrchr(path, '/') + 1;
  if (!text) return belay_fail(BELAY_RT_INVALID_ARGUMENT, "%s must be a string", key);
  if (is_folder)
    return belay_path_resolve(key, text, BELAY_PATH_OUTPUT_FOLDER,
                              ((belay_dump_rules *)rules)->folder);
  return is_mode ? set_mode(rules, text) : add_patterns(rules, key, text);
}

belay_status belay_dump_rules_from_json(const char *document, belay_dump_rules *out_rules) {
  *out_rules = (belay_dump_rules){.has_outputs = true};
  BELAY_TRY(belay_json_read(document, apply_key, out_rules));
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
