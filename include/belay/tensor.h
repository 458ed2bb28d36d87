// Tensor descriptors. An aclTensor handle points to a belay_tensor.
//
// A descriptor says where elements lie; it owns no device memory. It may be read from several
// threads at once, but changed only by a thread that has it to itself.
#ifndef BELAY_TENSOR_H_
#define BELAY_TENSOR_H_

#include "../aclnn/acl_meta.h"
#include "dtype.h"
#include "object.h"
#include "shape.h"

BELAY_BEGIN_C

// Elements in one tensor, and from the start of its storage to its last element.
#define BELAY_MAX_ELEMENTS (INT64_C(1) << 56)

typedef enum belay_placement { BELAY_ON_DEVICE, BELAY_ON_HOST } belay_placement;

// The memory behind a tensor and its views. A zeroed one is device memory with no address.
typedef struct belay_storage {
  void *address;
  int64_t offset_elems;             // of the valid data; adds to each view's own offset
  uint64_t workspace_offset_bytes;  // of a temporary, once its executor is sealed
  void *extend;                     // the author's; belay never reads it
  int64_t size_bytes;               // of host memory
  belay_placement placement;
  bool from_workspace;
  bool owns_address;
  const void *recorder;  // belay's: the executor that made it, and its number there
  int64_t number;
  uint64_t reserved[4];
} belay_storage;

// Frees the host memory that `storage` owned, if any. The new memory stays the caller's.
BELAY_API void belay_storage_set_address(belay_storage *storage, void *address);

typedef enum belay_tensor_flag {
  BELAY_TENSOR_VIEW = 1 << 0,
  BELAY_TENSOR_SCALAR = 1 << 1,  // it stands for a scalar, and promotes like one

  // An argument, or a view of one, whose elements are in the tiles of its storage format. Its
  // strides and offset count in its origin shape. belay_step_trans_data gives a plain copy.
  BELAY_TENSOR_TILED = 1 << 2,
} belay_tensor_flag;

// It may point into itself, so it must not be copied or moved.
typedef struct belay_tensor {
  belay_object object;
  aclDataType dtype;
  aclFormat format;
  belay_storage *storage;
  int64_t offset;  // in elements, from the storage's valid data
  belay_shape shape;
  int64_t strides[BELAY_MAX_RANK];  // in elements

  const char *name;  // for messages: the argument that it is, or derives from
  uint32_t flags;    // belay_tensor_flag
  aclFormat storage_format;
  aclFormat origin_format;
  belay_storage own_storage;
  struct belay_shape_cell *cell;  // where a queued task will leave its data-dependent shape
  belay_shape storage_shape;
  belay_shape origin_shape;
  uint64_t reserved[4];
} belay_tensor;

static inline int64_t belay_tensor_numel(const belay_tensor *tensor) {
  return belay_shape_numel(&tensor->shape);
}

static inline bool belay_tensor_is_dense(const belay_tensor *tensor) {
  return belay_strides_are_dense(tensor->shape.dims, tensor->strides, tensor->shape.rank);
}

// The size of dimension `dim`, which counts from the end if negative and must exist.
static inline int64_t belay_tensor_dim(const belay_tensor *tensor, int64_t dim) {
  return tensor->shape.dims[dim < 0 ? dim + tensor->shape.rank : dim];
}

// What to call `tensor` in a message. Never null.
static inline const char *belay_tensor_name(const belay_tensor *tensor) {
  return tensor->name ? tensor->name : "a tensor";
}

// The address of the first element. Null if the storage has no address.
BELAY_API void *belay_tensor_data(const belay_tensor *tensor);

// The tensor behind a live handle. `name` is for the message.
BELAY_API belay_status belay_tensor_from_handle(const aclTensor *handle, const char *name,
                                                belay_tensor **out_tensor);

// Makes a rank-0 device tensor of undefined type, with no address. Pair it with deinit.
BELAY_API void belay_tensor_init(belay_tensor *tensor);
BELAY_API void belay_tensor_deinit(belay_tensor *tensor);

// Each of the next five replaces all that `tensor` describes, or on failure nothing.

// The rules are those of aclCreateTensor.
BELAY_API belay_status belay_tensor_describe(belay_tensor *tensor, const int64_t *dims,
                                             uint64_t rank, aclDataType dtype,
                                             const int64_t *strides, int64_t offset,
                                             aclFormat format, const int64_t *storage_dims,
                                             uint64_t storage_rank, void *address);

// A dense tensor whose view has `origin_shape` and `origin_format`.
BELAY_API belay_status belay_tensor_describe_dense(belay_tensor *tensor,
                                                   const belay_shape *storage_shape,
                                                   const belay_shape *origin_shape,
                                                   aclDataType dtype, aclFormat storage_format,
                                                   aclFormat origin_format, void *address);

// A dense view, `offset` elements into the storage of `base`, which must outlive it.
BELAY_API belay_status belay_tensor_describe_view(belay_tensor *tensor, const belay_tensor *base,
                                                  const belay_shape *shape, int64_t offset);

// A rank-1 host tensor that owns `count` values, converted to `dtype`.
BELAY_API belay_status belay_tensor_describe_values(belay_tensor *tensor, const void *values,
                                                    aclDataType values_dtype, uint64_t count,
                                                    aclDataType dtype);

// The same from an array or a scalar handle.
BELAY_API belay_status belay_tensor_describe_handle(belay_tensor *tensor, const void *handle,
                                                    aclDataType dtype);

// Places a tensor on the host, in zeroed memory of its own that holds its view and storage shapes.
BELAY_API belay_status belay_tensor_allocate_host(belay_tensor *tensor);

// Stores `count` values, converted to `dtype`, in a host tensor's storage from element `index` on.
// `dtype` must be the tensor's.
BELAY_API belay_status belay_tensor_set_values(belay_tensor *tensor, int64_t index,
                                               const void *values, aclDataType values_dtype,
                                               uint64_t count, aclDataType dtype);

// Sets the address of the storage, and so of every view of it.
BELAY_API belay_status belay_tensor_set_address(belay_tensor *tensor, void *address);

// Sets the view's shape and makes its strides dense.
BELAY_API belay_status belay_tensor_set_shape(belay_tensor *tensor, const belay_shape *shape);

// The same, and sets the storage and origin shapes too.
BELAY_API belay_status belay_tensor_resize(belay_tensor *tensor, const belay_shape *shape);

// `count` must be the view's rank.
BELAY_API belay_status belay_tensor_set_strides(belay_tensor *tensor, const int64_t *strides,
                                                uint64_t count);

// Takes over the data-dependent shape that a finished task has left for `tensor`, if there is one.
BELAY_API void belay_tensor_refresh(const belay_tensor *tensor);

BELAY_END_C

#endif  // BELAY_TENSOR_H_
