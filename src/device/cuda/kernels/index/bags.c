#include "device/cuda/kernels/describe.h"
#include "device/cuda/kernels/index/index.h"
#include "kernels/index/segments.h"

static belay_status explain_offset(const int64_t values[BELAY_CUDA_FAULT_VALUES]) {
  return belay_fail_bag_offset(values[0], values[1], values[2], values[3]);
}

static void declare_offsets(belay_cuda_builder *b, const belay_call *call) {
  belay_cuda_operand(b, "offsets", &call->inputs[2]);
  belay_cuda_integer(b, "offset_count", call->inputs[2].numel);
  belay_cuda_integer(b, "index_count", call->inputs[1].numel);
}

void belay_cuda_lower_embedding_bag(belay_cuda_builder *b, const belay_call *call) {
  const belay_bag_params *params = call->params;
  const belay_view *in = call->inputs, *out = call->outputs;
  belay_cuda_begin(b, "check_offsets", "device/cuda/kernels/index/check_offsets.cuh");
  declare_offsets(b, call);
  belay_cuda_may_fault(b, explain_offset);
  belay_cuda_launch_items(b, in[2].numel);

  // A bag with no columns still has a size.
  const int64_t width = in[0].dims[1], columns = belay_max(width, 1);
  belay_cuda_begin(b, "embedding_bag", "device/cuda/kernels/index/bags.cuh");
  declare_offsets(b, call);
  belay_cuda_operand(b, "table", &in[0]);
  belay_cuda_integers(b, "table_strides", in[0].strides, 2);
  belay_cuda_operand(b, "indices", &in[1]);
  belay_cuda_operand(b, "weights", &in[3]);
  belay_cuda_operand(b, "result", &out[0]);
  belay_cuda_operand(b, "bag_of_index", &out[1]);
  belay_cuda_operand(b, "sizes", &out[2]);
  belay_cuda_operand(b, "max_rows", &out[3]);
  belay_cuda_integer(b, "is_max", params->mode == BELAY_BAG_MAX);
  belay_cuda_integer(b, "is_mean", params->mode == BELAY_BAG_MEAN);
  belay_cuda_integer(b, "padding", params->padding);
  belay_cuda_integer(b, "bag_count", out[2].numel);
  belay_cuda_integer(b, "width", width);
  belay_cuda_divider(b, "columns", columns);
  belay_cuda_launch_items(b, belay_max(out[2].numel * columns, in[1].numel));
}
