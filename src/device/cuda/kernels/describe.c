#include "device/cuda/kernels/describe.h"

#include <stdio.h>

#include "device/cuda/kernels/map.h"

static bool is_there(const belay_view *view) { return view && belay_view_present(view); }

static bool are_convertible(const belay_view *views, int32_t count) {
  for (int32_t k = 0; k < count; ++k)
    if (is_there(&views[k]) &&
        !belay_dtype_in(views[k].dtype, BELAY_CONVERTIBLE & ~BELAY_COMPLEXES))
      return false;
  return true;
}

bool belay_cuda_converts_all(belay_cuda_builder *b, const belay_call *call) {
  if (are_convertible(call->inputs, call->input_count) &&
      are_convertible(call->outputs, call->output_count))
    return true;
  belay_cuda_decline(b);
  return false;
}

belay_view belay_cuda_as_bits(const belay_view *view) {
  static const aclDataType by_size[] = {ACL_UINT8, ACL_UINT16, ACL_UINT32, ACL_UINT64,
                                        ACL_COMPLEX128};
  belay_view bits = *view;
  if (is_there(view)) bits.dtype = by_size[__builtin_ctzll(belay_dtype_size(view->dtype))];
  return bits;
}

void belay_cuda_name_formula(belay_cuda_builder *b, const char *name, const belay_formula *formula,
                             aclDataType dtype) {
  const belay_lane lane = belay_lane_of(dtype);
  belay_cuda_formula(b, formula, lane);
  belay_cuda_write(b, "#define %s %s::formula_%s\n", name, belay_cuda_lane_name(lane),
                   formula->name);
}

const char *belay_cuda_name(belay_cuda_builder *b, const char *stem, const char *suffix) {
  const size_t size = strlen(stem) + strlen(suffix) + sizeof "_";
  char *name = belay_cuda_keep(b, size, 1);
  if (!name) return stem;
  snprintf(name, size, "%s_%s", stem, suffix);
  return name;
}

void belay_cuda_launch_items(belay_cuda_builder *b, int64_t count) {
  belay_cuda_constant(b, "THREADS", BELAY_CUDA_THREADS);
  belay_cuda_integer(b, "item_count", count);
  belay_cuda_launch(b, belay_cuda_grid_for(count, BELAY_CUDA_THREADS));
}

void belay_cuda_group_runs(belay_runs *runs, const int64_t *dims, const int8_t *groups,
                           int32_t rank, const int64_t *const *strides, int32_t operand_count) {
  enum { GROUP_COUNT = 3 };
  belay_runs ordered = {0};
  const int64_t *ordered_strides[BELAY_WALK_MAX_OPERANDS];
  for (int32_t k = 0; k < operand_count; ++k) ordered_strides[k] = ordered.strides[k];
  for (int group = 0; group < GROUP_COUNT; ++group) {
    for (int32_t d = 0; d < rank; ++d) {
      if (groups[d] != group) continue;
      for (int32_t k = 0; k < operand_count; ++k) ordered.strides[k][ordered.rank] = strides[k][d];
      ordered.dims[ordered.rank++] = dims[d];
    }
  }
  belay_runs_init(runs, ordered.dims, ordered.rank, ordered_strides, operand_count);
}

bool belay_cuda_runs_start_packs(const belay_runs *runs, int32_t operand, const belay_view *view,
                                 int vector) {
  const belay_view looped = {.data = view->data,
                             .dims = runs->dims,
                             .strides = runs->strides[operand],
                             .numel = belay_cuda_runs_count(runs),
                             .rank = runs->rank,
                             .dtype = view->dtype};
  return belay_runs_step(runs, operand) == 1 && belay_cuda_rows_are_aligned(&looped, vector);
}

void belay_cuda_pack_runs(belay_runs *runs, int vector) {
  runs->dims[runs->rank - 1] /= vector;
  for (int32_t k = 0; k < runs->operand_count; ++k) runs->strides[k][runs->rank - 1] *= vector;
}

void belay_cuda_runs(belay_cuda_builder *b, const char *name, const belay_runs *runs,
                     const char *const *operands, int32_t count) {
  belay_cuda_shape(b, name, runs->dims, runs->rank);
  for (int32_t k = 0; k < count; ++k)
    belay_cuda_integers(b, belay_cuda_name(b, operands[k], name), runs->strides[k], runs->rank);
}

int64_t belay_cuda_lines(belay_cuda_builder *b, const belay_cuda_line *operands, int32_t count,
                         int vector) {
  static const int64_t no_strides[BELAY_MAX_RANK];
  const belay_view *first = operands[0].view;
  const int32_t last = first->rank - 1;
  const int64_t *strides[BELAY_WALK_MAX_OPERANDS];
  const char *names[BELAY_WALK_MAX_OPERANDS];
  for (int32_t k = 0; k < count; ++k) {
    const belay_view *view = operands[k].view;
    names[k] = operands[k].name;
    strides[k] = is_there(view) ? view->strides : no_strides;
    belay_cuda_operand(b, names[k], view);
    belay_cuda_integer(b, belay_cuda_name(b, names[k], "step"), strides[k][last]);
    const bool is_dense = strides[k][last] == 1 && view->dims[last] == first->dims[last];
    belay_cuda_constant(b, belay_cuda_name(b, names[k], "is_dense"), is_dense);
    belay_cuda_constant(
        b, belay_cuda_name(b, names[k], "is_packed"),
        is_dense && view->dims[last] % vector == 0 && belay_cuda_rows_are_aligned(view, vector));
  }
  belay_runs lines;
  belay_runs_init(&lines, first->dims, last, strides, count);
  belay_cuda_runs(b, "lines", &lines, names, count);
  belay_cuda_constant(b, "VECTOR", vector);
  belay_cuda_constant(b, "HAS_WHOLE_PACKS", first->dims[last] % vector == 0);
  belay_cuda_integer(b, "length", first->dims[last]);
  return belay_cuda_runs_count(&lines);
}

belay_view belay_cuda_lines_like(belay_cuda_builder *b, const belay_view *view, aclDataType dtype,
                                 int64_t length) {
  int64_t dims[BELAY_MAX_RANK];
  memcpy(dims, view->dims, (size_t)view->rank * sizeof *dims);
  dims[view->rank - 1] = length;
  return belay_cuda_temporary(b, dtype, dims, view->rank);
}
