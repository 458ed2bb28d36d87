// The steps that change a tensor's format.
#include <string.h>

#include "authoring/attempt.h"
#include "base/arith.h"
#include "belay/expect.h"
#include "belay/steps.h"
#include "belay/text.h"
#include "executor/format.h"

static const belay_tensor *labelled(const belay_tensor *x, aclFormat format) {
  belay_tensor *own = (belay_tensor *)x;
  if (!own) return NULL;
  own->format = own->storage_format = own->origin_format = format;
  return x;
}

static const belay_tensor *tile(belay_executor *executor, const belay_tensor *x, aclFormat format,
                                bool wide_blocks) {
  const bool is_variant =
      belay_format_in(format, BELAY_NZ_FORMATS) && format != ACL_FORMAT_FRACTAL_NZ;
  const int64_t width = is_variant
                            ? belay_tile_width(format, x->dtype)
                            : belay_max(32 / belay_dtype_size(x->dtype), wide_blocks ? 16 : 2);
  // An author's tensor must spell its dimensions.
  const aclFormat order =
      belay_format_in(format, BELAY_3D_FORMATS) ? ACL_FORMAT_NCDHW : ACL_FORMAT_NCHW;
  if (!belay_format_in(format, BELAY_NZ_FORMATS) &&
      !belay_respell(executor, x, x->storage_format, order))
    return NULL;
  belay_tiling tiling;
  if (!belay_executor_holds(
          executor, belay_tiling_init(&tiling, "x", &x->shape, x->storage_format, format, width)))
    return NULL;
  const belay_tensor *y = belay_executor_alloc_tensor(
      executor, BELAY_ON_DEVICE, &tiling.storage, &x->shape, x->dtype, format, x->storage_format);
  return y && belay_retile(executor, belay_as_tiled(executor, y), x) == BELAY_OK ? y : NULL;
}

static const belay_tensor *trans_data(belay_executor *executor, const belay_tensor *x,
                                      aclFormat format, int64_t groups, bool wide_blocks) {
  if (!belay_executor_can_use(executor, x) ||
      !belay_executor_holds(executor, belay_expect_range("groups", groups, 0, 1)) ||
      !belay_executor_holds(executor, belay_expect_dtype(x, BELAY_CONVERTIBLE)))
    return NULL;
  if (x->storage_format == format) return x;
  x = belay_untile(executor, belay_as_tiled(executor, x));
  if (!x || x->storage_format == format) return x;
  if (belay_format_is_tiled(format)) return tile(executor, x, format, wide_blocks);
  if (format != ACL_FORMAT_ND && !belay_format_letters(format))
    return belay_executor_fail(
        executor,
        belay_fail(BELAY_INVALID_ARGUMENT, "dstPrimaryFormat is %s (%d), which belay cannot make",
                   belay_format_symbol(format), (int)format));
  if (format == ACL_FORMAT_ND || !belay_format_letters(x->storage_format))
    return belay_step_reformat(executor, x, format);
  x = belay_respell(executor, x, x->storage_format, format);
  return x ? labelled(belay_clone(executor, x, x->dtype), format) : NULL;
}

const belay_tensor *belay_step_trans_data(belay_executor *executor, const belay_tensor *x,
                                          aclFormat format, int64_t groups, bool wide_blocks) {
  return BELAY_ATTEMPT(executor, trans_data(executor, x, format, groups, wide_blocks));
}

const belay_tensor *belay_step_reformat(belay_executor *executor, const belay_tensor *x,
                                        aclFormat format) {
  belay_tensor *checked = NULL;
  if (belay_tensor_from_handle((const aclTensor *)x, "x", &checked) != BELAY_OK) return NULL;
  const char *letters = belay_format_letters(format);
  if (letters && (int64_t)strlen(letters) != x->shape.rank)
    return belay_fail(NULL, "x has shape %s, but the format %s needs rank %zu",
                      belay_shape_text(&x->shape).text, letters, strlen(letters));
  if (!executor) return labelled(x, format);
  return labelled(BELAY_ATTEMPT(executor, belay_as_strided(executor, x, &x->shape, x->strides, 0)),
                  format);
}
