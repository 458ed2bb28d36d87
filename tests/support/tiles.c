#include "support/tiles.h"

#include <math.h>

static aclTensor *views[64];
static aclTensorList *lists[64];  // each owns the view at its place, if it is there
static size_t view_count;

test_dims test_nz_shape(test_dims shape, int64_t width) {
  const int64_t rows = shape.dims[shape.rank - 2];
  const int64_t columns = shape.dims[shape.rank - 1];
  shape.dims[shape.rank - 2] = (columns + width - 1) / width;
  shape.dims[shape.rank - 1] = (rows + 15) / 16;
  shape.dims[shape.rank++] = 16;
  shape.dims[shape.rank++] = width;
  return shape;
}

int64_t test_nz_place(test_dims shape, int64_t width, int64_t position) {
  int64_t index[TEST_MAX_RANK];
  test_unravel(shape, position, index);
  const int64_t m = index[shape.rank - 2];
  const int64_t c = index[shape.rank - 1];
  index[shape.rank - 2] = c / width;
  index[shape.rank - 1] = m / 16;
  index[shape.rank] = m % 16;
  index[shape.rank + 1] = c % width;
  return test_position(test_nz_shape(shape, width), index, shape.rank + 2);
}

static test_dims exchanged(test_dims shape) {
  const int64_t rows = shape.dims[shape.rank - 2];
  shape.dims[shape.rank - 2] = shape.dims[shape.rank - 1];
  shape.dims[shape.rank - 1] = rows;
  return shape;
}

aclTensor *test_view(const test_tensor *stored, aclDataType dtype, aclFormat format,
                     test_dims shape, bool transposed, test_dims storage) {
  const test_dims in_memory = transposed ? exchanged(shape) : shape;
  test_dims strides = {.rank = shape.rank};
  for (int64_t d = shape.rank - 1, step = 1; d >= 0; step *= in_memory.dims[d--])
    strides.dims[d] = step;
  if (transposed) strides = exchanged(strides);
  assert_true(view_count < sizeof views / sizeof views[0]);
  return views[view_count++] =
             aclCreateTensor(shape.dims, (uint64_t)shape.rank, dtype, strides.dims, 0, format,
                             storage.dims, (uint64_t)storage.rank, stored->device);
}

aclTensorList *test_last_view_as_list(void) {
  const aclTensor *last = views[view_count - 1];
  return lists[view_count - 1] = aclCreateTensorList(&last, 1);
}

void test_release_tiles(void) {
  for (; view_count > 0; lists[--view_count] = NULL) {
    aclTensorList *list = lists[view_count - 1];
    assert_ok(list ? aclDestroyTensorList(list) : aclDestroyTensor(views[view_count - 1]));
  }
  test_release_all();
}

int test_teardown_tiles(void **state) {
  test_release_tiles();
  return test_teardown(state);
}

aclTensor *test_nz(const test_tensor *plain, aclDataType dtype, int64_t width, bool transposed) {
  const test_dims origin = transposed ? exchanged(plain->shape) : plain->shape;
  test_dims storage = test_nz_shape(origin, width);
  const bool packs = dtype == ACL_INT4 || dtype == ACL_INT32;
  test_dims held = storage;
  held.dims[held.rank - 1] /= packs ? 2 : 1;
  test_tensor *stored = test_output(packs ? ACL_UINT8 : dtype, held, TEST_DENSE);
  for (int64_t i = 0; i < stored->numel; ++i)
    stored->values[i] = packs ? 0x77 : dtype == ACL_INT8 ? 99 : NAN;
  const int64_t rows = plain->shape.dims[origin.rank - 2];
  const int64_t columns = plain->shape.dims[origin.rank - 1];
  for (int64_t i = 0; i < plain->numel; ++i) {
    const int64_t within = i % (rows * columns);
    const int64_t turned = i - within + within % columns * rows + within / columns;
    const int64_t place = test_nz_place(origin, width, transposed ? turned : i);
    if (packs)
      stored->values[place / 2] += (((int)plain->values[i] & 15) - 7) * (place % 2 ? 16 : 1);
    else
      stored->values[place] = plain->values[i];
  }
  test_upload(stored);
  test_dims shape = plain->shape;
  if (dtype == ACL_INT32) {
    shape.dims[shape.rank - 1 - transposed] /= 8;
    storage.dims[storage.rank - 1] /= 8;
  }
  return test_view(stored, dtype, ACL_FORMAT_FRACTAL_NZ, shape, transposed, storage);
}
