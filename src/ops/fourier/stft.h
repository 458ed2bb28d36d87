// The short-time Fourier transform.
#ifndef BELAY_OPS_FOURIER_STFT_H_
#define BELAY_OPS_FOURIER_STFT_H_

#include "belay/compose.h"

typedef struct belay_stft {
  int64_t frame_length;
  int64_t hop_length;
  int64_t window_length;  // the window is centred in the frame
  bool normalized;        // divides by the root of frame_length
  bool onesided;          // keeps the first frame_length / 2 + 1 frequencies
  bool complex_output;    // or else the two parts lie along a last dimension
} belay_stft;

// `x` is one signal or a batch, and `out` is [batch,] frequencies, frames. An absent window is
// flat.
belay_status belay_plan_stft(belay_executor *ex, const belay_tensor *x, const belay_tensor *window,
                             belay_stft stft, const belay_tensor *out);

#endif  // BELAY_OPS_FOURIER_STFT_H_
