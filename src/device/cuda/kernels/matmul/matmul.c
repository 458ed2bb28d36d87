// The lowerings of matrix products, which choose among the methods.
#include "device/cuda/kernels/matmul/matmul.h"

#include <string.h>

#include "device/cuda/kernels/matmul/product.h"

// The most weights that are widened at a time.
#define PANEL_ELEMENTS (BELAY_CUDA_PANEL_BYTES / (int64_t)sizeof(float))

// The methods take strides, so a tiled right factor is first copied to scratch, with each line's
// runs end to end. `out_stack` gets that as matrices, which are as large as the runs make them.
static void join_runs(belay_cuda_builder *b, const belay_view *runs, belay_cut cut,
                      belay_cuda_stack *out_stack) {
  const int32_t rank = runs->rank - 1;
  const int64_t lines = runs->dims[rank - 1];
  const int64_t length = runs->dims[rank - 2] * runs->dims[rank];
  const int64_t pitch = belay_round_up(length, 128 / belay_dtype_bits(runs->dtype));
  const int64_t per_byte = belay_dtype_bits(runs->dtype) == 4 ? 2 : 1;
  belay_cuda_stack from, to;
  int64_t count = belay_max(lines * pitch, 1);
  for (int32_t d = rank - 3; d >= 0; --d) {
    const bool is_shared = runs->strides[d] == 0;
    out_stack->dims[d] = runs->dims[d];
    out_stack->strides[d] = is_shared ? 0 : count;
    from.dims[d] = is_shared ? 1 : runs->dims[d];
    to.strides[d] = count;
    count *= from.dims[d];
  }
  memcpy(from.dims + rank - 2, runs->dims + rank - 2, 3 * sizeof(int64_t));
  to.strides[rank - 2] = runs->dims[rank];
  to.strides[rank - 1] = pitch;
  for (int32_t d = 0; d < rank; ++d) {
    from.strides[d] = runs->strides[d] / per_byte;
    to.strides[d] /= per_byte;
  }
  from.strides[rank] = to.strides[rank] = 1;
  from.dims[rank] /= per_byte;
  from.view = (belay_view){runs->data,   from.dims,
                           from.strides, belay_dims_product(from.dims, rank + 1),
                           rank + 1,     per_byte == 2 ? ACL_UINT8 : runs->dtype};
  to.view = from.view;
  to.view.data = belay_cuda_scratch(b, belay_dtype_bytes(runs->dtype, count));
  to.view.strides = to.strides;
  if (to.view.numel > 0) belay_cuda_assign(b, &to.view, &from.view);

  const int32_t along = cut == BELAY_CUT_ROWS ? rank - 2 : rank - 1;
  const int32_t across = cut == BELAY_CUT_ROWS ? rank - 1 : rank - 2;
  out_stack->dims[along] = length;
  out_stack->strides[along] = 1;
  out_stack->dims[across] = lines;
  out_stack->strides[across] = pitch;
  out_stack->view = (belay_view){to.view.data, out_stack->dims, out_stack->strides, runs->numel,
                                 rank,         runs->dtype};
}

typedef struct operands {
  belay_view inputs[5];
  belay_cuda_stack joined;
} operands;

// Gives the call with its first `count` inputs on the device, the others absent, and none tiled.
static belay_call on_device(belay_cuda_builder *b, const belay_call *call, int32_t count,
                            belay_cut cut, operands *out_operands) {
  belay_view *inputs = out_operands->inputs;
  for (int32_t i = 0; i < 5; ++i) {
    inputs[i] = i < count ? belay_cuda_on_device(b, &call->inputs[i])
                          : (belay_view){.dtype = ACL_DT_UNDEFINED};
  }
  if (cut != BELAY_UNCUT) {
    join_runs(b, &inputs[1], cut, &out_operands->joined);
    inputs[1] = out_operands->joined.view;
  }
  belay_call moved = *call;
  moved.inputs = inputs;
  return moved;
}

static belay_cuda_product describe(const belay_call *call, const belay_quantized *weights) {
  belay_cuda_product p = {.gemm.b = belay_view_matrix(&call->inputs[1])};
  if (weights)
    p.gemm.b = (belay_matrix){
        .data = weights->data, ACL_INT8, weights->row_stride, weights->column_stride};
  belay_gemm_batch batch;
  belay_matmul_describe(call, !weights, &p.gemm, &batch);
  belay_gemm_merge_batch(&p.gemm, &batch, &p.batch);
  return p;
}

