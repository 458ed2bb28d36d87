// Reading the small files that users write.
#ifndef BELAY_BASE_TEXT_FILE_H_
#define BELAY_BASE_TEXT_FILE_H_

#include <stddef.h>

typedef enum belay_text_file_result {
  BELAY_TEXT_FILE_READ,
  BELAY_TEXT_FILE_UNREADABLE,
  BELAY_TEXT_FILE_NO_MEMORY,
  BELAY_TEXT_FILE_TOO_LARGE,
  BELAY_TEXT_FILE_MALFORMED,  // such as with zeros before its end, as UTF-16 has
} belay_text_file_result;

// Gives the file's text without a byte-order mark, for the caller to free. Otherwise it gives null
// and sets a message, in which `name` is the argument or setting that held `path`.
belay_text_file_result belay_text_file_read(const char *name, const char *path, size_t max_bytes,
                                            char **out_text);

#endif  // BELAY_BASE_TEXT_FILE_H_
