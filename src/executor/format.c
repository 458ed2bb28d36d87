// The geometry of tiled formats, and what a caller's descriptor says about it.
#include "executor/format.h"

#include <inttypes.h>
#include <string.h>

#include "base/arith.h"
#include "base/chip.h"
#include "belay/text.h"

// The formats of images and filters. Those of matrices need no letters.
typedef struct lettered_format {
  aclFormat format;
  const char *plain;
  const char *stored;  // outermost first, before the run
  int joined;          // leading dimensions that the storage shape makes one. N then has tiles
} lettered_format;

static const lettered_format lettered_formats[] = {
    {ACL_FORMAT_NC1HWC0, "NCHW", "NCHW", 0},
    {ACL_FORMAT_NDC1HWC0, "NCDHW", "NDCHW", 0},
    {ACL_FORMAT_FRACTAL_Z, "NCHW", "CHWN", 3},
    {ACL_FORMAT_FRACTAL_Z_3D, "NCDHW", "DCHWN", 4},
};

const char *belay_format_symbol(aclFormat format) {
  // Numbers with no aclFormat name are those of op::Format.
  static const char *const names[] = {
      [ACL_FORMAT_NCHW] = "NCHW",
      [ACL_FORMAT_NHWC] = "NHWC",
      [ACL_FORMAT_ND] = "ND",
      [ACL_FORMAT_NC1HWC0] = "NC1HWC0",
      [ACL_FORMAT_FRACTAL_Z] = "FRACTAL_Z",
      [ACL_FORMAT_NC1HWC0_C04] = "NC1HWC0_C04",
      [13] = "FRACTAL_Z_C04",
      [14] = "CHWN",
      [ACL_FORMAT_HWCN] = "HWCN",
      [ACL_FORMAT_NDHWC] = "NDHWC",
      [28] = "FRACTAL_ZZ",
      [ACL_FORMAT_FRACTAL_NZ] = "FRACTAL_NZ",
      [ACL_FORMAT_NCDHW] = "NCDHW",
      [31] = "DHWCN",
      [ACL_FORMAT_NDC1HWC0] = "NDC1HWC0",
      [ACL_FORMAT_FRACTAL_Z_3D] = "FRACTAL_Z_3D",
      [34] = "CN",
      [ACL_FORMAT_NC] = "NC",
      [ACL_FORMAT_NCL] = "NCL",
      [ACL_FORMAT_FRACTAL_NZ_C0_16] = "FRACTAL_NZ_C0_16",
      [ACL_FORMAT_FRACTAL_NZ_C0_32] = "FRACTAL_NZ_C0_32",
      [ACL_FORMAT_FRACTAL_NZ_C0_2] = "FRACTAL_NZ_C0_2",
      [ACL_FORMAT_FRACTAL_NZ_C0_4] = "FRACTAL_NZ_C0_4",
      [ACL_FORMAT_FRACTAL_NZ_C0_8] = "FRACTAL_NZ_C0_8",
  };
  return (unsigned)format < BELAY_COUNT_OF(names) && names[format] ? names[format] : "UNDEFINED";
}

const char *belay_format_letters(aclFormat format) {
  const char *name = belay_format_symbol(format);
  return format != ACL_FORMAT_ND && !name[strspn(name, "NCDHWL")] ? name : NULL;
}

// As torch-npu has it, and so 16 for float32 too.
int64_t belay_tile_width(aclFormat format, aclDataType dtype) {
  switch (format) {
    case ACL_FORMAT_FRACTAL_NZ: return belay_max(256 / belay_max(belay_dtype_bits(dtype), 4), 16);
    case ACL_FORMAT_FRACTAL_NZ_C0_2: return 2;
    case ACL_FORMAT_FRACTAL_NZ_C0_4: return 4;
    case ACL_FORMAT_FRACTAL_NZ_C0_8: return 8;
    case ACL_FORMAT_FRACTAL_NZ_C0_32: return 32;
    default: return 16;
  }
}

// Each of the next two sets `plain`, `channels` and `rows`, and gives the dimensions of `plain` in
// their stored order. False if the format cannot hold that rank.

static bool order_matrices(belay_tiling *t, const belay_shape *shape, int32_t *out_order) {
  if (shape->rank > BELAY_MAX_RANK - 2) return false;
  t->plain = *shape;
  while (t->plain.rank < 2) t->plain.dims[t->plain.rank++] = 1;
  t->channels = (int32_t)t->plain.rank - 1;
  t->rows = t->channels - 1;
  for (int32_t d = 0; d < t->rows; ++d) out_order[d] = d;
  out_order[t->rows] = t->channels;
  out_order[t->channels] = t->rows;
  return true;
}