// `range` is null, or has the part of the rows or the depth that one group takes.
static void multiply_tiles(belay_cuda_builder *b, belay_cuda_product *p, const void *range,
                           bool splits_depth) {
  enum { TILE = 64 };
  const int64_t row_blocks = belay_ceil_div(p->gemm.m, TILE);
  const int64_t column_blocks = belay_ceil_div(p->gemm.n, TILE);
  belay_cuda_product_begin(b, "tiled", "device/cuda/kernels/matmul/tiled.cuh", p, NULL);
  belay_cuda_constant(b, "TILE", TILE);
  belay_cuda_type(b, "x_t", p->gemm.a.dtype);
  belay_cuda_type(b, "w_t", p->gemm.b.dtype);
  belay_cuda_divider(b, "row_blocks", row_blocks);
  belay_cuda_divider(b, "column_blocks", column_blocks);
  belay_cuda_pointer(b, "range", "int64_t", range);
  belay_cuda_integer(b, "splits_depth", splits_depth);
  const int64_t blocks = belay_cuda_product_count(p) * row_blocks * column_blocks;
  belay_cuda_launch(b, (belay_cuda_grid){{blocks}, 256, 0});
}

void belay_cuda_multiply_whole(belay_cuda_builder *b, belay_cuda_product *p) {
  const aclDataType dtype = p->gemm.c.dtype;
  if (p->gemm.k > 0 && dtype != ACL_INT64 && belay_cuda_multiply_by_library(b, *p)) return;
  if (dtype == ACL_COMPLEX128)
    belay_cuda_decline(b);
  else
    multiply_tiles(b, p, NULL, false);
}

// Fills B with the columns of `weights` from `first` on.
static void dequantize(belay_cuda_builder *b, const belay_quantized *weights, int64_t first,
                       const belay_gemm *gemm) {
  const bool by_columns = weights->row_stride == 1;
  belay_cuda_begin(b, "dequantize", "device/cuda/kernels/matmul/dequantize.cuh");
  belay_cuda_product_scales(b, weights);
  belay_cuda_pointer(b, "bytes", "uint8_t", weights->data);
  belay_cuda_integers(b, "strides", (int64_t[]){weights->row_stride, weights->column_stride}, 2);
  belay_cuda_integer(b, "first_column", first);
  belay_cuda_pointer(b, "panel", "float", gemm->b.data);
  belay_cuda_integer(b, "by_columns", by_columns);
  belay_cuda_divider(b, "line_length", by_columns ? gemm->k : gemm->n);
  belay_cuda_integer(b, "pitch", by_columns ? gemm->b.column_stride : gemm->b.row_stride);
  belay_cuda_integer(b, "count", gemm->k * gemm->n);
  belay_cuda_launch(b, belay_cuda_grid_for(gemm->k * gemm->n, 256));
}

// The one B of the batch becomes float32, as on the CPU, a panel of columns at a time. `weights`,
// unless null, is B.
static void multiply_panels(belay_cuda_builder *b, belay_cuda_product *whole,
                            const belay_quantized *weights) {
  const belay_gemm *gemm = &whole->gemm;
  belay_cuda_product panel = *whole;
  const int64_t width = belay_round_up(belay_ceil_div(PANEL_ELEMENTS, gemm->k), 128);
  panel.gemm.n = belay_min(gemm->n, width);
  belay_cuda_product_relocate(b, &panel, BELAY_GEMM_B, ACL_FLOAT, gemm->b.row_stride == 1);
  if (gemm->a.dtype != ACL_FLOAT) {
    belay_cuda_product_relocate(b, &panel, BELAY_GEMM_A, ACL_FLOAT, false);
    belay_cuda_product_copy(b, &panel, BELAY_GEMM_A, whole, BELAY_GEMM_A);
  }
  const int64_t mark = belay_cuda_scratch_mark(b);
  for (int64_t first = 0; first < gemm->n; first += width) {
    panel.gemm.n = belay_min(gemm->n - first, width);
    panel.gemm.c.data = belay_matrix_at(&gemm->c, 0, first);
    if (gemm->addend.data) panel.gemm.addend.data = belay_matrix_at(&gemm->addend, 0, first);
    if (weights) {
      dequantize(b, weights, first, &panel.gemm);
    } else {
      belay_cuda_product source = panel;
      source.gemm.b = gemm->b;
      source.gemm.b.data = belay_matrix_at(&gemm->b, 0, first);
      belay_cuda_product_copy(b, &panel, BELAY_GEMM_B, &source, BELAY_GEMM_B);
    }
    belay_cuda_multiply_whole(b, &panel);
    belay_cuda_scratch_rewind(b, mark);
  }
}

