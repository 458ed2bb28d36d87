// Lowering: turning one task into work for a GPU.
//
// A task is lowered when its program first runs on a device, into steps that later launches only
// replay. A lowering is given the call that the CPU kernel would get, except that each `data` is a
// proxy. A proxy cannot be read, but it can be offset, and its low four bits are those of the real
// address, which is a multiple of the element's size. Other low bits get a lowering of their own.
//
// A kernel is described between belay_cuda_begin and belay_cuda_launch:
//
//   belay_cuda_begin(b, "triangle", "device/cuda/kernels/triangle.cuh");
//   belay_cuda_operand(b, "x", &call->inputs[0]);    // x_t, has_x and a.x
//   belay_cuda_constant(b, "UPPER", params->upper);  // in the source, so it selects the kernel
//   belay_cuda_integer(b, "count", count);           // a.count, given at the launch
//   belay_cuda_launch(b, belay_cuda_grid_for(count, 256));
//
// Its source is kernels/prelude.cuh, then those declarations, and then the file, which ends with
// `KERNEL(256) { ... }`. Constants may follow from formulas, types, ranks and contiguity, or pick
// one of a few classes of size, but never hold a size or a value: each new source costs a compile.
//
// A failure sticks to the builder, and makes later calls do nothing.
#ifndef BELAY_DEVICE_CUDA_LOWER_H_
#define BELAY_DEVICE_CUDA_LOWER_H_

#include "base/arith.h"
#include "device/cuda/driver.h"
#include "device/cuda/fault_record.h"
#include "kernels/map/map.h"

typedef struct belay_cuda_builder belay_cuda_builder;

typedef void belay_cuda_lower_fn(belay_cuda_builder *b, const belay_call *call);

// Null if the kernel has no lowering. The table is in kernels/table.c.
belay_cuda_lower_fn *belay_cuda_lowering_of(const belay_kernel *kernel);

// ---- The builder

typedef struct belay_cuda_properties {
  int32_t ordinal;
  int32_t capability;  // 80 or more, for 8.0
  int32_t multiprocessor_count;
  int64_t shared_bytes;  // the most that a block can have
} belay_cuda_properties;

const belay_cuda_properties *belay_cuda_target(const belay_cuda_builder *b);

// Drops the task's steps, and has its CPU kernel run on staged copies of the operands.
void belay_cuda_decline(belay_cuda_builder *b);

// Fails the launch, unless `status` is BELAY_OK. False if the task has failed or been declined.
bool belay_cuda_check(belay_cuda_builder *b, belay_status status);

// Zeroed host memory that lasts as long as the steps. Null after a failure.
void *belay_cuda_keep(belay_cuda_builder *b, size_t count, size_t size_bytes);

// Calls `destroy` when the steps end, or at once if this fails.
void belay_cuda_defer(belay_cuda_builder *b, void (*destroy)(void *object), void *object);

// A proxy for device memory that lasts for this task, at a multiple of 256 bytes. It holds junk.
void *belay_cuda_scratch(belay_cuda_builder *b, int64_t size_bytes);

// Scratch that is taken after a mark may be given out again after a rewind to it.
int64_t belay_cuda_scratch_mark(const belay_cuda_builder *b);
void belay_cuda_scratch_rewind(belay_cuda_builder *b, int64_t mark);

// A dense row-major view of new scratch. `dims` is copied.
belay_view belay_cuda_temporary(belay_cuda_builder *b, aclDataType dtype, const int64_t *dims,
                                int32_t rank);

// Scalars, seeds and constants are host values. This gives `view` itself if it is on the device,
// and otherwise adds an upload to scratch, which keeps the launch out of CUDA graphs.
belay_view belay_cuda_on_device(belay_cuda_builder *b, const belay_view *view);

// Whether the address, and every stride but that of the last dimension, is a multiple of `count`
// elements, and the last stride is 1.
bool belay_cuda_rows_are_aligned(const belay_view *view, int64_t count);

// ---- Kernels. Names are identifiers, and are borrowed until the launch.

// `file` is a path below src/. Every .cuh file is embedded, with the headers that it includes.
void belay_cuda_begin(belay_cuda_builder *b, const char *name, const char *file);

// Adds text to the declarations.
void belay_cuda_write(belay_cuda_builder *b, const char *format, ...) BELAY_PRINTF(2, 3);

