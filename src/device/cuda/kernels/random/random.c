#include "device/cuda/kernels/random/random.h"

#include "device/cuda/kernels/describe.h"
#include "device/cuda/kernels/reduce/reduce.h"
#include "kernels/random/random.h"

// Begins a kernel that includes philox.cuh, with its output and the loop over that.
static void begin_draw(belay_cuda_builder *b, const char *name, const char *file,
                       const belay_call *call, belay_runs *out_loop) {
  const belay_view *out = &call->outputs[0];
  belay_runs_init(out_loop, out->dims, out->rank, &out->strides, 1);
  belay_cuda_begin(b, name, file);
  belay_cuda_operand(b, "seed", &call->inputs[0]);
  belay_cuda_operand(b, "offset", &call->inputs[1]);
  belay_cuda_operand(b, "extra", &call->inputs[2]);
  belay_cuda_operand(b, "out", out);
  belay_cuda_runs(b, "loop", out_loop, (const char *[]){"out"}, 1);
}

void belay_cuda_lower_draw_reals(belay_cuda_builder *b, const belay_call *call) {
  const belay_distribution *distribution = call->params;
  const belay_view *out = &call->outputs[0];
  if (!belay_cuda_converts_all(b, call)) return;
  const aclDataType dtype = out->dtype == ACL_DOUBLE ? ACL_DOUBLE : ACL_FLOAT;
  const int per_block = belay_cuda_vector_of(dtype);
  static const char *const parameters[] = {"first", "second", "third"};
  _Static_assert(BELAY_COUNT_OF(parameters) == BELAY_COUNT_OF(distribution->parameters),
                 "each parameter has a name");
  belay_runs loop;
  begin_draw(b, "draw_reals", "device/cuda/kernels/random/draw_reals.cuh", call, &loop);
  belay_cuda_type(b, "real_t", dtype);
  belay_cuda_name_formula(b, "FORMULA", distribution->formula, dtype);
  for (size_t k = 0; k < BELAY_COUNT_OF(parameters); ++k)
    belay_cuda_double(b, parameters[k], distribution->parameters[k]);
  belay_cuda_write(b, "#define TRANSFORM(u, v) FORMULA(u%s",
                   distribution->draw_count > 1 ? ", v" : "");
  for (int64_t k = 0; k < distribution->formula->arity - distribution->draw_count; ++k)
    belay_cuda_write(b, ", (real_t)a.%s", parameters[k]);
  belay_cuda_write(b, ")\n");
  belay_cuda_constant(b, "IS_DENSE",
                      loop.rank == 1 && belay_cuda_runs_start_packs(&loop, 0, out, per_block));
  belay_cuda_integer(b, "count", out->numel);
  belay_cuda_launch_items(b, belay_ceil_div(out->numel, per_block));
}

void belay_cuda_lower_draw_integers(belay_cuda_builder *b, const belay_call *call) {
  const belay_integer_range *range = call->params;
  if (!belay_cuda_converts_all(b, call)) return;
  belay_runs loop;
  begin_draw(b, "draw_integers", "device/cuda/kernels/random/draw_integers.cuh", call, &loop);
  belay_cuda_integer(b, "low", range->low);
  belay_cuda_integer(b, "range", (int64_t)range->count);
  belay_cuda_launch_items(b, call->outputs[0].numel);
}

void belay_cuda_lower_draw_mask(belay_cuda_builder *b, const belay_call *call) {
  const belay_mask_odds *odds = call->params;
  belay_runs loop;
  begin_draw(b, "draw_mask", "device/cuda/kernels/random/draw_mask.cuh", call, &loop);
  belay_cuda_integer(b, "threshold", belay_mask_threshold(odds));
  belay_cuda_integer(b, "count", odds->count);
  belay_cuda_launch_items(b, call->outputs[0].numel);
}

void belay_cuda_lower_unpack_mask(belay_cuda_builder *b, const belay_call *call) {
  const belay_view *out = &call->outputs[0];
  const int vector = (uintptr_t)out->data % 8 == 0 ? 8 : 1;
  belay_cuda_begin(b, "unpack_mask", "device/cuda/kernels/random/unpack_mask.cuh");
  belay_cuda_operand(b, "mask", &call->inputs[0]);
  belay_cuda_operand(b, "out", out);
  belay_cuda_constant(b, "VECTOR", vector);
  belay_cuda_integer(b, "count", out->numel);
  belay_cuda_launch_items(b, belay_ceil_div(out->numel, vector));
}

// A fault of check_weights.cuh: whether it is in a total, the bits of the double, and the row.
static belay_status explain_weights(const int64_t values[BELAY_CUDA_FAULT_VALUES]) {
  const double value = belay_cuda_fault_real(values[1]);
  return values[0] ? belay_fail_total_weight(value, values[2])
                   : belay_fail_weight(value, values[2]);
}

static void declare_weights(belay_cuda_builder *b, const belay_call *call) {
  belay_cuda_operand(b, "weights", &call->inputs[0]);
  belay_cuda_operand(b, "sums", &call->scratch[0]);
  belay_cuda_divider(b, "width", call->inputs[0].dims[1]);
}

static void check_weights(belay_cuda_builder *b, const belay_call *call, bool checks_totals) {
  const belay_view *weights = &call->inputs[0];
  belay_cuda_begin(b, "check_weights", "device/cuda/kernels/random/check_weights.cuh");
  declare_weights(b, call);
  belay_cuda_integer(b, "checks_totals", checks_totals);
  belay_cuda_may_fault(b, explain_weights);
  belay_cuda_launch_items(b, checks_totals ? weights->dims[0] : weights->numel);
}

void belay_cuda_lower_pick_categories(belay_cuda_builder *b, const belay_call *call) {
  const belay_view *weights = &call->inputs[0], *draws = &call->inputs[1];
  if (weights->numel == 0) return;
  check_weights(b, call, false);
  belay_cuda_scan(b, &(belay_reduce_params){BELAY_REDUCE_SUM, ACL_DOUBLE, 0}, weights,
                  &call->scratch[0], NULL);
  check_weights(b, call, true);
  if (draws->numel == 0) return;
  belay_cuda_begin(b, "pick_categories", "device/cuda/kernels/random/pick_categories.cuh");
  declare_weights(b, call);
  belay_cuda_operand(b, "draws", draws);
  belay_cuda_operand(b, "picks", &call->outputs[0]);
  belay_cuda_divider(b, "samples", draws->dims[1]);
  belay_cuda_launch_items(b, draws->numel);
}
