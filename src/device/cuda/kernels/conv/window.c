#include "device/cuda/kernels/conv/window.h"

#include <string.h>

void belay_cuda_window(belay_cuda_builder *b, const belay_window *window) {
  int64_t words[sizeof *window / sizeof(int64_t)];
  memcpy(words, window, sizeof words);
  belay_cuda_integers(b, "window", words, sizeof words / sizeof *words);
  // The planes come first, and their number is never needed.
  int64_t inputs[1 + BELAY_AXES] = {1}, outputs[1 + BELAY_AXES] = {1};
  for (int a = 0; a < BELAY_AXES; ++a) {
    inputs[1 + a] = window->axes[a].input;
    outputs[1 + a] = window->axes[a].output;
  }
  belay_cuda_shape(b, "input_planes", inputs, 1 + BELAY_AXES);
  belay_cuda_shape(b, "output_planes", outputs, 1 + BELAY_AXES);
}
