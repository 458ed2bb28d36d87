// The fast Fourier transform.
#ifndef BELAY_KERNELS_FOURIER_FFT_H_
#define BELAY_KERNELS_FOURIER_FFT_H_

#include "belay/kernel.h"

// Transforms each line along the last dimension of its output, in place and without scaling. The
// lines are complex128, and their length is a power of two. Input: the first half of the roots of
// unity of that length, in the direction of the transform.
extern const belay_kernel belay_kernel_fft;

#endif  // BELAY_KERNELS_FOURIER_FFT_H_
