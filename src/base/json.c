#include "base/json.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/utf8.h"
#include "belay/status.h"

static const char spaces[] = " \t\r\n";

// jansson's lexer overruns its buffer if that cannot grow. So the first allocation to fail gets a
// spare block, which any token fits, and the input ends there.
static _Thread_local struct {
  const char *next;
  void *spare;
  size_t spare_bytes;
  bool lacks_memory;
} reading;

static void *allocate(size_t size_bytes) {
  void *block = malloc(size_bytes);
  if (block) return block;
  reading.lacks_memory = true;
  if (size_bytes > reading.spare_bytes) return NULL;
  block = reading.spare;
  reading.spare = NULL;
  return block;
}

// A program that shares the library may have set its own.
static void set_allocator(void) {
  json_malloc_t current = NULL;
  json_get_alloc_funcs(&current, NULL);
  if (current == malloc) json_set_alloc_funcs(allocate, free);
}

static size_t feed(void *buffer, size_t capacity, void *unused) {
  (void)capacity, (void)unused;
  if (reading.lacks_memory || !*reading.next) return 0;
  *(char *)buffer = *reading.next++;
  return 1;
}

static json_t *parse(const char *text, json_error_t *out_error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, set_allocator);
  reading.next = text;
  reading.spare_bytes = 2 * strlen(text) + 64;
  reading.spare = malloc(reading.spare_bytes);
  reading.lacks_memory = !reading.spare;
  json_t *value = json_load_callback(feed, NULL, JSON_DECODE_ANY, out_error);
  free(reading.spare);
  reading.spare = NULL;
  return value;
}

belay_text_file_result belay_json_read(const char *name, const char *path, size_t max_bytes,
                                       json_t **out_object) {
  char *text = NULL;
  *out_object = NULL;
  const belay_text_file_result result = belay_text_file_read(name, path, max_bytes, &text);
  if (result != BELAY_TEXT_FILE_READ) return result;
  json_error_t error;
  json_t *value = parse(text[strspn(text, spaces)] ? text : "{}", &error);
  const bool lacks_memory = reading.lacks_memory;
  free(text);
  if (json_is_object(value) && !lacks_memory) {
    *out_object = value;
    return BELAY_TEXT_FILE_READ;
  }
  if (lacks_memory)
    belay_message_set("out of host memory for reading \"%.400s\"", path);
  else if (value)
    belay_message_set("%s names \"%.400s\", which holds %s, but must hold a JSON object", name,
                      path, belay_json_describe(value).text);
  else
    belay_message_set("%s names \"%.400s\", but it is not JSON: on line %d, %s", name, path,
                      error.line, error.text);
  json_decref(value);
  return lacks_memory ? BELAY_TEXT_FILE_NO_MEMORY : BELAY_TEXT_FILE_MALFORMED;
}

bool belay_json_as_integer(const json_t *value, int64_t *out_integer) {
  if (json_is_integer(value)) {
    *out_integer = json_integer_value(value);
    return true;
  }
  if (json_is_real(value)) {
    const double real = json_real_value(value);
    *out_integer = fabs(real) < 0x1p63 ? (int64_t)real : 0;
    return (double)*out_integer == real;
  }
  const char *text = json_string_value(value);
  if (!text) return false;
  char *end = NULL;
  errno = 0;
  *out_integer = strtoll(text, &end, 10);
  if (end != text && *end == '.') end += 1 + strspn(end + 1, "0");
  return end != text && errno == 0 && !end[strspn(end, spaces)];
}

belay_json_quote belay_json_describe(const json_t *value) {
  belay_json_quote quote = {""};
  const size_t length =
      value ? json_dumpb(value, quote.text, sizeof quote.text - 1, JSON_ENCODE_ANY) : 0;
  if (length == 0 || length >= sizeof quote.text)
    (void)snprintf(quote.text, sizeof quote.text, "%s",
                   !value                  ? "missing"
                   : json_is_string(value) ? "a long string"
                   : json_is_array(value)  ? "a long array"
                                           : "a long object");
  return quote;
}

json_t *belay_json_text(const char *text) {
  static const char replacement[] = "\xef\xbf\xbd";
  char *mended = text ? malloc(strlen(replacement) * strlen(text) + 1) : NULL;
  if (!mended) return NULL;
  char *end = mended;
  for (const unsigned char *next = (const unsigned char *)text; *next;) {
    const size_t length = *next < 0x80 ? 1 : belay_utf8_sequence_length(next);
    end = length > 0 ? mempcpy(end, next, length) : stpcpy(end, replacement);
    next += length > 0 ? length : 1;
  }
  json_t *string = json_stringn(mended, (size_t)(end - mended));
  free(mended);
  return string;
}

bool belay_json_write(FILE *file, json_t *value) {
  if (!value) errno = ENOMEM;
  const bool is_written = value && json_dumpf(value, file, JSON_ENCODE_ANY) == 0;
  json_decref(value);
  return is_written;
}
