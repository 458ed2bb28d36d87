// Indexing by rows of coordinates, and by where a run starts.
#include <string.h>

#include "belay/expect.h"
#include "kernels/formulas/arithmetic.h"
#include "ops/index/plans.h"

// As x[a, b, ...], but without negative indices.
static belay_status index_leading(belay_executor *ex, const belay_tensor *x, belay_tensors indices,
                                  const belay_tensor *source, belay_indexing *out_indexing) {
  indices.name = belay_tensor_name(source);
  BELAY_TRY(belay_indexing_advanced(ex, x, indices, out_indexing));
  out_indexing->params.wraps = false;
  return BELAY_OK;
}

static belay_status index_coordinates(belay_executor *ex, const belay_tensor *x,
                                      const belay_tensor *indices, belay_indexing *out_indexing) {
  BELAY_TRY(belay_expect_rank(indices, 1, BELAY_MAX_RANK));
  const int64_t count = belay_tensor_dim(indices, -1);
  BELAY_TRY(belay_expect_range("the last dimension of indices", count, 1, x->shape.rank));
  const belay_tensor *columns[BELAY_MAX_RANK];
  for (int64_t d = 0; d < count; ++d) columns[d] = belay_select(ex, indices, -1, d);
  return index_leading(ex, x, (belay_tensors){columns, count, NULL}, indices, out_indexing);
}

belay_status belay_plan_gather_nd(belay_executor *ex, const belay_tensor *self,
                                  const belay_tensor *indices, bool wraps,
                                  const belay_tensor *out) {
  belay_indexing indexing;
  BELAY_TRY(index_coordinates(ex, self, indices, &indexing));
  indexing.params.wraps = wraps;
  return belay_assign_moved(ex, out, self, belay_indexed_read(ex, self, &indexing));
}

belay_status belay_plan_scatter_nd(belay_executor *ex, const belay_tensor *self,
                                   const belay_tensor *indices, const belay_tensor *updates,
                                   const belay_tensor *out) {
  belay_indexing indexing;
  BELAY_TRY(index_coordinates(ex, self, indices, &indexing));
  BELAY_TRY(belay_expect_same_dtype(updates, self));
  BELAY_TRY(belay_expect_output_shape(updates, &indexing.shape));
  return belay_indexed_update(ex, self, &indexing, belay_reshape(ex, updates, &indexing.shape),
                              BELAY_COMBINE_REPLACE, out);
}

// Makes `*axis` count from the start.
static belay_status check_runs(const belay_tensor *updates, int64_t *axis) {
  BELAY_TRY(belay_expect_rank(updates, 2, BELAY_MAX_RANK));
  BELAY_TRY(belay_wrap_dim("axis", updates, axis));
  return belay_expect_range("axis", *axis, 1, updates->shape.rank - 1);
}

// `target` has the shape of `run`, but may be longer along `axis`.
static belay_status check_target(const belay_tensor *target, belay_shape run, int64_t axis) {
  BELAY_TRY(belay_expect_rank(target, run.rank, run.rank));
  BELAY_TRY(belay_expect_range("the size of updates along axis", run.dims[axis], 0,
                               target->shape.dims[axis]));
  run.dims[axis] = target->shape.dims[axis];
  return belay_expect_shape(target, &run);
}

static const belay_tensor *run_from(belay_executor *ex, const belay_tensor *starts,
                                    int64_t length) {
  return belay_map(ex, &belay_formula_add, ACL_INT64, belay_unsqueeze(ex, starts, -1),
                   belay_arange(ex, ACL_INT64, length));
}

belay_status belay_plan_scatter_runs(belay_executor *ex, const belay_tensor *self,
                                     const belay_tensor *indices, const belay_tensor *updates,
                                     int64_t axis) {
  BELAY_TRY(check_runs(updates, &axis));
  BELAY_TRY(belay_expect_same_dtype(updates, self));
  BELAY_TRY(belay_expect_rank(self, updates->shape.rank, updates->shape.rank));
  const int64_t count = updates->shape.dims[0];
  belay_shape run = updates->shape;
  run.dims[0] = self->shape.dims[0];
  BELAY_TRY(belay_expect_range("the first dimension of updates", count, 0, run.dims[0]));
  BELAY_TRY(check_target(self, run, axis));
  const bool names_members = indices->shape.rank == 2;
  BELAY_TRY(
      belay_expect_shape(indices, names_members ? BELAY_SHAPE(count, 2) : BELAY_SHAPE(count)));
  if (belay_tensor_numel(updates) == 0) return BELAY_OK;

  const belay_tensor *members =
      names_members ? belay_select(ex, indices, 1, 0) : belay_arange(ex, ACL_INT64, count);
  const belay_tensor *places =
      run_from(ex, names_members ? belay_select(ex, indices, 1, 1) : indices, run.dims[axis]);
  const belay_tensor *table = belay_move_dim(ex, self, axis, 1);
  belay_indexing indexing;
  BELAY_TRY(index_leading(ex, table, BELAY_TENSORS(belay_unsqueeze(ex, members, 1), places),
                          indices, &indexing));
  return belay_indexed_update(ex, table, &indexing, belay_move_dim(ex, updates, axis, 1),
                              BELAY_COMBINE_REPLACE, table);
}

belay_status belay_plan_scatter_list(belay_executor *ex, belay_tensors members,
                                     const belay_tensor *starts, const belay_tensor *updates,
                                     const belay_tensor *mask, const char *reduce, int64_t axis) {
  if (reduce && strcmp(reduce, "update") != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT, "reduce is \"%s\", but must be update", reduce);
  BELAY_TRY(check_runs(updates, &axis));
  BELAY_TRY(belay_expect_range("the first dimension of updates", updates->shape.dims[0],
                               members.count, members.count));
  BELAY_TRY(belay_expect_shape(starts, BELAY_SHAPE(members.count)));
  BELAY_TRY(belay_expect_shape(mask, BELAY_SHAPE(members.count)));
  belay_shape run = {.rank = updates->shape.rank - 1};
  memcpy(run.dims, updates->shape.dims + 1, (size_t)run.rank * sizeof *run.dims);
  for (int64_t i = 0; i < members.count; ++i) {
    BELAY_TRY(belay_expect_same_dtype(members.items[i], updates));
    BELAY_TRY(check_target(members.items[i], run, axis - 1));
  }
  if (belay_tensor_numel(updates) == 0) return BELAY_OK;

  // A member that is masked out gets its own first run again.
  if (mask)
    starts = belay_map(ex, &belay_formula_where, ACL_INT64, mask, starts, belay_integer(ex, 0));
  const belay_tensor *places = run_from(ex, starts, run.dims[axis - 1]);
  belay_indexing *indexings = belay_executor_allocate(ex, members.count, sizeof *indexings);
  BELAY_TRY(belay_executor_status(ex));
  for (int64_t i = 0; i < members.count; ++i) {
    BELAY_TRY(belay_indexing_slices(ex, members.items[i], axis - 1, belay_select(ex, places, 0, i),
                                    &indexings[i]));
    BELAY_TRY(belay_indexed_check(ex, &indexings[i]));
  }
  for (int64_t i = 0; i < members.count; ++i) {
    const belay_tensor *member = members.items[i], *source = belay_select(ex, updates, 0, i);
    if (mask)
      source = belay_map(ex, &belay_formula_where, member->dtype, belay_select(ex, mask, 0, i),
                         source, belay_indexed_read(ex, member, &indexings[i]));
    BELAY_TRY(
        belay_indexed_update(ex, member, &indexings[i], source, BELAY_COMBINE_REPLACE, member));
  }
  return BELAY_OK;
}