void belay_cuda_constant(belay_cuda_builder *b, const char *name, int value);

// Declares the type `name`. Types that the prelude cannot convert are opaque, and can be moved.
// Those narrower than a byte appear as uint8_t.
void belay_cuda_type(belay_cuda_builder *b, const char *name, aclDataType dtype);
const char *belay_cuda_type_name(aclDataType dtype);

// Declares the type NAME_t, the constant has_NAME, and the argument NAME, which points to the first
// element. A null or absent view gives a null pointer to float. A small host value travels among
// the arguments, so read it with plain loads, and never through __ldg or cp.async.
void belay_cuda_operand(belay_cuda_builder *b, const char *name, const belay_view *view);

// An argument that points to scratch, or to other device memory, as `type *`.
void belay_cuda_pointer(belay_cuda_builder *b, const char *name, const char *type,
                        const void *proxy);

// Arguments of the types int64_t, double, float and divider.
void belay_cuda_integer(belay_cuda_builder *b, const char *name, int64_t value);
void belay_cuda_double(belay_cuda_builder *b, const char *name, double value);
void belay_cuda_float(belay_cuda_builder *b, const char *name, float value);
void belay_cuda_divider(belay_cuda_builder *b, const char *name, int64_t divisor);

// Arguments of the types integers<count> and shape<rank>. Both may be empty.
void belay_cuda_integers(belay_cuda_builder *b, const char *name, const int64_t *values,
                         int32_t count);
void belay_cuda_shape(belay_cuda_builder *b, const char *name, const int64_t *dims, int32_t rank);

// Declares `formula`, and those that it uses, in the namespace of `lane`: f32::formula_relu(x).
// Declines the complex lane.
void belay_cuda_formula(belay_cuda_builder *b, const belay_formula *formula, belay_lane lane);

// Sets the thread's message from what a kernel gave to raise_fault, and gives the status.
typedef belay_status belay_cuda_explain_fn(const int64_t values[BELAY_CUDA_FAULT_VALUES]);

// Lets the kernel call raise_fault(a, ...). The program's later kernels then do nothing, so a check
// that must precede every write is a kernel of its own. Library calls still run.
void belay_cuda_may_fault(belay_cuda_builder *b, belay_cuda_explain_fn *explain);

typedef struct belay_cuda_grid {
  int64_t blocks[3];     // up to 2^31 - 1, 65535 and 65535. Zero counts as 1, except in the first
  int32_t threads;       // of a block, in one dimension
  int32_t shared_bytes;  // dynamic
} belay_cuda_grid;

// A thread for each of `count` items, as far as that fits. The kernel loops with FOR_EACH_ITEM.
static inline belay_cuda_grid belay_cuda_grid_for(int64_t count, int32_t threads) {
  return (belay_cuda_grid){{belay_min(belay_ceil_div(count, threads), INT32_MAX)}, threads, 0};
}

// Compiles the kernel if it is new, and adds its launch, unless there are no blocks. Declines if
// the grid is too large, or if the arguments exceed 4 KiB.
void belay_cuda_launch(belay_cuda_builder *b, belay_cuda_grid grid);

// ---- Elementwise steps, which may not come between a begin and its launch

// `views` are the chain's inputs and then its output, all of one shape.
void belay_cuda_map(belay_cuda_builder *b, const belay_chain *chain, const belay_view *views);

// Copies and converts between views of one shape. Strides may be zero in `from`.
void belay_cuda_assign(belay_cuda_builder *b, const belay_view *to, const belay_view *from);

// Sets `size_bytes` bytes to zero.
void belay_cuda_clear(belay_cuda_builder *b, void *proxy, int64_t size_bytes);

// ---- Library calls

// One launch of a program. The device's context is current, as it is during a lowering.
typedef struct belay_cuda_run belay_cuda_run;

// The stream may be capturing, so a call must neither wait nor allocate. Calls for different
// streams may come at the same time, with the same `context`.
typedef belay_status belay_cuda_call_fn(const void *context, const belay_cuda_run *run);
void belay_cuda_call(belay_cuda_builder *b, belay_cuda_call_fn *function, const void *context);

CUstream belay_cuda_stream(const belay_cuda_run *run);

// Accepts null. The proxy of a host value gives a host address, which lasts for the call.
void *belay_cuda_address(const belay_cuda_run *run, const void *proxy);

#endif  // BELAY_DEVICE_CUDA_LOWER_H_
