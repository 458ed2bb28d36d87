#include "check/sarif.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/json.h"
#include "belay/info.h"

// A log's results come last, so one is added by replacing this. A log with none ends in `closers`.
static const char ending[] = "\n]}]}\n";
static const char closers[] = "]}]}";

// Adds `member` to `array`. Takes both, and gives null if either is.
static json_t *with(json_t *array, json_t *member) {
  if (json_array_append_new(array, member) == 0) return array;
  json_decref(array);
  return NULL;
}

// `value` as text between `before` and `ending`, without its last `cut_bytes`. Takes `value`. The
// caller frees the text, which is null on failure.
static char *framed(const char *before, json_t *value, size_t cut_bytes) {
  const size_t length = value ? json_dumpb(value, NULL, 0, JSON_COMPACT) : 0;
  char *text = length > 0 ? malloc(strlen(before) + length + sizeof ending) : NULL;
  char *start = text ? stpcpy(text, before) : NULL;
  const bool is_whole = text && json_dumpb(value, start, length, JSON_COMPACT) == length;
  json_decref(value);
  if (is_whole) {
    memcpy(start + length - cut_bytes, ending, sizeof ending);
    return text;
  }
  free(text);
  errno = ENOMEM;
  return NULL;
}

belay_status belay_sarif_create(const char *path) {
  json_t *rules = json_array();
  for (int rule = 0; rule < BELAY_RULE_COUNT; ++rule)
    rules = with(rules, json_pack("{ss s{ss}}", "id", belay_rules[rule].name, "shortDescription",
                                  "text", belay_rules[rule].summary));
  char *text = framed(
      "",
      json_pack("{ss ss s[{s{s{ss ss so}} s[]}]}", "$schema",
                "https://json.schemastore.org/sarif-2.1.0.json", "version", "2.1.0", "runs", "tool",
                "driver", "name", "belay", "version", belay_version(), "rules", rules, "results"),
      strlen(closers));
  FILE *file = text ? fopen(path, "we") : NULL;
  const bool is_written = file && fputs(text, file) != EOF;
  free(text);
  if (file && fclose(file) == 0 && is_written) return BELAY_OK;
  return belay_fail(errno == ENOMEM ? BELAY_OUT_OF_MEMORY : BELAY_RT_INVALID_ARGUMENT,
                    "cannot write \"%.500s\": %s", path, strerror(errno));
}

static json_t *uri_of(const char *path) {
  static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~/";
  char *text = malloc(sizeof "file://" + 3 * strlen(path));
  if (!text) return NULL;
  char *end = stpcpy(text, *path == '/' ? "file://" : "");
  for (; *path; ++path)
    end += snprintf(end, 4, strchr(plain, *path) ? "%c" : "%%%02X", (unsigned char)*path);
  json_t *uri = json_string(text);
  free(text);
  return uri;
}

static bool has_line(const belay_frame *frame) { return *frame->file && frame->line > 0; }

static json_t *location_of(const belay_frame *frame) {
  const bool is_source = has_line(frame);
  return json_pack("{s{s{so} s{sI}} s[{so}]}", "physicalLocation", "artifactLocation", "uri",
                   uri_of(is_source ? frame->file : frame->module),
                   is_source ? "region" : "address", is_source ? "startLine" : "relativeAddress",
                   is_source ? (json_int_t)frame->line : (json_int_t)frame->offset,
                   "logicalLocations", "name", belay_json_text(frame->function));
}

static json_t *stack_of(belay_sarif_stack stack) {
  json_t *frames = json_array();
  for (int i = 0; i < stack.frames->count; ++i)
    frames = with(frames, json_pack("{so}", "location", location_of(stack.frames->items[i])));
  return json_pack("{s{so} so}", "message", "text", belay_json_text(stack.title), "frames", frames);
}

static json_t *result_of(belay_rule rule, const char *message, const belay_sarif_stack *stacks,
                         int stack_count) {
  const belay_frame *location = belay_frames_location(stacks[0].frames);
  json_t *locations = json_array();
  if (location) locations = with(locations, location_of(location));
  json_t *all = json_array();
  for (int i = 0; i < stack_count; ++i) all = with(all, stack_of(stacks[i]));
  return json_pack("{ss si ss s{so} so so}", "ruleId", belay_rules[rule].name, "ruleIndex",
                   (int)rule, "level", "error", "message", "text", belay_json_text(message),
                   "locations", locations, "stacks", all);
}

// Puts `text`, which starts with a comma, in place of the log's ending.
static bool splice_in(int log, const char *text, size_t size_bytes) {
  char tail[sizeof ending + 1] = "";  // with the byte before it
  if (flock(log, LOCK_EX) != 0) return false;
  const off_t end = lseek(log, 0, SEEK_END) - (off_t)strlen(ending);
  if (pread(log, tail, sizeof ending, end - 1) < 0 || strcmp(tail + 1, ending) != 0) {
    errno = EINVAL;
    return false;
  }
  const size_t skipped = *tail == '[';
  const ssize_t written = pwrite(log, text + skipped, size_bytes - skipped, end);
  if (written == (ssize_t)(size_bytes - skipped)) return true;
  const int error = written < 0 ? errno : ENOSPC;
  const bool is_restored = pwrite(log, ending, strlen(ending), end) >= 0 &&
                           ftruncate(log, end + (off_t)strlen(ending)) == 0;
  if (is_restored) errno = error;
  return false;
}

bool belay_sarif_add(const char *path, belay_rule rule, const char *message,
                     const belay_sarif_stack *stacks, int stack_count) {
  char *text = framed(",\n", result_of(rule, message, stacks, stack_count), 0);
  const int log = text ? open(path, O_RDWR | O_CLOEXEC) : -1;
  const bool added = log >= 0 && splice_in(log, text, strlen(text));
  if (log >= 0) close(log);
  free(text);
  return added;
}
