// aclnnNpuFormatCast, and the query that comes before it.
#include <inttypes.h>

#include "aclnnop/aclnn_npu_format_cast.h"
#include "base/chip.h"
#include "belay/expect.h"
#include "belay/text.h"
#include "executor/format.h"
#include "executor/handle.h"
#include "ops/format/format.h"

// torch-npu takes a refusal of the query as its cue to use the legacy Identity.
static belay_status limit_pair(const belay_tensor *source, aclFormat to, const char *call) {
  const belay_chip_rule rule = {.strong = BELAY_ON_A2_A3, .source = "the manual", .call = call};
  const aclFormat from = source->storage_format;
  const bool tiles = belay_format_is_tiled(to);
  const aclFormat tiled = tiles ? to : from;
  const aclFormat plain = tiles ? from : to;
  const bool is_matrix = belay_format_in(tiled, BELAY_NZ_FORMATS);
  if (is_matrix ? plain != ACL_FORMAT_ND && plain != ACL_FORMAT_NCL
                : !belay_format_in(tiled, BELAY_3D_FORMATS) || plain != ACL_FORMAT_NCDHW)
    return belay_chip_refuse(rule,
                             "srcTensor would go from %s to %s, but must go between ND and "
                             "FRACTAL_NZ, or between NCDHW and NDC1HWC0 or FRACTAL_Z_3D",
                             belay_format_symbol(from), belay_format_symbol(to));
  if (!is_matrix || (source->shape.rank >= 2 && source->shape.rank <= 6)) return BELAY_OK;
  return belay_chip_refuse(rule, "srcTensor has shape %s, but must have rank 2 to 6",
                           belay_shape_text(&source->shape).text);
}

belay_status belay_plan_format_cast(belay_executor *ex, const belay_tensor *source,
                                    const belay_tensor *destination) {
  BELAY_TRY(belay_expect_same_dtype(destination, source));
  BELAY_TRY(belay_expect_shape(destination, &source->shape));
  BELAY_TRY(limit_pair(source, destination->storage_format, NULL));
  return belay_retile(ex, destination, source);
}

static belay_status choose_width(const belay_tensor *source, aclFormat format, int additional,
                                 int64_t *out_width) {
  *out_width = belay_tile_width(format, source->dtype);
  if (format != ACL_FORMAT_FRACTAL_NZ && !belay_format_in(format, BELAY_3D_FORMATS))
    return BELAY_OK;
  const bool is_given = format == ACL_FORMAT_FRACTAL_NZ && additional != ACL_DT_UNDEFINED;
  const aclDataType dtype = is_given ? (aclDataType)additional : source->dtype;
  const int64_t bits = belay_dtype_bits(dtype);
  if (bits < 4 || bits & (bits - 1))
    return belay_fail(BELAY_INVALID_ARGUMENT, "%s is %s (%d), which gives no width of a tile",
                      is_given ? "additionalDtype" : "the type of srcTensor",
                      belay_dtype_name(dtype), (int)dtype);
  *out_width = 256 / bits;
  return BELAY_OK;
}

static belay_status find_shape(const char *call, const aclTensor *handle, aclFormat format,
                               int additional, belay_shape *out_shape) {
  const belay_dtype_set dtypes = BELAY_HALVES | BELAY_DTYPE(ACL_FLOAT) | BELAY_DTYPE(ACL_INT8) |
                                 BELAY_DTYPE(ACL_UINT8) | BELAY_DTYPE(ACL_INT32) |
                                 BELAY_DTYPE(ACL_UINT32) | BELAY_DTYPE(ACL_INT4);
  belay_tensor *source = NULL;
  BELAY_TRY(belay_tensor_from_handle(handle, "srcTensor", &source));
  if (!belay_dtype_in(source->dtype, dtypes))
    BELAY_TRY(belay_chip_refuse(
        (belay_chip_rule){.strong = BELAY_ON_A2_A3, .source = "the manual", .call = call},
        "srcTensor has type %s, but must have a float type of 16 or 32 bits, or an integer type of "
        "8 or 32",
        belay_dtype_name(source->dtype)));
  BELAY_TRY(limit_pair(source, format, call));
  *out_shape = source->shape;
  if (format == ACL_FORMAT_ND || belay_format_letters(format)) return BELAY_OK;
  int64_t width = 0;
  belay_tiling tiling;
  BELAY_TRY(choose_width(source, format, additional, &width));
  BELAY_TRY(belay_tiling_init(&tiling, "dstTensor", &source->shape, ACL_FORMAT_ND, format, width));
  *out_shape = tiling.storage;
  return BELAY_OK;
}

static belay_status calculate(const char *call, const aclTensor *srcTensor, int dstFormat,
                              int additionalDtype, int64_t **dstShape, uint64_t *dstShapeSize,
                              int *actualFormat) {
  BELAY_TRY(belay_pointer_check(dstShape, "dstShape"));
  BELAY_TRY(belay_pointer_check(dstShapeSize, "dstShapeSize"));
  BELAY_TRY(belay_pointer_check(actualFormat, "actualFormat"));
  belay_shape shape;
  BELAY_TRY(find_shape(call, srcTensor, (aclFormat)dstFormat, additionalDtype, &shape));
  // The getter gives an array that the caller can free in the way that it expects.
  belay_tensor holder;
  belay_tensor_init(&holder);
  holder.storage_shape = shape;
  const aclnnStatus status = aclGetStorageShape((const aclTensor *)&holder, dstShape, dstShapeSize);
  belay_tensor_deinit(&holder);
  if (status == ACL_SUCCESS) *actualFormat = dstFormat;
  return (belay_status)status;
}

aclnnStatus aclnnNpuFormatCastCalculateSizeAndFormat(const aclTensor *srcTensor, int dstFormat,
                                                     int additionalDtype, int64_t **dstShape,
                                                     uint64_t *dstShapeSize, int *actualFormat) {
  return belay_conclude(__func__, calculate(__func__, srcTensor, dstFormat, additionalDtype,
                                            dstShape, dstShapeSize, actualFormat));
}
