// Options of the operator compiler, which clients set and read back.
#include <stdlib.h>
#include <string.h>

#include "acl/acl_op_compiler.h"
#include "base/chip.h"
#include "runtime/api.h"
#include "runtime/runtime.h"

enum { OPTION_COUNT = ACL_OP_DEBUG_OPTION + 1 };

static char *options[OPTION_COUNT];  // under the runtime's lock

// With compiling on, torch-npu sends every operator that it can to the legacy interface.
static const char *text_of(aclCompileOpt opt) {
  if (options[opt] || opt != ACL_OP_JIT_COMPILE) return options[opt];
  return belay_chip_value(BELAY_FACT_JIT_COMPILE) ? "enable" : "disable";
}

aclError aclSetCompileopt(aclCompileOpt opt, const char *value) {
  BELAY_API_TRY(BELAY_IN_RANGE(opt, 0, OPTION_COUNT - 1));
  BELAY_API_TRY(BELAY_NOT_NULL(value));
  char *copy = strdup(value);
  if (!copy) return BELAY_API_FAIL(BELAY_OUT_OF_MEMORY, "cannot allocate a copy of value");
  belay_runtime_lock();
  free(options[opt]);
  options[opt] = copy;
  belay_runtime_unlock();
  return ACL_SUCCESS;
}

// Gives the size of the option's text, and copies the text if it fits.
static size_t read_option(aclCompileOpt opt, char *value, size_t length) {
  belay_runtime_lock();
  const char *text = text_of(opt);
  const size_t size_bytes = text ? strlen(text) + 1 : 0;
  if (text && value && size_bytes <= length) memcpy(value, text, size_bytes);
  belay_runtime_unlock();
  return size_bytes;
}

size_t aclGetCompileoptSize(aclCompileOpt opt) {
  if (BELAY_API_RESULT(BELAY_IN_RANGE(opt, 0, OPTION_COUNT - 1)) != ACL_SUCCESS) return 0;
  return read_option(opt, NULL, 0);
}

aclError aclGetCompileopt(aclCompileOpt opt, char *value, size_t length) {
  BELAY_API_TRY(BELAY_IN_RANGE(opt, 0, OPTION_COUNT - 1));
  BELAY_API_TRY(BELAY_NOT_NULL(value));
  const size_t size_bytes = read_option(opt, value, length);
  if (size_bytes == 0)
    return BELAY_API_FAIL(BELAY_RT_UNSUPPORTED, "opt is %d, which has no value", (int)opt);
  if (size_bytes <= length) return ACL_SUCCESS;
  return BELAY_API_FAIL(BELAY_RT_INVALID_ARGUMENT, "length is %zu, but the value needs %zu", length,
                        size_bytes);
}
