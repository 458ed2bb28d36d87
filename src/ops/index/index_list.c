// torch-npu cannot put null in a tensor list, so for each colon of x[:, i] it passes a tensor of
// shape [0] with the type of x. If x is int32 or int64, that is also what an empty index looks
// like.
#include "belay/expect.h"
#include "kernels/index/masked.h"
#include "kernels/moe/rows.h"
#include "ops/index/plans.h"

static bool may_be_colon(const belay_tensor *self, const belay_tensor *index) {
  return index && index->dtype == self->dtype && index->shape.rank == 1 &&
         index->shape.dims[0] == 0;
}

// Whether the doubtful members include an empty index. A result that has elements rules that out.
// Without one to look at: Python drops the colons after the last index, and indices must broadcast.
static bool has_empty_index(const belay_tensor *self, belay_tensors indices,
                            const belay_tensor *out) {
  if (!belay_dtype_in(self->dtype, BELAY_INDICES) || indices.count == 0) return false;
  bool doubtful = false;
  for (int64_t d = 0; d < indices.count; ++d) {
    const belay_tensor *index = indices.items[d];
    doubtful = doubtful || may_be_colon(self, index);
    if (index && index->shape.rank > 0 && belay_tensor_dim(index, -1) > 1) return false;
  }
  if (out) return doubtful && belay_tensor_numel(out) == 0;
  return may_be_colon(self, indices.items[indices.count - 1]);
}

static bool is_mask(const belay_tensor *index) { return index && index->dtype == ACL_BOOL; }

// An index for each dimension, or null for a colon. A mask stands in each of those that it covers.
typedef struct index_list {
  const belay_tensor *items[BELAY_MAX_RANK];
  int64_t count;
} index_list;

static belay_status spell_out(const belay_tensor *self, belay_tensors indices, index_list *list) {
  list->count = 0;
  for (int64_t i = 0; i < indices.count; ++i) {
    const belay_tensor *index = may_be_colon(self, indices.items[i]) ? NULL : indices.items[i];
    const int64_t covered = is_mask(index) ? index->shape.rank : 1;
    BELAY_TRY(belay_expect_range("the number of dimensions that indices cover",
                                 list->count + covered, list->count + 1, self->shape.rank));
    belay_shape shape = {.rank = covered};
    memcpy(shape.dims, self->shape.dims + list->count, (size_t)covered * sizeof *shape.dims);
    if (is_mask(index)) BELAY_TRY(belay_expect_shape(index, &shape));
    for (int64_t d = 0; d < covered; ++d) list->items[list->count++] = index;
  }
  return BELAY_OK;
}

// How many elements a mask must pick for the picks to have `shape`, or for that to broadcast to
// them.
static int64_t count_of_picks(const belay_tensor *self, const index_list *list,
                              const belay_shape *shape) {
  int64_t first = -1, last = -1, count = 0;
  for (int64_t d = 0; d < list->count; ++d) {
    if (!list->items[d]) continue;
    if (count++ == 0) first = d;
    last = d;
  }
  const int64_t after = self->shape.rank - count - (last - first + 1 == count ? first : 0);
  return after < shape->rank ? shape->dims[shape->rank - 1 - after] : 1;
}

// Replaces a mask by the coordinates of its picks, whose number is checked when the work runs.
static belay_status replace_mask(belay_executor *ex, const belay_tensor **items, int64_t count) {
  const belay_tensor *mask = items[0];
  const int64_t rank = mask->shape.rank, numel = belay_tensor_numel(mask);
  BELAY_TRY(belay_expect_range("the number that a mask is to pick", count, 0, numel));
  const belay_tensor *room = belay_temporary(ex, ACL_INT64, BELAY_SHAPE(rank * numel));
  const belay_tensor *found = belay_temporary(ex, ACL_INT64, BELAY_SHAPE(3));
  const belay_nonzero_params params = {.transposed = true};
  belay_record(ex, &belay_kernel_nonzero, .inputs = BELAY_TENSORS(mask),
               .outputs = BELAY_TENSORS(room, found), BELAY_PARAMS(params));
  const belay_row_bounds bounds = {count, count, "the sum of a mask"};
  belay_record(ex, &belay_kernel_check_rows, .inputs = BELAY_TENSORS(belay_select(ex, found, 0, 2)),
               BELAY_PARAMS(bounds));
  for (int64_t d = 0; d < rank; ++d) items[d] = belay_slice(ex, room, 0, d * count, count, 1);
  return belay_executor_status(ex);
}

belay_status belay_indexing_listed(belay_executor *ex, const belay_tensor *self,
                                   belay_tensors indices, const belay_tensor *out,
                                   const belay_tensor *values, belay_indexing *out_indexing) {
  BELAY_TRY(belay_expect_range("the length of indices", indices.count, 1, self->shape.rank));
  if (has_empty_index(self, indices, out)) {
    // Nothing is picked, whichever they are.
    *out_indexing = (belay_indexing){.shape = out ? out->shape : *BELAY_SHAPE(0)};
    return BELAY_OK;
  }
  index_list list;
  BELAY_TRY(spell_out(self, indices, &list));
  for (int64_t d = 0; d < list.count; ++d)
    if (is_mask(list.items[d]))
      BELAY_TRY(replace_mask(ex, list.items + d,
                             count_of_picks(self, &list, &(out ? out : values)->shape)));
  indices.items = list.items;
  indices.count = list.count;
  return belay_indexing_advanced(ex, self, indices, out_indexing);
}
