// The peer of bench_add.
#include <ATen/core/Tensor.h>
#include <ATen/ops/add.h>
#include <ATen/ops/ones.h>

#include "bench.h"

int64_t bench_aten_add(int64_t count) {
  const at::Tensor x = at::ones(BENCH_ADD_ELEMENTS), y = at::ones(BENCH_ADD_ELEMENTS);
  at::Tensor sum = at::ones(BENCH_ADD_ELEMENTS);
  for (; count > 0; --count) at::add_out(sum, x, y);
  return sum.const_data_ptr<float>()[0] == 2 ? 0 : -1;
}