void belay_cuda_lower_matmul(belay_cuda_builder *b, const belay_call *call) {
  operands held;
  const belay_call moved =
      on_device(b, call, 3, ((const belay_matmul_params *)call->params)->cut, &held);
  belay_cuda_product p = describe(&moved, NULL);
  if (belay_view_present(&call->inputs[3])) p.alpha = &call->inputs[3];
  if (belay_view_present(&call->inputs[4])) p.beta = &call->inputs[4];
  if (belay_cuda_multiply_thin(b, p, NULL) || belay_cuda_multiply_in_terms(b, p, NULL)) return;
  const bool widens = p.gemm.b.dtype != ACL_FLOAT && p.gemm.b.dtype != p.gemm.a.dtype;
  if (widens && p.batch.rank == 0 && p.gemm.k * p.gemm.n > PANEL_ELEMENTS)
    multiply_panels(b, &p, NULL);
  else
    belay_cuda_multiply_whole(b, &p);
}

void belay_cuda_lower_wide_matmul(belay_cuda_builder *b, const belay_call *call) {
  operands held;
  const belay_call moved = on_device(b, call, 2, BELAY_UNCUT, &held);
  belay_cuda_product p = describe(&moved, NULL);
  belay_cuda_multiply_whole(b, &p);
}

void belay_cuda_lower_quantized_matmul(belay_cuda_builder *b, const belay_call *call) {
  operands held;
  belay_quantized_params params = *(const belay_quantized_params *)call->params;
  belay_call moved = on_device(b, call, 5, params.cut, &held);
  params.cut = BELAY_UNCUT;
  moved.params = &params;
  const belay_quantized weights = belay_quantized_describe(&moved);
  belay_cuda_product p = describe(&moved, &weights);
  if (p.gemm.k == 0)
    multiply_tiles(b, &p, NULL, false);
  else if (!belay_cuda_multiply_thin(b, p, &weights) &&
           !belay_cuda_multiply_in_terms(b, p, &weights))
    multiply_panels(b, &p, &weights);
}

static void add_part(belay_cuda_builder *b, const belay_call *call, const belay_view *part,
                     void *sums, bool is_first, bool is_last) {
  static const char *const names[][2] = {{"bias", "bias_strides"},
                                         {"columns", "columns_strides"},
                                         {"rows", "rows_strides"},
                                         {"out", "out_strides"}};
  belay_cuda_begin(b, "add_part", "device/cuda/kernels/matmul/add_part.cuh");
  belay_cuda_constant(b, "RANK", part->rank);
  for (int i = 0; i < 4; ++i) {
    const belay_view *view = i < 3 ? &call->inputs[2 + i] : &call->outputs[0];
    int64_t strides[BELAY_MAX_RANK] = {0};
    for (int32_t d = 0; belay_view_present(view) && d < view->rank; ++d)
      strides[d] = view->dims[d] == 1 ? 0 : view->strides[d];
    belay_cuda_operand(b, names[i][0], view);
    belay_cuda_integers(b, names[i][1], strides, part->rank);
  }
  belay_cuda_shape(b, "shape", part->dims, part->rank);
  belay_cuda_operand(b, "part", part);
  belay_cuda_pointer(b, "sums", "uint32_t", sums);
  belay_cuda_integer(b, "is_first", is_first);
  belay_cuda_integer(b, "is_last", is_last);
  belay_cuda_integer(b, "count", part->numel);
  belay_cuda_launch(b, belay_cuda_grid_for(part->numel, 256));
}

