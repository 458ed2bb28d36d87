// The log, which is silent unless asked for. ASCEND_GLOBAL_LOG_LEVEL (0 debug, 1 info, 2 warning,
// 3 error, 4 none) sends it to standard error. ASCEND_SLOG_PRINT_TO_STDOUT=1 sends it to standard
// output instead, by default at level 3. Thread-safe.
#ifndef BELAY_BASE_LOG_H_
#define BELAY_BASE_LOG_H_

#include <stdbool.h>

#include "acl/acl_base.h"
#include "belay/status.h"

// Reads the settings again, and fails if one is wrong. The first use of the log reads them too.
belay_status belay_log_configure(void);

bool belay_log_enabled(aclLogLevel level);

// Writes one line.
void belay_log(aclLogLevel level, const char *format, ...) BELAY_PRINTF(2, 3);

#endif  // BELAY_BASE_LOG_H_
