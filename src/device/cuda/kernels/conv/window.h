// A belay_window as the arguments of a kernel.
#ifndef BELAY_DEVICE_CUDA_KERNELS_CONV_WINDOW_H_
#define BELAY_DEVICE_CUDA_KERNELS_CONV_WINDOW_H_

#include "device/cuda/lower.h"
#include "kernels/conv/window.h"

// Adds the arguments that window.cuh lists.
void belay_cuda_window(belay_cuda_builder *b, const belay_window *window);

#endif  // BELAY_DEVICE_CUDA_KERNELS_CONV_WINDOW_H_
