// For test programs that run as a user's would, without cmocka. Any failure ends the program.
#ifndef BELAY_TESTS_SUPPORT_PROGRAM_H_
#define BELAY_TESTS_SUPPORT_PROGRAM_H_

#include <stdio.h>
#include <stdlib.h>

#include "acl/acl.h"

#define MUST(call) must((call), #call)

static inline void must(int status, const char *call) {
  if (status == 0) return;
  (void)fprintf(stderr, "%s gave %d: %s\n", call, status, aclGetRecentErrMsg());
  exit(1);
}

static inline void *fresh(size_t size_bytes) {
  void *memory = NULL;
  MUST(aclrtMalloc(&memory, size_bytes, ACL_MEM_MALLOC_HUGE_FIRST));
  return memory;
}

static inline void *zeroed(size_t size_bytes) {
  void *memory = fresh(size_bytes);
  MUST(aclrtMemset(memory, size_bytes, 0, size_bytes));
  return memory;
}

static inline aclrtStream new_stream(void) {
  aclrtStream stream = NULL;
  MUST(aclrtCreateStream(&stream));
  return stream;
}

#endif  // BELAY_TESTS_SUPPORT_PROGRAM_H_
