#include "check/suppressions.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/settings.h"
#include "base/text_file.h"

enum { MAX_FILE_BYTES = 1 << 20, ANY_RULE = -1 };

static const char variable[] = "BELAY_CHECK_SUPPRESSIONS";
static const char spaces[] = " \t\f\v";

struct belay_suppression {
  belay_suppression *next;
  int rule;
  char patterns[];  // each ends with a zero, and an empty one ends them
};

void belay_suppressions_destroy(belay_suppression *list) {
  for (belay_suppression *next = NULL; list; list = next) {
    next = list->next;
    free(list);
  }
}

static belay_status parse_line(char *line, belay_suppression **list) {
  line[strcspn(line, "#")] = '\0';
  line += strspn(line, spaces);
  if (!*line) return BELAY_OK;
  const size_t length = strcspn(line, ": \t");
  const int rule = belay_rule_find(line, length, BELAY_RULE_COUNT);
  if (rule < 0 && !(length == 1 && *line == '*'))
    return belay_fail(BELAY_RT_INVALID_ARGUMENT, "the rule is \"%.*s\", but must be * or one of %s",
                      (int)(length < 100 ? length : 100), line, belay_rule_names(BELAY_RULE_COUNT));
  char *rest = line + length + strspn(line + length, spaces);
  if (*rest != ':' || !rest[1 + strspn(rest + 1, spaces)])
    return belay_fail(
        BELAY_RT_INVALID_ARGUMENT,
        "the rule must be followed by a colon and a pattern, as in \"%.*s: aclnnMul\"", (int)length,
        line);

  belay_suppression *added = calloc(1, sizeof *added + strlen(rest) + 2);
  if (!added) return belay_fail(BELAY_OUT_OF_MEMORY, "out of host memory");
  added->rule = rule < 0 ? ANY_RULE : rule;
  char *end = added->patterns;
  char *position = NULL;
  for (char *word = strtok_r(rest + 1, spaces, &position); word;
       word = strtok_r(NULL, spaces, &position))
    end = stpcpy(end, word) + 1;
  added->next = *list;
  *list = added;
  return BELAY_OK;
}

static belay_status parse(const char *path, char *text, belay_suppression **list) {
  for (int number = 1; *text; ++number) {
    char *line = text;
    char *end = line + strcspn(line, "\r\n");
    text = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
    *end = '\0';
    const belay_status status = parse_line(line, list);
    if (status != BELAY_OK)
      return belay_fail(status, "%.400s:%d: %s", path, number, belay_message());
  }
  return BELAY_OK;
}

belay_status belay_suppressions_add(const char *path, belay_suppression **list) {
  char *text = NULL;
  const belay_text_file_result result = belay_text_file_read(variable, path, MAX_FILE_BYTES, &text);
  if (result != BELAY_TEXT_FILE_READ)
    return result == BELAY_TEXT_FILE_NO_MEMORY ? BELAY_OUT_OF_MEMORY : BELAY_RT_INVALID_ARGUMENT;
  const belay_status status = parse(path, text, list);
  free(text);
  return status;
}

static belay_status read_file(char *entry, belay_suppression **list) {
  size_t length = 0;
  char *path = entry + (belay_trim(entry, &length) - entry);
  path[length] = '\0';
  return length == 0 ? BELAY_OK : belay_suppressions_add(path, list);
}

belay_status belay_suppressions_read(belay_suppression **out_list) {
  const char *setting = getenv(variable);
  char *paths = strdup(setting ? setting : "");
  if (!paths) return belay_fail(BELAY_OUT_OF_MEMORY, "out of host memory for %s", variable);
  belay_suppression *list = NULL;
  belay_status status = BELAY_OK;
  char *position = NULL;
  for (char *path = strtok_r(paths, ":", &position); path && status == BELAY_OK;
       path = strtok_r(NULL, ":", &position))
    status = read_file(path, &list);
  free(paths);
  if (status == BELAY_OK)
    *out_list = list;
  else
    belay_suppressions_destroy(list);
  return status;
}

static bool matches_one(const char *pattern, const char *const *names, size_t name_count) {
  for (size_t i = 0; i < name_count; ++i)
    if (fnmatch(pattern, names[i], 0) == 0) return true;
  return false;
}

bool belay_suppressions_match(const belay_suppression *list, belay_rule rule,
                              const char *const *names, size_t name_count) {
  for (; list; list = list->next) {
    if (list->rule != ANY_RULE && list->rule != (int)rule) continue;
    const char *pattern = list->patterns;
    while (*pattern && matches_one(pattern, names, name_count)) pattern += strlen(pattern) + 1;
    if (!*pattern) return true;
  }
  return false;
}