// On tensor cores, in float16. A product of two int8 is at most 2^14, so each part of the depth
// adds up exactly in float32.
void belay_cuda_lower_integer_matmul(belay_cuda_builder *b, const belay_call *call) {
  enum { EXACT_DEPTH = 1 << 10 };
  operands held;
  const belay_call moved =
      on_device(b, call, 5, ((const belay_matmul_params *)call->params)->cut, &held);
  const belay_view *out = &call->outputs[0];
  const belay_view part = belay_cuda_temporary(b, ACL_FLOAT, out->dims, out->rank);
  const belay_view factors[] = {held.inputs[0], held.inputs[1], {.dtype = ACL_DT_UNDEFINED}};
  belay_cuda_product given = describe(&(belay_call){.inputs = factors, .outputs = &part}, NULL);
  belay_cuda_product halves = given;
  const int64_t depth = given.gemm.k;
  for (int which = BELAY_GEMM_A; which <= BELAY_GEMM_B; ++which) {
    belay_cuda_product_relocate(b, &halves, which, ACL_FLOAT16,
                                which == BELAY_GEMM_B && given.gemm.b.row_stride == 1);
    if (depth > 0) belay_cuda_product_copy(b, &halves, which, &given, which);
  }
  void *sums = depth > EXACT_DEPTH ? belay_cuda_scratch(b, 4 * out->numel) : NULL;
  const int64_t mark = belay_cuda_scratch_mark(b);
  for (int64_t start = 0; start == 0 || start < depth; start += EXACT_DEPTH) {
    belay_cuda_product piece = halves;
    piece.gemm.k = belay_min(EXACT_DEPTH, depth - start);
    piece.gemm.a.data = belay_matrix_at(&halves.gemm.a, 0, start);
    piece.gemm.b.data = belay_matrix_at(&halves.gemm.b, start, 0);
    belay_cuda_multiply_whole(b, &piece);
    add_part(b, &moved, &part, sums, start == 0, start + EXACT_DEPTH >= depth);
    belay_cuda_scratch_rewind(b, mark);
  }
}

static void lower_group(belay_cuda_builder *b, const belay_call *call, int64_t group) {
  const belay_group_params *params = call->params;
  const belay_view *list = &call->inputs[BELAY_GROUP_LIST];
  belay_group_call one;
  belay_group_call_init(&one, call, group);
  operands held;
  const belay_call moved = on_device(b, &one.call, 3, params->weights.cut, &held);
  belay_cuda_product p = describe(&moved, NULL);
  void *range = belay_cuda_scratch(b, 2 * sizeof(int64_t));
  belay_cuda_begin(b, "find_group", "device/cuda/kernels/matmul/find_group.cuh");
  belay_cuda_may_fault(b, belay_group_list_refused);
  belay_cuda_operand(b, "list", list);
  belay_cuda_integer(b, "count", list->numel);
  belay_cuda_integer(b, "stride", list->strides[0]);
  belay_cuda_integer(b, "lists_sizes", params->lists_sizes);
  belay_cuda_integer(b, "group", group);
  belay_cuda_integer(b, "total", params->splits_depth ? p.gemm.k : p.gemm.m);
  belay_cuda_pointer(b, "range", "int64_t", range);
  belay_cuda_launch(b, belay_cuda_grid_for(1, 1));
  multiply_tiles(b, &p, range, params->splits_depth);
}

// The sizes of the groups are on the device, and cuBLASLt would need them on the host.
void belay_cuda_lower_grouped_matmul(belay_cuda_builder *b, const belay_call *call) {
  const belay_group_params *params = call->params;
  const belay_view *out = &call->outputs[0];
  if (!belay_dtype_in(call->inputs[BELAY_GROUP_SHARED].dtype, BELAY_GEMM_TYPES) ||
      belay_view_present(&call->inputs[BELAY_GROUP_ORDER])) {
    belay_cuda_decline(b);
    return;
  }
  if (params->clears_rest)
    belay_cuda_clear(b, out->data, belay_dtype_bytes(out->dtype, out->numel));
  const int64_t mark = belay_cuda_scratch_mark(b);
  for (int64_t group = 0; out->numel && group < params->count; ++group) {
    lower_group(b, call, group);
    belay_cuda_scratch_rewind(b, mark);
  }
}
