#include "trace/names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/utf8.h"
#include "belay/operator.h"

// U+0080 to U+009F steer terminals, and XML forbids U+FFFE and U+FFFF.
static bool is_unprintable(const unsigned char *sequence) {
  return (sequence[0] == 0xc2 && sequence[1] < 0xa0) ||
         (sequence[0] == 0xef && sequence[1] == 0xbf && sequence[2] >= 0xbe);
}

belay_text belay_name_printable(const char *name) {
  enum { MAX_SEQUENCE_BYTES = 4 };
  belay_text result = {0};
  size_t used = 0;
  for (const unsigned char *next = (const unsigned char *)name;
       *next && used + MAX_SEQUENCE_BYTES < sizeof result.text;) {
    const size_t length = belay_utf8_sequence_length(next);
    if (length > 0 && !is_unprintable(next)) {
      memcpy(result.text + used, next, length);
      used += length;
    } else {
      result.text[used++] = (char)(*next >= ' ' && *next < 0x7f ? *next : '?');
    }
    next += length > 0 ? length : 1;
  }
  return result;
}

static int compare_name(const void *name, const void *op) {
  return strcmp(name, (*(const belay_operator *const *)op)->name);
}

const char *belay_name_for_file(const char *operator_name) {
  size_t count = 0;
  const belay_operator *const *all = belay_operators(&count);
  const belay_operator *const *found = (const belay_operator *const *)bsearch(
      operator_name, (const void *)all, count, sizeof(const belay_operator *), compare_name);
  return found ? (*found)->name : "custom";
}

belay_text belay_name_of_argument(const belay_program_argument *argument) {
  belay_text name;
  if (argument->member < 0)
    (void)snprintf(name.text, sizeof name.text, "%s", argument->name);
  else
    (void)snprintf(name.text, sizeof name.text, "%.200s[%d]", argument->name, argument->member);
  return name;
}

const char *belay_name_of_command(const belay_command *command) {
  switch (command->kind) {
    case BELAY_COMMAND_LAUNCH: return command->launch->program->name;
    case BELAY_COMMAND_COPY: return command->stream ? "aclrtMemcpyAsync" : "aclrtMemcpy";
    case BELAY_COMMAND_FILL: return command->stream ? "aclrtMemsetAsync" : "aclrtMemset";
    case BELAY_COMMAND_HOST_CALL: return "callback";
    case BELAY_COMMAND_STORE:
      return !command->word.own    ? "aclrtValueWrite"
             : command->word.value ? "aclrtRecordEvent"
                                   : "aclrtResetEvent";
    case BELAY_COMMAND_AWAIT: return command->word.own ? "aclrtStreamWaitEvent" : "aclrtValueWait";
    case BELAY_COMMAND_BRANCH: return "condition";
    case BELAY_COMMAND_GROUP: return "task group";
    case BELAY_COMMAND_UPDATE: return "aclmdlRICaptureTaskUpdateEnd";
    default: return "aclrtStreamWaitEvent";
  }
}
