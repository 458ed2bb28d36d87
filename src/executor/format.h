// Storage formats. A tensor in a tiled format keeps its logical view, and its storage shape says
// where the bytes are. docs/formats.md has the layouts.
//
// A plan function gets such an argument with BELAY_TENSOR_TILED set, and only if its declaration
// names the format. It may check its shape and take views of it, which stay logical. To reach the
// elements it calls one of the functions under "Composing".
#ifndef BELAY_EXECUTOR_FORMAT_H_
#define BELAY_EXECUTOR_FORMAT_H_

#include "belay/operator.h"

#define BELAY_NZ_FORMATS                                                                 \
  (BELAY_FORMAT(ACL_FORMAT_FRACTAL_NZ) | BELAY_FORMAT(ACL_FORMAT_FRACTAL_NZ_C0_2) |      \
   BELAY_FORMAT(ACL_FORMAT_FRACTAL_NZ_C0_4) | BELAY_FORMAT(ACL_FORMAT_FRACTAL_NZ_C0_8) | \
   BELAY_FORMAT(ACL_FORMAT_FRACTAL_NZ_C0_16) | BELAY_FORMAT(ACL_FORMAT_FRACTAL_NZ_C0_32))

#define BELAY_3D_FORMATS (BELAY_FORMAT(ACL_FORMAT_NDC1HWC0) | BELAY_FORMAT(ACL_FORMAT_FRACTAL_Z_3D))

// belay knows the layout of all but NC1HWC0_C04, which nothing takes.
#define BELAY_TILED_FORMATS                                                 \
  (BELAY_NZ_FORMATS | BELAY_3D_FORMATS | BELAY_FORMAT(ACL_FORMAT_NC1HWC0) | \
   BELAY_FORMAT(ACL_FORMAT_NC1HWC0_C04) | BELAY_FORMAT(ACL_FORMAT_FRACTAL_Z))

// The rows of a tile, in the formats that have rows.
#define BELAY_TILE_ROWS 16

static inline bool belay_format_in(aclFormat format, uint64_t formats) {
  return (uint32_t)format < 64 && formats & BELAY_FORMAT(format);
}

// Whether the storage shape, and not only the strides, says where the elements are.
static inline bool belay_format_is_tiled(aclFormat format) {
  return belay_format_in(format, BELAY_TILED_FORMATS);
}

// "NCHW" for a plain format whose name spells its dimensions; otherwise null.
const char *belay_format_letters(aclFormat format);

// ---- Geometry

// C0, the elements in a tile's innermost run, where no storage shape gives it.
int64_t belay_tile_width(aclFormat format, aclDataType dtype);

// One dimension, the channels, is cut into runs, and another may be padded to whole tiles. That is
// all that tiling does, so the storage is a strided view of `blocks`.
typedef struct belay_tiling {
  belay_shape plain;       // the logical shape, with any dimensions of size 1 that it omits
  int32_t channels, rows;  // dimensions of that; `rows` is -1 if none is padded
  belay_shape blocks;      // `plain`, with runs for channels, padded rows, and then C0
  int64_t strides[BELAY_MAX_RANK];  // of `blocks`
  belay_shape storage;              // as a descriptor gives it
} belay_tiling;

// `order` is the plain format of `shape`. One that does not spell it stands for NCHW or NCDHW.
// `name` is for the message.
belay_status belay_tiling_init(belay_tiling *tiling, const char *name, const belay_shape *shape,
                               aclFormat order, aclFormat format, int64_t width);

// ---- Descriptors

static inline bool belay_tensor_is_tiled(const belay_tensor *x) {
  return x && x->flags & BELAY_TENSOR_TILED;
}

// Whether the matrices of `x` are the transposes of those in memory. In a caller's descriptor, the
// stride of a dimension of size 1 counts too.
bool belay_tensor_is_transposed(const belay_tensor *x);

// What decides the layout of a caller's tiled tensor, beyond its shapes and the strides of its
// dimensions above size 1. For the plan's key.
static inline uint64_t belay_tensor_tiling_key(const belay_tensor *x) {
  return (uint64_t)x->offset << 1 | belay_tensor_is_transposed(x);
}

// Whether the plan sees the storage shape of a plain tensor too, since it may make that tiled.
static inline bool belay_param_keys_storage(const belay_param *param) {
  return param->formats && param->flags & BELAY_PARAM_READ && param->flags & BELAY_PARAM_WRITTEN;
}

// Whether `x` declares a flat storage that is too short for `tiling`. Such a weight is left in rows
// by aclnnTransMatmulWeight, and read as rows whatever its format says.
static inline bool belay_tensor_lacks_room(const belay_tensor *x, const belay_tiling *tiling) {
  return x->storage_shape.rank == 1 &&
         x->storage_shape.dims[0] < x->offset + belay_shape_numel(&tiling->storage);
}

// Makes `view`, which has the type, shape and strides of the caller's `handle`, tiled as that is,
// or plain if that lacks room. Refuses a view that is not whole, and a storage shape that differs.
belay_status belay_tensor_take_tiling(belay_tensor *view, const belay_tensor *handle);

// The dense shape of the memory behind a caller's tensor. False if that is not in tiles.
bool belay_tensor_stored_shape(const belay_tensor *handle, belay_shape *out_shape);

// ---- Composing. Each conversion is one strided copy, or two for a last run that is not full.

// A view of `x`, which is in the plain format `from`, in the order of `to`. Both have letters.
const belay_tensor *belay_respell(belay_executor *executor, const belay_tensor *x, aclFormat from,
                                  aclFormat to);

// `x` as a plan function would see it, from a descriptor that an author or a front end holds.
const belay_tensor *belay_as_tiled(belay_executor *executor, const belay_tensor *x);

// `x` as its memory holds it, padding and all: `x` itself, unless its storage shape has tiles.
const belay_tensor *belay_as_stored(belay_executor *executor, const belay_tensor *x);

// The values of `x`, in a tensor that is not tiled: `x` itself if it is such, or absent.
const belay_tensor *belay_untile(belay_executor *executor, const belay_tensor *x);

// As belay_copy, between tensors of one shape of which either may be tiled. Padding becomes zero.
belay_status belay_retile(belay_executor *executor, const belay_tensor *destination,
                          const belay_tensor *source);

// A view of the matrices `x`, in FRACTAL_NZ, for a kernel that reads them where they lie. Element
// (m, c) of the stored matrix is at [..., c / C0, m, c % C0], and `x` is that matrix, or its
// transpose if `out_transposed` says so. `x` may be a slice that starts at a whole run.
const belay_tensor *belay_as_runs(belay_executor *executor, const belay_tensor *x,
                                  bool *out_transposed);

#endif  // BELAY_EXECUTOR_FORMAT_H_
