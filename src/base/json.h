// Writing text into JSON.
#ifndef BELAY_BASE_JSON_H_
#define BELAY_BASE_JSON_H_

#include <stdio.h>

// The bytes in the well-formed sequence of two or more at `text`, or 0 if there is none.
size_t belay_utf8_sequence_length(const unsigned char *text);

// Writes `text` as a quoted string. Any bytes are accepted: those that are not UTF-8 become
// U+FFFD. A failure shows in ferror(file).
void belay_json_write_string(FILE *file, const char *text);

#endif  // BELAY_BASE_JSON_H_
