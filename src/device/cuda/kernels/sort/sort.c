// A merge sort. Blocks sort runs in shared memory, and each further pass merges pairs of runs. A
// run keeps only the elements that can be among the wanted ones, which makes top-k cheap.
#include "device/cuda/kernels/sort/sort.h"

#include "device/cuda/kernels/check_range.h"
#include "device/cuda/kernels/describe.h"
#include "kernels/sort/order.h"
#include "kernels/sort/sort.h"

enum { TILE = 1024 };  // elements that a block sorts

void belay_cuda_declare_key_format(belay_cuda_builder *b, aclDataType dtype) {
  const belay_key_format format = belay_key_format_of(dtype, belay_dtype_size(dtype));
  belay_cuda_integer(b, "sign", (int64_t)format.sign);
  belay_cuda_integer(b, "infinity", (int64_t)format.infinity);
  belay_cuda_integer(b, "is_truth", format.is_truth);
}

void belay_cuda_declare_sorted(belay_cuda_builder *b, const char *name,
                               const belay_cuda_sorted *sorted) {
  belay_cuda_pointer(b, name, "void", sorted->items);
  belay_cuda_integer(b, belay_cuda_name(b, name, "pitch"), sorted->pitch);
}

// Declares runs that each come from `span` elements of a line, and gives the room that they need.
static int64_t declare_runs(belay_cuda_builder *b, int64_t length, int64_t span, int64_t count) {
  const int64_t runs = belay_ceil_div(length, span), kept = belay_min(span, count);
  belay_cuda_divider(b, "span", span);
  belay_cuda_divider(b, "runs", runs);
  belay_cuda_divider(b, "kept", kept);
  return runs * kept;
}

belay_cuda_sorted belay_cuda_sort_lines(belay_cuda_builder *b, const belay_view *x, int64_t count,
                                        bool is_descending) {
  const int64_t length = belay_cuda_line_length(x), lines = x->numel / length;
  int64_t span = 2;
  while (span < belay_min(length, TILE)) span *= 2;
  const int64_t runs = belay_ceil_div(length, span);
  // Merging never lengthens a line, and only its last run can be short.
  const int64_t pitch = belay_min(runs * belay_min(span, count), length);
  const int64_t size_bytes = lines * pitch * (int64_t)sizeof(belay_keyed);
  belay_cuda_sorted sorted = {belay_cuda_scratch(b, size_bytes), pitch};
  belay_cuda_sorted spare = {runs > 1 ? belay_cuda_scratch(b, size_bytes) : NULL, pitch};

  const belay_view bits = belay_cuda_as_bits(x);
  belay_cuda_begin(b, "sort_tiles", "device/cuda/kernels/sort/tiles.cuh");
  belay_cuda_lines(b, &(belay_cuda_line){"x", &bits}, 1, 1);
  belay_cuda_declare_key_format(b, x->dtype);
  declare_runs(b, length, span, count);
  belay_cuda_declare_sorted(b, "to", &sorted);
  belay_cuda_constant(b, "TILE", TILE);
  belay_cuda_integer(b, "flip", is_descending ? -1 : 0);
  belay_cuda_integer(b, "cell_count", lines * runs * span);
  belay_cuda_launch(b, (belay_cuda_grid){{belay_ceil_div(lines * runs * span, TILE)}, TILE / 2, 0});

  for (; span < length; span *= 2) {
    belay_cuda_begin(b, "sort_merge", "device/cuda/kernels/sort/merge.cuh");
    const int64_t room = declare_runs(b, length, span, count);
    belay_cuda_declare_sorted(b, "from", &sorted);
    belay_cuda_declare_sorted(b, "to", &spare);
    belay_cuda_integer(b, "length", length);
    belay_cuda_integer(b, "merged_kept", belay_min(2 * span, count));
    belay_cuda_launch_items(b, lines * room);
    const belay_cuda_sorted merged = spare;
    spare = sorted;
    sorted = merged;
  }
  return sorted;
}

void belay_cuda_lower_sort(belay_cuda_builder *b, const belay_call *call) {
  const belay_sort_params *params = call->params;
  const belay_view *x = &call->inputs[0], *indices = &call->outputs[1];
  const belay_view bits = belay_cuda_as_bits(x), values = belay_cuda_as_bits(&call->outputs[0]);
  const int64_t picked = belay_cuda_line_length(belay_view_present(&values) ? &values : indices);
  const belay_cuda_sorted sorted =
      belay_cuda_sort_lines(b, x, params->count, params->is_descending);

  const belay_cuda_line operands[] = {{"x", &bits}, {"values", &values}, {"indices", indices}};
  belay_cuda_begin(b, "sort_pick", "device/cuda/kernels/sort/pick.cuh");
  const int64_t lines = belay_cuda_lines(b, operands, BELAY_COUNT_OF(operands), 1);
  belay_cuda_declare_key_format(b, x->dtype);
  belay_cuda_declare_sorted(b, "sorted", &sorted);
  belay_cuda_integer(b, "is_median", params->pick != BELAY_PICK_LAST);
  belay_cuda_integer(b, "skips_nan", params->pick == BELAY_PICK_NAN_MEDIAN);
  belay_cuda_integer(b, "first", params->count - picked);
  belay_cuda_divider(b, "picked", picked);
  belay_cuda_launch_items(b, lines * picked);
}

static belay_status explain_sorter(const int64_t values[BELAY_CUDA_FAULT_VALUES]) {
  return belay_fail_sorter(values[BELAY_CUDA_CULPRIT], values[BELAY_CUDA_HIGHEST]);
}

void belay_cuda_lower_search(belay_cuda_builder *b, const belay_call *call) {
  const belay_view lines = belay_cuda_as_bits(&call->inputs[0]);
  const belay_view values = belay_cuda_as_bits(&call->inputs[1]);
  const int64_t length = belay_cuda_line_length(&lines);
  belay_cuda_check_range(b, &call->inputs[2],
                         &(belay_cuda_range){.highest = length - 1, .explain = explain_sorter});
  belay_cuda_begin(b, "search", "device/cuda/kernels/sort/search_lines.cuh");
  belay_cuda_operand(b, "lines", &lines);
  belay_cuda_operand(b, "values", &values);
  belay_cuda_operand(b, "sorter", &call->inputs[2]);
  belay_cuda_operand(b, "out", &call->outputs[0]);
  belay_cuda_declare_key_format(b, call->inputs[0].dtype);
  belay_cuda_integer(b, "length", length);
  belay_cuda_integer(b, "is_right", *(const bool *)call->params);
  belay_cuda_divider(b, "per_line",
                     lines.rank == 1 ? values.numel : belay_cuda_line_length(&values));
  belay_cuda_launch_items(b, values.numel);
}
