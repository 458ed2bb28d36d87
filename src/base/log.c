#include "base/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "base/settings.h"

enum { LEVEL_UNREAD = -1, LEVEL_NONE = 4 };

static atomic_int threshold = LEVEL_UNREAD;
static atomic_bool to_stdout;

belay_status belay_log_configure(void) {
  bool print = false;
  int64_t level = LEVEL_NONE;
  belay_status status = belay_setting_flag("ASCEND_SLOG_PRINT_TO_STDOUT", false, &print);
  if (status == BELAY_OK)
    status = belay_setting_integer("ASCEND_GLOBAL_LOG_LEVEL", ACL_DEBUG, LEVEL_NONE,
                                   print ? ACL_ERROR : LEVEL_NONE, &level);
  to_stdout = print;
  threshold = (int)level;
  return status;
}

bool belay_log_enabled(aclLogLevel level) {
  if (threshold == LEVEL_UNREAD) (void)belay_log_configure();  // aclInit reports a wrong setting
  return (int)level >= threshold && (int)level <= ACL_ERROR;
}

void belay_log(aclLogLevel level, const char *format, ...) {
  static const char *const names[] = {"DEBUG", "INFO", "WARNING", "ERROR"};
  if (!belay_log_enabled(level)) return;
  FILE *file = to_stdout ? stdout : stderr;
  va_list arguments;
  va_start(arguments, format);
  flockfile(file);
  (void)fprintf(file, "[%s] belay(%d): ", names[level], (int)getpid());
  (void)vfprintf(file, format, arguments);
  (void)fputc('\n', file);
  (void)fflush(file);
  funlockfile(file);
  va_end(arguments);
}
