// Composing an operator: the calls that record its work on an executor during phase one.
//
// Nothing runs here, and no device memory is read. Composition is free: when the executor is
// sealed, views, casts, copies and elementwise chains are folded into the neighbouring kernels,
// with no change to any bit of the result. So the plain way to write an operator is to cast its
// inputs, run kernels into temporaries, and assign those to its outputs.
//
// Tensors made here live as long as the executor. The first failure sticks to the executor: that
// call and all later ones give null, or its status, and do nothing. Calls may therefore be nested
// freely, but a result must be checked before it is dereferenced. One thread at a time.
#ifndef BELAY_COMPOSE_H_
#define BELAY_COMPOSE_H_

#include "kernel.h"
#include "values.h"

BELAY_BEGIN_C

typedef struct belay_executor belay_executor;
typedef struct belay_formula belay_formula;

// BELAY_OK, or the failure that has stuck.
BELAY_API belay_status belay_executor_status(const belay_executor *executor);

// Makes `status` stick, with the thread's current message, and gives null. For composing functions
// that return a tensor: return belay_executor_fail(executor, belay_fail(...)).
BELAY_API belay_tensor *belay_executor_fail(belay_executor *executor, belay_status status);

// Zeroed memory that lives as long as the executor, for arrays needed while composing.
BELAY_API void *belay_executor_allocate(belay_executor *executor, int64_t count, size_t size_bytes);

// ---- New tensors

// Dense, uninitialised memory in the workspace.
BELAY_API belay_tensor *belay_temporary(belay_executor *executor, aclDataType dtype,
                                        const belay_shape *shape);

// A dense host tensor, with a copy of `values` or with zeros if that is null. Its contents may be
// changed until the executor is sealed, and then belong to the plan. Kernels may read it.
BELAY_API belay_tensor *belay_host_tensor(belay_executor *executor, aclDataType dtype,
                                          const belay_shape *shape, const void *values);

// Rank-0 host tensors that promote like scalars.
BELAY_API belay_tensor *belay_real(belay_executor *executor, double value);
BELAY_API belay_tensor *belay_integer(belay_executor *executor, int64_t value);

// ---- Views. They share memory, and may be written through. A `dim` may count from the end.

// Any layout, `offset` elements from the first element of `x`. Strides may be zero or negative.
BELAY_API const belay_tensor *belay_as_strided(belay_executor *executor, const belay_tensor *x,
                                               const belay_shape *shape, const int64_t *strides,
                                               int64_t offset);
// Dimension i of the result is dimension order[i] of `x`.
BELAY_API const belay_tensor *belay_permute(belay_executor *executor, const belay_tensor *x,
                                            const int64_t *order);
BELAY_API const belay_tensor *belay_transpose(belay_executor *executor, const belay_tensor *x,
                                              int64_t dim, int64_t other_dim);
BELAY_API const belay_tensor *belay_move_dim(belay_executor *executor, const belay_tensor *x,
                                             int64_t dim, int64_t to);
// Elements start, start + step, ... of `dim`. The step may be negative.
BELAY_API const belay_tensor *belay_slice(belay_executor *executor, const belay_tensor *x,
                                          int64_t dim, int64_t start, int64_t count, int64_t step);
// One index of `dim`, which is removed.
BELAY_API const belay_tensor *belay_select(belay_executor *executor, const belay_tensor *x,
                                           int64_t dim, int64_t index);
BELAY_API const belay_tensor *belay_unsqueeze(belay_executor *executor, const belay_tensor *x,
                                              int64_t dim);
BELAY_API const belay_tensor *belay_broadcast(belay_executor *executor, const belay_tensor *x,
                                              const belay_shape *shape);

// A view where the strides allow one, which is always so for a dense `x` and for splitting
// dimensions; otherwise a dense copy, so writes would not reach `x`.
BELAY_API const belay_tensor *belay_reshape(belay_executor *executor, const belay_tensor *x,
                                            const belay_shape *shape);

// ---- Work

// A new dense temporary with the values of `x`, converted to `dtype`.
BELAY_API const belay_tensor *belay_clone(belay_executor *executor, const belay_tensor *x,
                                          aclDataType dtype);
// These two give `x` itself if it is already as asked, and null for an absent `x`.
BELAY_API const belay_tensor *belay_cast(belay_executor *executor, const belay_tensor *x,
                                         aclDataType dtype);
BELAY_API const belay_tensor *belay_contiguous(belay_executor *executor, const belay_tensor *x);

// Broadcasts and converts `source` into `destination`. A scalar source fills it.
BELAY_API belay_status belay_copy(belay_executor *executor, const belay_tensor *destination,
                                  const belay_tensor *source);

// Converts an operator's `result` into its output argument `out`, which may be absent. Their shapes
// must be equal apart from dimensions of size 1.
BELAY_API belay_status belay_assign(belay_executor *executor, const belay_tensor *out,
                                    const belay_tensor *result);

// A built-in formula, such as "add", "mul", "sigmoid" or "where". Null, with the message set, if
// there is none by that name.
BELAY_API const belay_formula *belay_formula_find(const char *name);

// Applies `formula` to the broadcast `inputs`, which may have any types. Each is converted straight
// to belay_dtype_compute(dtype), and the result is rounded to `dtype`.
BELAY_API const belay_tensor *belay_map_list(belay_executor *executor, const belay_formula *formula,
                                             aclDataType dtype, belay_tensors inputs);
#define belay_map(executor, formula, dtype, ...) \
  belay_map_list((executor), (formula), (dtype), BELAY_TENSORS(__VA_ARGS__))

// One use of a kernel. Null tensors are absent operands.
typedef struct belay_node {
  const belay_kernel *kernel;
  belay_tensors inputs;
  belay_tensors outputs;
  belay_tensors scratch;  // temporaries that only this task uses
  const void *params;     // copied into the plan, so they may point only to constants
  size_t params_size_bytes;
  uint64_t reserved[4];
} belay_node;

#define BELAY_PARAMS(object) .params = &(object), .params_size_bytes = sizeof(object)

// Records `node`, with a copy on either side for each operand that its kernel needs dense. A node
// whose outputs are all empty is dropped. Outputs may be the operator's own: belay protects input
// arguments that overlap them. Only an argument that is both read and written needs care.
BELAY_API belay_status belay_record_node(belay_executor *executor, const belay_node *node);
#define belay_record(executor, kernel_pointer, ...) \
  belay_record_node((executor), &(const belay_node){.kernel = (kernel_pointer), __VA_ARGS__})

// Gives the caller's descriptor of the output argument `out` a shape that depends on the data, once
// the work has run. `shape` is an int64 tensor that holds the rank and then the dimensions. The
// elements must have been written densely from the start of `out`.
BELAY_API belay_status belay_report_shape(belay_executor *executor, const belay_tensor *out,
                                          const belay_tensor *shape);

BELAY_END_C

#endif  // BELAY_COMPOSE_H_
