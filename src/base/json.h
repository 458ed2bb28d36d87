// JSON is read and written by jansson. These add what belay's files and names need around it.
// Thread-safe.
#ifndef BELAY_BASE_JSON_H_
#define BELAY_BASE_JSON_H_

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/text_file.h"

// Reads the object in the file at `path`, as belay_text_file_read reads text; the caller releases
// it. A blank file is an empty object. Anything else that is no JSON object is
// BELAY_TEXT_FILE_MALFORMED, with the line in the message.
belay_text_file_result belay_json_read(const char *name, const char *path, size_t max_bytes,
                                       json_t **out_object);

// Whether `value` is a whole number, in any way that people write one: 1, 1.0 or "1".
bool belay_json_as_integer(const json_t *value, int64_t *out_integer);

// `value`, which may be null, as JSON for a message. A long one is described instead.
typedef struct belay_json_quote {
  char text[128];
} belay_json_quote;
belay_json_quote belay_json_describe(const json_t *value);

// A new string from any bytes: those that are not UTF-8 become U+FFFD. Null for null, and if memory
// is exhausted.
json_t *belay_json_text(const char *text);

// Writes `value` on one line, and releases it. False, with errno set, if it is null, as after a
// lack of memory, or cannot be written.
bool belay_json_write(FILE *file, json_t *value);

#endif  // BELAY_BASE_JSON_H_
