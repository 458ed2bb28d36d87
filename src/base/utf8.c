#include "base/utf8.h"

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
