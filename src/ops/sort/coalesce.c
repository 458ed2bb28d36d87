// Merging the entries of a sparse tensor that have the same coordinates.
#include "belay/expect.h"
#include "ops/index/index.h"
#include "ops/sort/plans.h"

static const belay_tensor *zeros_like(belay_executor *ex, const belay_tensor *x) {
  return belay_broadcast(ex, belay_cast(ex, belay_integer(ex, 0), x->dtype), &x->shape);
}

// `x` has the shape of `model`, but with `rows` rows.
static belay_status expect_rows(const belay_tensor *x, const belay_tensor *model, int64_t rows) {
  belay_shape shape = model->shape;
  shape.dims[0] = rows;
  return belay_expect_shape(x, &shape);
}

belay_status belay_plan_coalesce(belay_executor *ex, int64_t group_count,
                                 const belay_tensor *groups, const belay_tensor *coordinates,
                                 const belay_tensor *values, const belay_tensor *new_coordinates,
                                 const belay_tensor *new_values) {
  BELAY_TRY(belay_expect_rank(coordinates, 2, 2));
  BELAY_TRY(belay_expect_rank(values, 1, BELAY_MAX_RANK));
  const int64_t entries = coordinates->shape.dims[0];
  BELAY_TRY(belay_expect_shape(groups, BELAY_SHAPE(entries)));
  BELAY_TRY(expect_rows(values, values, entries));
  BELAY_TRY(expect_rows(new_coordinates, coordinates, group_count));
  BELAY_TRY(expect_rows(new_values, values, group_count));
  BELAY_TRY(belay_expect_same_dtype(new_coordinates, coordinates));
  BELAY_TRY(belay_expect_same_dtype(new_values, values));
  const belay_tensor *rows =
      belay_broadcast(ex, belay_unsqueeze(ex, groups, 1), &coordinates->shape);
  belay_assign(ex, new_coordinates,
               belay_scatter(ex, zeros_like(ex, new_coordinates), 0, rows, coordinates));
  return belay_assign(ex, new_values,
                      belay_index_add(ex, zeros_like(ex, new_values), 0, groups, values));
}
