// Convolution kernels. Three dense operands are in play, and each kernel makes one from the others:
//
//   x  [batch, groups * inputs, the window's inputs]
//   w  [groups * outputs, inputs, the window's taps]
//   y  [batch, groups * outputs, the window's outputs]
//
// All are float32, float64 or int64. A transposed convolution is the step from y to x.
#ifndef BELAY_KERNELS_CONV_CONV_H_
#define BELAY_KERNELS_CONV_CONV_H_

#include "belay/kernel.h"
#include "kernels/conv/window.h"

typedef struct belay_conv {
  belay_window window;
  int64_t batch, groups;
  int64_t inputs, outputs;  // channels in each group
} belay_conv;

// With a belay_conv. A bias is optional, and has one element for each channel of the result.
extern const belay_kernel belay_kernel_conv;  // x, w, bias -> y
// y, w, bias -> x. For float32 it needs scratch with as many elements as w.
extern const belay_kernel belay_kernel_conv_transposed;
extern const belay_kernel belay_kernel_conv_weight;  // x, y -> w

// With a belay_window of rank 2: copies planes of the window's inputs into columns [planes, taps,
// outputs] of the same type, with zeros for the padding.
extern const belay_kernel belay_kernel_unfold_planes;

// With a belay_window: adds columns [planes, taps, outputs] into planes of the window's inputs.
// It takes float32, float64 and the complex types.
extern const belay_kernel belay_kernel_fold_columns;

typedef enum belay_conv_operand { BELAY_CONV_X, BELAY_CONV_W, BELAY_CONV_Y } belay_conv_operand;

// The three kernels for float64 and int64, by the operand that they make.
belay_status belay_conv_run_wide(const belay_call *call, belay_conv_operand result);

#endif  // BELAY_KERNELS_CONV_CONV_H_
