// Reductions. Every form keeps the order of kernels/reduce/reduce.h, so a result has the CPU's
// bits, and the form can be chosen for its memory traffic alone.
#include "device/cuda/kernels/reduce/reduce.h"

#include "device/cuda/kernels/describe.h"
#include "kernels/formulas/reduction.h"

enum {
  WAYS = BELAY_REDUCE_WAYS,
  COLUMNS = 16,     // packs of results in a block of the form `across`
  SHORT_COUNT = 16  // elements that one thread reduces
};
enum { X, OUT };

void belay_cuda_reduction_rule(belay_cuda_builder *b, const belay_reduce_params *params) {
#define LIST_FORMULA(NAME, row) [BELAY_REDUCE_##NAME] = &belay_formula_##row,
  static const belay_formula *const formulas[] = {BELAY_FLOAT_REDUCTIONS(LIST_FORMULA)};
  const aclDataType dtype = params->accumulator;
  belay_cuda_type(b, "accumulator_t", dtype);
  belay_cuda_name_formula(b, "STEP", formulas[params->reduction], dtype);
  belay_cuda_name_formula(b, "JOIN", formulas[belay_reduction_joiner(params->reduction)], dtype);
  if (dtype == ACL_INT64)
    belay_cuda_integer(b, "identity", belay_reduction_integer_identity(params->reduction));
  else
    belay_cuda_double(b, "identity", belay_reduction_identity(params->reduction));
}

// One pass, which leaves a result for each block of elements.
typedef struct pass {
  const belay_view *x;
  belay_runs kept;     // over x and the results
  belay_runs reduced;  // over x
  int64_t count;       // of the elements of a result
  int64_t blocks;
  bool lies_across;  // memory runs along the last of `kept`
} pass;

static void pass_init(pass *self, const belay_view *x, uint32_t dims) {
  int8_t groups[BELAY_MAX_RANK];
  for (int32_t d = 0; d < x->rank; ++d) groups[d] = dims >> d & 1 ? 0 : -1;
  self->x = x;
  belay_cuda_group_runs(&self->reduced, x->dims, groups, x->rank, &x->strides, 1);
  self->count = belay_cuda_runs_count(&self->reduced);
  self->blocks = belay_ceil_div(self->count, BELAY_REDUCE_BLOCK);

  int64_t result_strides[BELAY_MAX_RANK];
  int32_t nearest = -1;
  for (int64_t d = x->rank - 1, stride = 1; d >= 0; --d) {
    groups[d] = dims >> d & 1 ? -1 : 0;
    result_strides[d] = stride;
    if (groups[d] < 0 || x->dims[d] == 1) continue;
    stride *= x->dims[d];
    if (nearest < 0 || belay_abs(x->strides[d]) < belay_abs(x->strides[nearest]))
      nearest = (int32_t)d;
  }
  self->lies_across = nearest >= 0 && belay_abs(x->strides[nearest]) <
                                          belay_abs(belay_runs_step(&self->reduced, X));
  if (self->lies_across) groups[nearest] = 1;
  belay_cuda_group_runs(&self->kept, x->dims, groups, x->rank,
                        (const int64_t *[]){x->strides, result_strides}, 2);
}

// The elements in a pack that lies along `inner`. `outer` has the other dimensions.
static int choose_vector(const pass *self, const belay_runs *inner, const belay_runs *outer,
                         int most) {
  const int vector = (int)belay_min(belay_cuda_vector_of(self->x->dtype), most);
  for (int32_t d = 0; d < outer->rank; ++d)
    if (outer->strides[X][d] % vector != 0) return 1;
  // A single run of reduced elements may end in part of a pack.
  const bool is_packed = inner == &self->reduced && inner->rank == 1
                             ? belay_cuda_runs_start_packs(inner, X, self->x, vector)
                             : belay_cuda_runs_are_packs(inner, X, self->x, vector);
  return is_packed ? vector : 1;
}

