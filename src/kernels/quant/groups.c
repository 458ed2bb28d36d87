#include <inttypes.h>

#include "kernels/matmul/group_list.h"
#include "kernels/quant/kernels.h"
#include "kernels/walk.h"

// Where group `g` of a checked list ends.
static int64_t end_of(const belay_call *call, int64_t g, int64_t start) {
  const belay_row_groups_params *params = call->params;
  return belay_view_index(call->inputs, g) + (params->lists_sizes ? start : 0);
}

static belay_status check_list(const belay_call *call) {
  const belay_row_groups_params *params = call->params;
  const belay_view *view = call->inputs;
  const int64_t rows = call->outputs->numel;
  const belay_group_list list = {.entries = view->data,
                                 .count = view->numel,
                                 .stride = 1,
                                 .is_int64 = view->dtype == ACL_INT64,
                                 .lists_sizes = params->lists_sizes};
  int64_t start = 0;
  int64_t size = 0;
  int64_t fault[4];
  if (!belay_group_find(&list, list.count - 1, rows, &start, &size, fault))
    return belay_fail(BELAY_KERNEL_FAULT,
                      "entry %" PRId64 " of the list of groups is %" PRId64
                      ", but must be from %" PRId64 " to %" PRId64,
                      fault[0], fault[1], fault[2], fault[3]);
  if (params->covers && start + size != rows)
    return belay_fail(BELAY_KERNEL_FAULT,
                      "the last group ends at row %" PRId64 ", but there are %" PRId64 " rows",
                      start + size, rows);
  return BELAY_OK;
}

static belay_status run_row_groups(const belay_call *call) {
  BELAY_TRY(check_list(call));
  int64_t *groups = call->outputs->data;
  int64_t row = 0;
  for (int64_t g = 0; g < call->inputs->numel; ++g)
    for (const int64_t end = end_of(call, g, row); row < end; ++row) groups[row] = g;
  for (; row < call->outputs->numel; ++row) groups[row] = -1;
  return BELAY_OK;
}

const belay_kernel belay_kernel_row_groups = {
    .name = "row_groups", .run = run_row_groups, .flags = BELAY_KERNEL_READS_ALL};

static belay_status run_band_rows(const belay_call *call) {
  BELAY_TRY(check_list(call));
  const int64_t band = ((const belay_row_groups_params *)call->params)->band;
  const int64_t rows = call->outputs[0].numel;
  const int64_t place_count = call->outputs[1].numel;
  int64_t *places = call->outputs[0].data;
  int64_t *sources = call->outputs[1].data;
  for (int64_t place = 0; place < place_count; ++place) sources[place] = rows;
  int64_t row = 0;
  for (int64_t g = 0; g < call->inputs->numel; ++g) {
    int64_t place = (row / band + g) * band;
    for (const int64_t end = end_of(call, g, row); row < end; ++row, ++place) {
      places[row] = place;
      sources[place] = row;
    }
  }
  for (; row < rows; ++row) places[row] = place_count - 1;
  return BELAY_OK;
}

const belay_kernel belay_kernel_band_rows = {
    .name = "band_rows", .run = run_band_rows, .flags = BELAY_KERNEL_READS_ALL};
