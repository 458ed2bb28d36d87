#include "base/json.h"

#include <stdint.h>

size_t belay_utf8_sequence_length(const unsigned char *text) {
  static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
  if (*text < 0xc0 || *text >= 0xf8) return 0;
  const size_t length = *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : 2;
  uint32_t code = *text & (0x7fU >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3f);
  }
  const int is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= smallest[length] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

void belay_json_write_string(FILE *file, const char *text) {
  flockfile(file);
  putc_unlocked('"', file);
  for (const unsigned char *next = (const unsigned char *)text; *next;) {
    const size_t length = belay_utf8_sequence_length(next);
    if (length > 0) {
      (void)fwrite(next, 1, length, file);
    } else if (*next < 0x20 || *next >= 0x7f) {
      (void)fprintf(file, "\\u%04x", *next > 0x7f ? 0xfffdU : *next);
    } else {
      if (*next == '"' || *next == '\\') putc_unlocked('\\', file);
      putc_unlocked(*next, file);
    }
    next += length > 0 ? length : 1;
  }
  putc_unlocked('"', file);
  funlockfile(file);
}
