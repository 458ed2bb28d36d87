// Telling well-formed UTF-8 from other bytes.
#ifndef BELAY_BASE_UTF8_H_
#define BELAY_BASE_UTF8_H_

#include <stddef.h>

// The bytes in the well-formed sequence of two or more at `text`, or 0 if there is none.
size_t belay_utf8_sequence_length(const unsigned char *text);

#endif  // BELAY_BASE_UTF8_H_
