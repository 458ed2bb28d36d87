// Triangles and diagonals.
#include <string.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "kernels/shape/shape.h"
#include "ops/shape/plans.h"

static belay_status record_triangle(belay_executor *ex, const belay_tensor *x, bool upper,
                                    int64_t diagonal, const belay_tensor *to) {
  BELAY_TRY(belay_expect_rank(x, 2, BELAY_MAX_RANK));
  diagonal = belay_min(belay_max(diagonal, -belay_tensor_dim(x, -2)), belay_tensor_dim(x, -1));
  const belay_triangle_params params = {diagonal, upper};
  return belay_record(ex, &belay_kernel_triangle, .inputs = BELAY_TENSORS(x),
                      .outputs = BELAY_TENSORS(to), BELAY_PARAMS(params));
}

const belay_tensor *belay_triangle(belay_executor *ex, const belay_tensor *x, bool upper,
                                   int64_t diagonal) {
  if (belay_executor_status(ex)) return NULL;
  const belay_tensor *result = belay_temporary(ex, x->dtype, &x->shape);
  const belay_status status = record_triangle(ex, x, upper, diagonal, result);
  return status ? belay_executor_fail(ex, status) : result;
}

belay_status belay_plan_triangle(belay_executor *ex, const belay_tensor *self, bool upper,
                                 int64_t diagonal, const belay_tensor *out) {
  const belay_tensor *to = out == self ? out : belay_output_view(ex, out, self, &self->shape);
  BELAY_TRY(belay_executor_status(ex));
  return record_triangle(ex, self, upper, diagonal, to);
}

const belay_tensor *belay_diagonal(belay_executor *ex, const belay_tensor *x) {
  if (belay_executor_status(ex)) return NULL;
  const belay_status status = belay_expect_rank(x, 2, BELAY_MAX_RANK);
  if (status) return belay_executor_fail(ex, status);
  belay_shape shape = x->shape;
  int64_t strides[BELAY_MAX_RANK];
  memcpy(strides, x->strides, sizeof strides);
  const int64_t last = --shape.rank - 1;
  shape.dims[last] = belay_min(shape.dims[last], shape.dims[last + 1]);
  // A stride that is never taken may be anything, and the sum could overflow.
  if (belay_shape_numel(&shape) > 0 && shape.dims[last] > 1) strides[last] += strides[last + 1];
  return belay_as_strided(ex, x, &shape, strides, 0);
}

// A view of the diagonal of `matrix` that lies `offset` above the main one.
static const belay_tensor *offset_diagonal(belay_executor *ex, const belay_tensor *matrix,
                                           int64_t offset) {
  if (!matrix) return NULL;
  const int64_t dim = offset > 0, size = matrix->shape.dims[dim];
  const int64_t skipped = belay_min(offset > 0 ? offset : -offset, size);
  return belay_diagonal(ex, belay_slice(ex, matrix, dim, skipped, size - skipped, 1));
}

belay_status belay_plan_diag(belay_executor *ex, const belay_tensor *self, int64_t diagonal,
                             const belay_tensor *out) {
  BELAY_TRY(belay_expect_rank(self, 1, 2));
  BELAY_TRY(belay_expect_range("diagonal", diagonal, -INT32_MAX, INT32_MAX));
  if (self->shape.rank == 2)
    return belay_assign_moved(ex, out, self, offset_diagonal(ex, self, diagonal));
  const int64_t side = self->shape.dims[0] + belay_max(diagonal, -diagonal);
  const belay_tensor *matrix = belay_output_view(ex, out, self, BELAY_SHAPE(side, side));
  belay_copy(ex, matrix, belay_integer(ex, 0));
  return belay_copy(ex, offset_diagonal(ex, matrix, diagonal), self);
}

belay_status belay_plan_fill_diagonal(belay_executor *ex, const belay_tensor *self,
                                      const belay_tensor *value, bool wrap) {
  BELAY_TRY(belay_expect_rank(self, 2, BELAY_MAX_RANK));
  const int64_t rows = self->shape.dims[0];
  const int64_t columns = self->shape.dims[1];
  if (self->shape.rank > 2) {
    belay_shape cube = self->shape;
    for (int64_t d = 0; d < cube.rank; ++d) cube.dims[d] = rows;
    BELAY_TRY(belay_expect_shape(self, &cube));
  }

  const belay_tensor *rest = self;
  if (wrap && rows > columns && columns > 0) {
    // The diagonal starts again after each block of columns + 1 rows.
    const int64_t block_count = rows / (columns + 1);
    const int64_t covered = block_count * (columns + 1);
    const belay_tensor *blocks =
        belay_split_dim(ex, belay_slice(ex, self, 0, 0, covered, 1), 0, block_count, columns + 1);
    BELAY_TRY(belay_copy(ex, belay_diagonal(ex, blocks), value));
    rest = belay_slice(ex, self, 0, covered, rows - covered, 1);
  }
  while (rest && rest->shape.rank > 1) rest = belay_diagonal(ex, rest);
  return belay_copy(ex, rest, value);
}
