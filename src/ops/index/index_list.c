// torch-npu cannot put null in a tensor list, so for each colon of x[:, i] it passes a tensor of
// shape [0] with the type of x. If x is int32 or int64, that is also what an empty index looks
// like.
#include "belay/expect.h"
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

belay_status belay_indexing_listed(belay_executor *ex, const belay_tensor *self,
                                   belay_tensors indices, const belay_tensor *out,
                                   belay_indexing *out_indexing) {
  BELAY_TRY(belay_expect_range("the length of indices", indices.count, 1, self->shape.rank));
  if (has_empty_index(self, indices, out)) {
    // Nothing is picked, whichever they are.
    *out_indexing = (belay_indexing){.shape = out ? out->shape : *BELAY_SHAPE(0)};
    return BELAY_OK;
  }
  const belay_tensor *present[BELAY_MAX_RANK];
  for (int64_t d = 0; d < indices.count; ++d)
    present[d] = may_be_colon(self, indices.items[d]) ? NULL : indices.items[d];
  indices.items = present;
  return belay_indexing_advanced(ex, self, indices, out_indexing);
}
