#include "base/text_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "belay/status.h"

static belay_text_file_result read_into(FILE *file, char *text, size_t max_bytes) {
  static const char mark[] = "\xef\xbb\xbf";
  size_t size_bytes = fread(text, 1, max_bytes + 1, file);
  if (ferror(file)) return BELAY_TEXT_FILE_UNREADABLE;
  if (size_bytes > max_bytes) return BELAY_TEXT_FILE_TOO_LARGE;
  // A program that writes its own file may write the terminator too.
  while (size_bytes > 0 && text[size_bytes - 1] == '\0') --size_bytes;
  if (strlen(text) != size_bytes) return BELAY_TEXT_FILE_MALFORMED;
  if (strncmp(text, mark, strlen(mark)) == 0)
    memmove(text, text + strlen(mark), size_bytes - strlen(mark) + 1);
  return BELAY_TEXT_FILE_READ;
}

belay_text_file_result belay_text_file_read(const char *name, const char *path, size_t max_bytes,
                                            char **out_text) {
  FILE *file = fopen(path, "re");
  char *text = file ? calloc(1, max_bytes + 1) : NULL;
  const belay_text_file_result result = text              ? read_into(file, text, max_bytes)
                                        : errno == ENOMEM ? BELAY_TEXT_FILE_NO_MEMORY
                                                          : BELAY_TEXT_FILE_UNREADABLE;
  if (result == BELAY_TEXT_FILE_UNREADABLE || result == BELAY_TEXT_FILE_NO_MEMORY)
    belay_message_set("%s names \"%.400s\", which cannot be read: %s", name, path, strerror(errno));
  else if (result == BELAY_TEXT_FILE_TOO_LARGE)
    belay_message_set("%s names \"%.400s\", which must have at most %zu bytes", name, path,
                      max_bytes);
  else if (result == BELAY_TEXT_FILE_MALFORMED)
    belay_message_set("%s names \"%.400s\", which is not UTF-8 text", name, path);
  if (file) (void)fclose(file);
  *out_text = result == BELAY_TEXT_FILE_READ ? text : NULL;
  if (!*out_text) free(text);
  return result;
}