static bool order_letters(belay_tiling *t, const belay_shape *shape, const char *letters,
                          const lettered_format *format, int32_t *out_order) {
  const size_t rank = strlen(format->plain);
  const bool is_short = rank == 4 && shape->rank < 4;  // these are C, CH and CHW
  if (!is_short && shape->rank != (int64_t)rank) return false;
  if (is_short || !letters || strlen(letters) != rank || strspn(letters, format->plain) != rank)
    letters = format->plain;
  t->plain = (belay_shape){(int64_t)rank, {1, 1, 1, 1}};
  memcpy(t->plain.dims + is_short, shape->dims, (size_t)shape->rank * sizeof(int64_t));
  t->channels = (int32_t)strcspn(letters, "C");
  t->rows = format->joined ? (int32_t)strcspn(letters, "N") : -1;
  for (size_t d = 0; d < rank; ++d)
    out_order[d] = (int32_t)(strchr(letters, format->stored[d]) - letters);
  return true;
}

belay_status belay_tiling_init(belay_tiling *tiling, const char *name, const belay_shape *shape,
                               aclFormat order, aclFormat format, int64_t width) {
  const lettered_format *lettered = NULL;
  for (size_t i = 0; i < BELAY_COUNT_OF(lettered_formats); ++i)
    if (lettered_formats[i].format == format) lettered = &lettered_formats[i];
  if (!lettered && !belay_format_in(format, BELAY_NZ_FORMATS))
    return belay_fail(BELAY_INVALID_ARGUMENT, "%s has format %s (%d), whose layout belay lacks",
                      name, belay_format_symbol(format), (int)format);
  if (width < 2 || width > 64 || width & (width - 1))
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s has tiles %" PRId64 " wide, but C0 must be a power of two from 2 to 64",
                      name, width);
  int32_t stored[BELAY_MAX_RANK];
  if (!(lettered ? order_letters(tiling, shape, belay_format_letters(order), lettered, stored)
                 : order_matrices(tiling, shape, stored)))
    return belay_fail(BELAY_INVALID_ARGUMENT, "%s has shape %s, but %s holds %s", name,
                      belay_shape_text(shape).text, belay_format_symbol(format),
                      !lettered                                   ? "at most rank 23"
                      : belay_format_in(format, BELAY_3D_FORMATS) ? "only rank 5"
                                                                  : "at most rank 4");

  const int64_t rank = tiling->plain.rank;
  belay_shape *blocks = &tiling->blocks;
  *blocks = tiling->plain;
  blocks->dims[tiling->channels] = belay_ceil_div(blocks->dims[tiling->channels], width);
  if (tiling->rows >= 0)
    blocks->dims[tiling->rows] =
        belay_round_up(belay_min(blocks->dims[tiling->rows], BELAY_MAX_ELEMENTS), BELAY_TILE_ROWS);
  blocks->dims[blocks->rank++] = width;
  tiling->strides[rank] = 1;
  for (int64_t d = rank - 1, step = width; d >= 0; --d) {
    tiling->strides[stored[d]] = step;
    if (!belay_checked_mul(step, belay_max(blocks->dims[stored[d]], 1), &step) ||
        step > BELAY_MAX_ELEMENTS)
      return belay_fail(BELAY_INVALID_ARGUMENT,
                        "%s has shape %s, whose size in tiles overflows 2^56 elements", name,
                        belay_shape_text(shape).text);
  }

  belay_shape *storage = &tiling->storage;
  storage->rank = 0;
  for (int64_t d = 0; d < rank; ++d) {
    const int64_t size = blocks->dims[stored[d]];
    if (lettered && d > 0 && d < lettered->joined)
      storage->dims[0] *= size;
    else
      storage->dims[storage->rank++] = stored[d] == tiling->rows ? size / BELAY_TILE_ROWS : size;
  }
  if (tiling->rows >= 0) storage->dims[storage->rank++] = BELAY_TILE_ROWS;
  storage->dims[storage->rank++] = width;
  return BELAY_OK;
}

bool belay_tensor_is_transposed(const belay_tensor *x) {
  const int64_t last = x->shape.rank - 1;
  if (last < 1) return false;
  const int64_t rows = x->shape.dims[last - 1];
  const int64_t columns = x->shape.dims[last];
  if (!belay_tensor_is_tiled(x))
    return x->strides[last - 1] == 1 && x->strides[last] == rows && (rows > 1 || columns > 1);
  const belay_shape *origin = &x->origin_shape;
  if (!belay_format_in(x->storage_format, BELAY_NZ_FORMATS)) return false;
  if (origin->rank < 2 || origin->dims[origin->rank - 1] == 1) return columns > 1;
  return columns > 1 ? x->strides[last] != 1 : rows > 1 && x->strides[last - 1] == 1;
}

// Clients that know no better give a flat length, or the view's shape again.
static bool declares_tiles(const belay_tensor *handle) {
  return handle->storage_shape.rank >= 4 &&
         !belay_shape_equal(&handle->storage_shape, &handle->shape);
}

