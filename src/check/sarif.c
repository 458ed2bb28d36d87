#include "check/sarif.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/json.h"
#include "belay/info.h"

static const char ending[] = "\n]}]}\n";

belay_status belay_sarif_create(const char *path) {
  FILE *file = fopen(path, "we");
  if (file) {
    (void)fprintf(
        file,
        "{\"$schema\":\"https://json.schemastore.org/sarif-2.1.0.json\",\"version\":\"2.1.0\","
        "\"runs\":[{\"tool\":{\"driver\":{\"name\":\"belay\",\"version\":\"%s\",\"rules\":[",
        belay_version());
    for (int rule = 0; rule < BELAY_RULE_COUNT; ++rule)
      (void)fprintf(file, "%s\n{\"id\":\"%s\",\"shortDescription\":{\"text\":\"%s\"}}",
                    rule ? "," : "", belay_rules[rule].name, belay_rules[rule].summary);
    (void)fprintf(file, "]}},\"results\":[%s", ending);
  }
  if (file && fclose(file) == 0) return BELAY_OK;
  return belay_fail(BELAY_RT_INVALID_ARGUMENT, "cannot write \"%.500s\": %s", path,
                    strerror(errno));
}

static void write_uri(FILE *file, const char *path) {
  static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~/";
  (void)fputs(*path == '/' ? "\"file://" : "\"", file);
  for (; *path; ++path)
    (void)fprintf(file, strchr(plain, *path) ? "%c" : "%%%02X", (unsigned char)*path);
  (void)fputc('"', file);
}

static bool has_line(const belay_frame *frame) { return *frame->file && frame->line > 0; }

static void write_location(FILE *file, const belay_frame *frame) {
  (void)fputs("{\"physicalLocation\":{\"artifactLocation\":{\"uri\":", file);
  write_uri(file, has_line(frame) ? frame->file : frame->module);
  if (has_line(frame))
    (void)fprintf(file, "},\"region\":{\"startLine\":%d}}", frame->line);
  else
    (void)fprintf(file, "},\"address\":{\"relativeAddress\":%zu}}", (size_t)frame->offset);
  (void)fputs(",\"logicalLocations\":[{\"name\":", file);
  belay_json_write_string(file, frame->function);
  (void)fputs("}]}", file);
}

static void write_stack(FILE *file, belay_sarif_stack stack) {
  (void)fputs("{\"message\":{\"text\":", file);
  belay_json_write_string(file, stack.title);
  (void)fputs("},\"frames\":[", file);
  for (int i = 0; i < stack.frames->count; ++i) {
    (void)fputs(i ? ",{\"location\":" : "{\"location\":", file);
    write_location(file, stack.frames->items[i]);
    (void)fputc('}', file);
  }
  (void)fputs("]}", file);
}

static void write_result(FILE *file, belay_rule rule, const char *message,
                         const belay_sarif_stack *stacks, int stack_count) {
  (void)fprintf(file,
                ",\n{\"ruleId\":\"%s\",\"ruleIndex\":%d,\"level\":\"error\",\"message\":{\"text\":",
                belay_rules[rule].name, (int)rule);
  belay_json_write_string(file, message);
  (void)fputs("},\"locations\":[", file);
  const belay_frames *frames = stacks[0].frames;
  int first = 0;
  while (first < frames->count && !has_line(frames->items[first])) ++first;
  if (frames->count > 0) write_location(file, frames->items[first % frames->count]);
  (void)fputs("],\"stacks\":[", file);
  for (int i = 0; i < stack_count; ++i) {
    if (i > 0) (void)fputc(',', file);
    write_stack(file, stacks[i]);
  }
  (void)fprintf(file, "]}%s", ending);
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
  char *text = NULL;
  size_t size_bytes = 0;
  FILE *buffer = open_memstream(&text, &size_bytes);
  if (!buffer) return false;
  write_result(buffer, rule, message, stacks, stack_count);
  const int log = fclose(buffer) == 0 ? open(path, O_RDWR | O_CLOEXEC) : -1;
  const bool added = log >= 0 && splice_in(log, text, size_bytes);
  if (log >= 0) close(log);
  free(text);
  return added;
}
