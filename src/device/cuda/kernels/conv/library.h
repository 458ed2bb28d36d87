// Convolution by cuDNN.
#ifndef BELAY_DEVICE_CUDA_KERNELS_CONV_LIBRARY_H_
#define BELAY_DEVICE_CUDA_KERNELS_CONV_LIBRARY_H_

#include "device/cuda/lower.h"
#include "kernels/conv/conv.h"

// Lowers a call of the kernel that makes `result`. Gives false, having added no step, for what
// cuDNN cannot compute as a plain sum of products in a fixed order. A missing library fails the
// launch.
bool belay_cuda_convolve_by_library(belay_cuda_builder *b, const belay_call *call,
                                    belay_conv_operand result);

#endif  // BELAY_DEVICE_CUDA_KERNELS_CONV_LIBRARY_H_