// The shape that was tiled. False unless `x` shows all of it, once: as it is, or for matrices
// transposed, or broadcast over a batch.
static bool find_origin(const belay_tensor *x, belay_shape *out_origin) {
  const int64_t last = x->shape.rank - 1;
  int64_t strides[BELAY_MAX_RANK];
  *out_origin = x->shape;
  memcpy(strides, x->strides, (size_t)x->shape.rank * sizeof *strides);
  if (belay_format_in(x->storage_format, BELAY_NZ_FORMATS)) {
    for (int64_t d = 0; d < last - 1; ++d)
      if (strides[d] == 0) out_origin->dims[d] = belay_min(out_origin->dims[d], 1);
    for (int64_t d = 0; belay_tensor_is_transposed(x) && d < 2; ++d) {
      out_origin->dims[last - d] = x->shape.dims[last - 1 + d];
      strides[last - d] = x->strides[last - 1 + d];
    }
  }
  return belay_strides_are_dense(out_origin->dims, strides, out_origin->rank);
}

// A view may have gained or lost leading dimensions of size 1, or have joined its batches.
static bool same_tiles(const belay_shape *declared, const belay_shape *expected) {
  return belay_shape_numel(declared) == belay_shape_numel(expected) &&
         memcmp(declared->dims + declared->rank - 4, expected->dims + expected->rank - 4,
                4 * sizeof(int64_t)) == 0;
}

static belay_status find_tiling(const belay_tensor *handle, const char *name,
                                belay_shape *out_origin, belay_tiling *out_tiling) {
  const aclFormat format = handle->storage_format;
  const belay_shape *declared = declares_tiles(handle) ? &handle->storage_shape : NULL;
  if (!find_origin(handle, out_origin) || (declared && handle->offset != 0))
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s has shape %s, strides %s and offset %" PRId64
                      ", but in %s must be a whole tensor%s",
                      name, belay_shape_text(&handle->shape).text,
                      belay_dims_text(handle->strides, handle->shape.rank).text, handle->offset,
                      belay_format_symbol(format),
                      belay_format_in(format, BELAY_NZ_FORMATS) ? " or its transpose" : "");
  const bool fixes_width =
      belay_format_in(format, BELAY_NZ_FORMATS) && format != ACL_FORMAT_FRACTAL_NZ;
  const int64_t width = declared && !fixes_width ? declared->dims[declared->rank - 1]
                                                 : belay_tile_width(format, handle->dtype);
  BELAY_TRY(belay_tiling_init(out_tiling, name, out_origin, handle->format, format, width));
  if (!declared || same_tiles(declared, &out_tiling->storage)) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT, "%s has storage shape %s, but %s in %s is stored as %s",
                    name, belay_shape_text(declared).text, belay_shape_text(out_origin).text,
                    belay_format_symbol(format), belay_shape_text(&out_tiling->storage).text);
}

// Clients view a stack of quantized matrices as its tiles, [count, C1, M1, 16, C0], in any type.
static bool views_its_tiles(const belay_tensor *x) {
  const int bits = belay_dtype_bits(x->dtype);
  return belay_format_in(x->storage_format, BELAY_NZ_FORMATS) && x->shape.rank == 5 && bits != 16 &&
         x->storage_shape.rank == 5 && belay_tensor_is_dense(x) &&
         memcmp(x->shape.dims, x->storage_shape.dims, 4 * sizeof(int64_t)) == 0 &&
         x->shape.dims[3] == BELAY_TILE_ROWS && x->shape.dims[4] == 256 / belay_max(bits, 1);
}

belay_status belay_tensor_take_tiling(belay_tensor *view, const belay_tensor *handle) {
  if (views_its_tiles(handle)) {
    view->format = view->storage_format = view->origin_format = ACL_FORMAT_ND;
    return BELAY_OK;
  }
  const char *name = belay_tensor_name(view);
  belay_shape origin;
  belay_tiling tiling;
  BELAY_TRY(find_tiling(handle, name, &origin, &tiling));
  if (belay_tensor_lacks_room(handle, &tiling)) {
    view->format = view->storage_format = view->origin_format = ACL_FORMAT_ND;
    return belay_chip_refuse((belay_chip_rule){.weak = BELAY_ON_ALL, .source = "the manual"},
                             "%s has a storage of %" PRId64
                             " elements, so belay reads it as rows, but in %s it takes %s",
                             name, handle->storage_shape.dims[0],
                             belay_format_symbol(handle->storage_format),
                             belay_shape_text(&tiling.storage).text);
  }
  view->flags |= BELAY_TENSOR_TILED;
  view->storage_format = handle->storage_format;
  view->format = view->origin_format = handle->format;
  view->storage_shape = tiling.storage;
  view->origin_shape = origin;
  return BELAY_OK;
}

bool belay_tensor_stored_shape(const belay_tensor *handle, belay_shape *out_shape) {
  belay_tiling tiling;
  if (!belay_format_is_tiled(handle->storage_format)) return false;
  if (declares_tiles(handle)) {
    *out_shape = handle->storage_shape;
    return true;
  }
  if (find_tiling(handle, "a tensor", out_shape, &tiling) != BELAY_OK ||
      belay_tensor_lacks_room(handle, &tiling))
    return false;
  *out_shape = tiling.storage;
  return true;
}