// With `wanted`, what is reduced is the position of each element that matches it.
static void launch_pass(belay_cuda_builder *b, pass *self, const belay_reduce_params *params,
                        const belay_view *wanted, const belay_view *out) {
  // The ways of a block of results then take 32 KiB of shared memory at most.
  const int most = 32 / (int)belay_dtype_size(params->accumulator);
  const bool is_short = self->count <= SHORT_COUNT;
  const bool is_along = !is_short && !self->lies_across;
  const int vector = is_along ? choose_vector(self, &self->reduced, &self->kept, WAYS)
                              : choose_vector(self, &self->kept, &self->reduced, most);
  const int64_t result_step = belay_runs_step(&self->kept, OUT);
  if (!is_along) belay_cuda_pack_runs(&self->kept, vector);
  const int64_t results = belay_cuda_runs_count(&self->kept), items = results * self->blocks;

  belay_cuda_begin(b, wanted ? "locate" : "reduce",
                   is_short   ? "device/cuda/kernels/reduce/short.cuh"
                   : is_along ? "device/cuda/kernels/reduce/along.cuh"
                              : "device/cuda/kernels/reduce/across.cuh");
  belay_cuda_reduction_rule(b, params);
  belay_cuda_operand(b, "x", self->x);
  belay_cuda_operand(b, "wanted", wanted);
  belay_cuda_operand(b, "out", out);
  belay_cuda_runs(b, "kept", &self->kept, (const char *[]){"x", "result"}, 2);
  belay_cuda_runs(b, "reduced", &self->reduced, (const char *[]){"x"}, 1);
  belay_cuda_constant(b, "WAYS", WAYS);
  belay_cuda_constant(b, "BLOCK", BELAY_REDUCE_BLOCK);
  belay_cuda_constant(b, "VECTOR", vector);
  belay_cuda_integer(b, "count", self->count);
  belay_cuda_integer(b, "result_step", result_step);
  belay_cuda_divider(b, "blocks", self->blocks);
  if (is_short) {
    belay_cuda_constant(b, "MOST", self->count <= 4 ? 4 : SHORT_COUNT);
    belay_cuda_launch_items(b, items);
    return;
  }
  const int32_t threads = is_along ? BELAY_CUDA_THREADS : COLUMNS * WAYS;
  const int items_per_block = is_along ? threads / (WAYS / vector) : COLUMNS;
  belay_cuda_constant(b, "THREADS", threads);
  belay_cuda_constant(b, "IS_DENSE", is_along && vector > 1 && self->reduced.rank == 1);
  belay_cuda_divider(b, "results", results);
  belay_cuda_integer(b, "item_count", items);
  belay_cuda_launch(b, (belay_cuda_grid){{belay_ceil_div(items, items_per_block)}, threads, 0});
}

void belay_cuda_lower_reduce(belay_cuda_builder *b, const belay_call *call) {
  const belay_reduce_params *params = call->params;
  if (!belay_cuda_converts_all(b, call)) return;
  pass self;
  pass_init(&self, &call->inputs[0], params->dims);
  launch_pass(b, &self, params, NULL, &call->outputs[0]);
}

// The first occurrence is the minimum of the positions that match.
void belay_cuda_lower_locate(belay_cuda_builder *b, const belay_call *call) {
  static const belay_reduce_params minimum = {BELAY_REDUCE_MIN, ACL_INT64, 0};
  const belay_view *wanted = &call->inputs[1], *out = &call->outputs[0];
  belay_view x = call->inputs[0];
  pass self;
  pass_init(&self, &x, ((const belay_reduce_params *)call->params)->dims);
  for (; self.blocks > 1; wanted = NULL) {
    const belay_view partials =
        belay_cuda_temporary(b, ACL_INT64, (const int64_t[]){out->numel, self.blocks}, 2);
    launch_pass(b, &self, &minimum, wanted, &partials);
    if (!belay_cuda_check(b, BELAY_OK)) return;
    x = partials;
    pass_init(&self, &x, 1U << 1);
  }
  launch_pass(b, &self, &minimum, wanted, out);
}
