// Descriptors as text, for logs. Thread-safe.
#ifndef BELAY_TEXT_H_
#define BELAY_TEXT_H_

#include <stddef.h>

#include "values.h"

BELAY_BEGIN_C

// An enumerator's name after its prefix: "FLOAT16", "NCHW". "UNDEFINED" for an unknown one.
BELAY_API belay_text belay_dtype_symbol(aclDataType dtype);
BELAY_API const char *belay_format_symbol(aclFormat format);

// Describes any tensor, scalar, array or list handle, or null. As snprintf does, it writes at most
// `capacity` bytes and gives the length of the whole text.
BELAY_API size_t belay_describe(const void *handle, size_t capacity, char *out_text);

// Copies item `index` of a list such as "self, other", cut to fit in `capacity` bytes.
BELAY_API void belay_list_item(const char *list, size_t index, size_t capacity, char *out_text);

BELAY_END_C

#endif  // BELAY_TEXT_H_
