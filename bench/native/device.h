// What the files of libbench_belay share.
#ifndef BELAY_BENCH_NATIVE_DEVICE_H_
#define BELAY_BENCH_NATIVE_DEVICE_H_

#include <stdbool.h>
#include <stdio.h>

#include "acl/acl.h"

static inline bool failed(int status) {
  if (status != 0) (void)fprintf(stderr, "%d: %s\n", status, aclGetRecentErrMsg());
  return status != 0;
}

// The process's stream, on device 0. Null after a failure.
aclrtStream bench_stream(void);

#endif  // BELAY_BENCH_NATIVE_DEVICE_H_
