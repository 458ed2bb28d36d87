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

belay_status belay_expect_room(const belay_tensor *out, int64_t numel) {
  if (!out || (belay_tensor_numel(out) >= numel && belay_tensor_is_dense(out))) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "%s has shape %s and strides %s, but must be dense, with room for %" PRId64
                    " elements",
                    out->name, belay_shape_text(&out->shape).text,
                    belay_dims_text(out->strides, out->shape.rank).text, numel);
}
