// Reading the strings of a small JSON document.
#ifndef BELAY_BASE_JSON_READER_H_
#define BELAY_BASE_JSON_READER_H_

#include "belay/status.h"

// `path` is the keys that lead to the value, each after a slash; arrays add nothing to it. `text`
// is null for a number, true, false or null.
typedef belay_status (*belay_json_visitor)(void *context, const char *path, const char *text);

// Visits each value that is no object or array, in order, up to the first failure. Text that is not
// JSON, or nests deeper than 32, gives BELAY_RT_INVALID_ARGUMENT and a message with its line.
belay_status belay_json_read(const char *document, belay_json_visitor visit, void *context);

#endif  // BELAY_BASE_JSON_READER_H_
