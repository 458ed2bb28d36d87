#include "belay/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[BELAY_MESSAGE_CAPACITY];

void belay_message_set(const char *format, ...) {
  // The arguments may point into the current message.
  char text[BELAY_MESSAGE_CAPACITY];
  va_list arguments;
  va_start(arguments, format);
  if (vsnprintf(text, sizeof text, format, arguments) < 0) text[0] = '\0';
  va_end(arguments);
  memcpy(message, text, strlen(text) + 1);
}

void belay_message_prefix(const char *context) { belay_message_set("%s: %s", context, message); }

const char *belay_message(void) { return message; }
