#include "belay/expect.h"
#include "ops/index/plans.h"

const belay_tensor *belay_gather(belay_executor *ex, const belay_tensor *x, int64_t dim,
                                 const belay_tensor *index) {
  belay_indexing indexing;
  const belay_status status = belay_indexing_elements(ex, x, dim, index, &indexing);
  return status ? belay_executor_fail(ex, status) : belay_indexed_read(ex, x, &indexing);
}

const belay_tensor *belay_index_select(belay_executor *ex, const belay_tensor *x, int64_t dim,
                                       const belay_tensor *index) {
  belay_indexing indexing;
  const belay_status status = belay_indexing_slices(ex, x, dim, index, &indexing);
  return status ? belay_executor_fail(ex, status) : belay_indexed_read(ex, x, &indexing);
}

belay_status belay_plan_index(belay_executor *ex, const belay_tensor *self, belay_tensors indices,
                              const belay_tensor *out) {
  belay_indexing indexing;
  BELAY_TRY(belay_indexing_listed(ex, self, indices, out, NULL, &indexing));
  return belay_assign_moved(ex, out, self, belay_indexed_read(ex, self, &indexing));
}

belay_status belay_plan_take(belay_executor *ex, const belay_tensor *self,
                             const belay_tensor *index, const belay_tensor *out) {
  const belay_tensor *flat = belay_flatten(ex, self);
  belay_indexing indexing;
  BELAY_TRY(belay_indexing_slices(ex, flat, 0, index, &indexing));
  indexing.params.wraps = true;
  return belay_assign_moved(ex, out, self, belay_indexed_read(ex, flat, &indexing));
}
