#include "ops/outputs.h"

#include <inttypes.h>

belay_status belay_choose_outputs(belay_bools mask, int64_t count, const belay_tensor **outs) {
  if (mask.count != count) {
    return belay_fail(BELAY_INVALID_ARGUMENT, "%s has %" PRId64 " entries, but must have %" PRId64,
                      mask.name, mask.count, count);
  }
  for (int64_t i = 0; i < count; ++i) {
    if (mask.values[i] && !outs[i]) {
      return belay_fail(BELAY_NULL_ARGUMENT,
                        "entry %" PRId64 " of %s is true, but that output is null", i, mask.name);
    }
    if (!mask.values[i]) outs[i] = NULL;
  }
  return BELAY_OK;
}
