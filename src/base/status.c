#include "belay/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/message.h"

static _Thread_local char message[BELAY_MESSAGE_CAPACITY];
static _Thread_local uint64_t message_count;

void belay_message_set(const char *format, ...) {
  // The arguments may point into the current message.
  char text[BELAY_MESSAGE_CAPACITY];
  va_list arguments;
  va_start(arguments, format);
  if (vsnprintf(text, sizeof text, format, arguments) < 0) text[0] = '\0';
  va_end(arguments);
  memcpy(message, text, strlen(text) + 1);
  ++message_count;
}

void belay_message_prefix(const char *context) { belay_message_set("%s: %s", context, message); }

const char *belay_message(void) { return message; }

uint64_t belay_message_count(void) { return message_count; }
