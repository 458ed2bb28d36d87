// The basic steps of a hand-written operator, which C++ knows as l0op:: and framework_op.h.
//
// They are those of belay/compose.h, with the checks that the operator-development interface
// documents. One that gives a tensor gives null on failure, which does not stick to the executor.
#ifndef BELAY_STEPS_H_
#define BELAY_STEPS_H_

#include "compose.h"

BELAY_BEGIN_C

BELAY_API const belay_tensor *belay_step_contiguous(belay_executor *executor,
                                                    const belay_tensor *x);
BELAY_API const belay_tensor *belay_step_cast(belay_executor *executor, const belay_tensor *x,
                                              aclDataType dtype);

// `y` has the type and shape of `x`, and any strides. Gives `y`. A failure sticks. If the two are
// the same memory, the executor can be neither cached nor made repeatable, as on an NPU.
BELAY_API const belay_tensor *belay_step_view_copy(belay_executor *executor, const belay_tensor *x,
                                                   const belay_tensor *y);

// In the next three, each `const void *` is an int array handle, or a host tensor of integers.

// One dimension may be -1.
BELAY_API const belay_tensor *belay_step_reshape(belay_executor *executor, const belay_tensor *x,
                                                 const void *shape);
// These two give `y` after filling it, or a new dense tensor if `y` is null.
BELAY_API const belay_tensor *belay_step_transpose(belay_executor *executor, const belay_tensor *x,
                                                   const belay_tensor *y, const void *order);
// A size of -1 means the rest of its dimension.
BELAY_API const belay_tensor *belay_step_slice(belay_executor *executor, const belay_tensor *x,
                                               const belay_tensor *y, const void *offsets,
                                               const void *sizes);

// The same memory under another format, whose rank `x` must have. With no executor, it relabels
// `x` itself.
BELAY_API const belay_tensor *belay_step_reformat(belay_executor *executor, const belay_tensor *x,
                                                  aclFormat format);

// Rearranges `x` into `format`, padding with zeros. The innermost block holds 32 bytes, or with
// `wide_blocks` at least 16 elements. `groups` must be 0 or 1. docs/formats.md has the layouts.
BELAY_API const belay_tensor *belay_step_trans_data(belay_executor *executor, const belay_tensor *x,
                                                    aclFormat format, int64_t groups,
                                                    bool wide_blocks);

// After any of these three, the executor can be neither cached nor made repeatable.

// Queues the upload of a host tensor to a temporary.
BELAY_API const belay_tensor *belay_step_upload(belay_executor *executor, const belay_tensor *x);
// Uploads it now, to new device memory that the caller frees with aclrtFree.
BELAY_API const belay_tensor *belay_step_upload_now(belay_executor *executor,
                                                    const belay_tensor *x);
// Queues a copy of the bytes of `source` to the start of `destination`. Both are dense.
BELAY_API belay_status belay_step_copy_bytes(belay_executor *executor, const belay_tensor *source,
                                             const belay_tensor *destination);

BELAY_END_C

#endif  // BELAY_STEPS_H_
