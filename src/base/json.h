// Writing text into JSON.
#ifndef BELAY_BASE_JSON_H_
#define BELAY_BASE_JSON_H_

#include <stdio.h>

// Writes `text` as a quoted string. Any bytes are accepted: those that are not UTF-8 become
// U+FFFD. A failure shows in ferror(file).
void belay_json_write_string(FILE *file, const char *text);

#endif  // BELAY_BASE_JSON_H_
