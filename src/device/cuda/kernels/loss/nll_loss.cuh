// See belay_kernel_nll_loss. An item is a sample.
#include "device/cuda/kernels/lines.cuh"

KERNEL(THREADS) {
  FOR_EACH_ITEM(item, a.item_count) {
    const int64_t target = a.classes[item];
    double weight = 0, loss = 0;
    if (target != a.ignored) {
      weight = has_weights ? convert<double>(a.weights[target]) : 1;
      loss = -weight * LINE_OF(x, a.lines.index_of(item)).get<double>(target);
    }
    a.losses[item] = loss;
    a.sample_weights[item] = weight;
  }
}
