#include <string.h>

#include "aclnnop/aclnn_embedding.h"
#include "aclnnop/aclnn_gather_v2.h"
#include "aclnnop/aclnn_index_copy.h"
#include "aclnnop/aclnn_index_fill_tensor.h"
#include "aclnnop/aclnn_index_select.h"
#include "aclnnop/aclnn_nonzero.h"
#include "aclnnop/aclnn_scatter.h"
#include "support/tensors.h"

enum { INVALID = 161002, FAULT = 507035 };

static const aclDataType dtypes[] = {ACL_FLOAT, ACL_FLOAT16, ACL_INT8, ACL_INT64, ACL_BF16};

// Small ones have rows on both sides of every threshold; the last is split between threads.
static const test_dims shapes[] = {{1, {9}},       {2, {5, 7}},   {2, {4, 8}},    {3, {3, 4, 17}},
                                   {3, {2, 1, 3}}, {2, {3, 300}}, {3, {3, 0, 2}}, {2, {330, 410}}};

// Whole numbers, so that sums and products are exact in any order.
static test_tensor *whole_numbers(aclDataType dtype, test_dims shape, int64_t low, int64_t high) {
  test_tensor *x = test_output(dtype, shape, test_any_layout());
  for (int64_t i = 0; i < x->numel; ++i) x->values[i] = (double)test_random_integer(low, high);
  test_upload(x);
  return x;
}

static test_tensor *indices(test_dims shape, int64_t bound) {
  return whole_numbers(test_random() % 2 ? ACL_INT32 : ACL_INT64, shape, 0, bound - 1);
}

// The position in `table` of element `i` of `picked`, whose coordinate `dim` is looked up in
// `index`.
static int64_t looked_up(const test_tensor *table, const test_tensor *picked, int64_t i,
                         int64_t dim, const test_tensor *index, bool per_element) {
  int64_t at[TEST_MAX_RANK];
  test_unravel(picked->shape, i, at);
  at[dim] = (int64_t)index->values[per_element ? i : at[dim]];
  return test_position(table->shape, at, table->shape.rank);
}

typedef void check_fn(aclDataType dtype, test_dims shape, int64_t dim);

static void for_each_case(check_fn *check) {
  for (size_t s = 0; s < BELAY_COUNT_OF(shapes); ++s) {
    const size_t dtype_count = s + 1 < BELAY_COUNT_OF(shapes) ? BELAY_COUNT_OF(dtypes) : 1;
    for (size_t t = 0; t < dtype_count; ++t) {
      for (int64_t dim = 0; dim < shapes[s].rank; ++dim)
        if (shapes[s].dims[dim] > 0) check(dtypes[t], shapes[s], dim);
      test_release_all();
    }
  }
}

static void check_select_and_copy(aclDataType dtype, test_dims shape, int64_t dim) {
  test_tensor *table = whole_numbers(dtype, shape, -99, 99);
  test_dims picked = shape;
  picked.dims[dim] += 2;
  test_tensor *index = indices(DIMS(picked.dims[dim]), shape.dims[dim]);
  test_tensor *out = test_output(dtype, picked, test_any_layout());
  assert_ok(
      TEST_RUN(aclnnIndexSelect, table->handle, dim - shape.rank, index->handle, out->handle));
  assert_int_equal(test_workspace_size, 0);
  for (int64_t i = 0; i < out->numel; ++i)
    out->values[i] = table->values[looked_up(table, out, i, dim, index, false)];
  test_check(out, 0);

  test_tensor *source = whole_numbers(dtype, picked, -99, 99);
  assert_ok(TEST_RUN(aclnnInplaceIndexCopy, table->handle, dim, index->handle, source->handle));
  assert_int_equal(test_workspace_size, 0);
  for (int64_t i = 0; i < source->numel; ++i)
    table->values[looked_up(table, source, i, dim, index, false)] = source->values[i];
  test_check(table, 0);
}

static void selects_and_copies_slices(void **state) {
  (void)state;
  for_each_case(check_select_and_copy);
}

static void check_scatter(aclDataType dtype, test_dims shape, int64_t dim) {
  test_tensor *self = whole_numbers(dtype, shape, -3, 3);
  test_tensor *index = indices(shape, shape.dims[dim]);
  test_tensor *source = whole_numbers(dtype, shape, -1, 1);
  test_tensor *out = test_output(dtype, shape, test_any_layout());
  for (int64_t reduce = 0; reduce < 3; ++reduce) {
    assert_ok(TEST_RUN(aclnnScatter, self->handle, dim, index->handle, source->handle, reduce,
                       out->handle));
    memcpy(out->values, self->values, (size_t)self->numel * sizeof *self->values);
    for (int64_t i = 0; i < index->numel; ++i) {
      double *to = &out->values[looked_up(out, index, i, dim, index, true)];
      const double from = source->values[i];
      *to = reduce == 0 ? from : reduce == 1 ? *to + from : *to * from;
    }
    test_check(out, 0);
  }
}

static void scatters_in_index_order(void **state) {
  (void)state;
  for_each_case(check_scatter);
}

static void gathers_by_an_index_of_any_rank(void **state) {
  (void)state;
  test_tensor *table = whole_numbers(ACL_FLOAT16, DIMS(6, 10), -99, 99);
  const test_dims index_shapes[] = {NO_DIMS, DIMS(2, 3), DIMS(0, 2)};
  for (size_t s = 0; s < BELAY_COUNT_OF(index_shapes); ++s) {
    test_dims shape = index_shapes[s];
    test_tensor *index = indices(shape, 6);
    shape.dims[shape.rank++] = 10;
    for (int embeds = 0; embeds < 2; ++embeds) {
      test_tensor *out = test_output(ACL_FLOAT16, shape, test_any_layout());
      assert_ok(embeds ? TEST_RUN(aclnnEmbedding, table->handle, index->handle, out->handle)
                       : TEST_RUN(aclnnGatherV2, table->handle, 0, index->handle, out->handle));
      for (int64_t i = 0; i < out->numel; ++i)
        out->values[i] = table->values[(int64_t)index->values[i / 10] * 10 + i % 10];
      test_check(out, 0);
    }
  }
}

static void fills_listed_slices(void **state) {
  (void)state;
  test_tensor *x = whole_numbers(ACL_FLOAT16, DIMS(3, 5), -9, 9);
  aclScalar *value = test_scalar(ACL_FLOAT, 0.5);
  assert_ok(TEST_RUN(aclnnInplaceIndexFillTensor, x->handle, 1, test_ints(DIMS(1, -1)), value));
  for (int64_t i = 0; i < x->numel; ++i)
    if (i % 5 == 1 || i % 5 == 4) x->values[i] = 0.5;
  test_check(x, 0);
  assert_fails(TEST_RUN(aclnnInplaceIndexFillTensor, x->handle, 1, test_ints(DIMS(5)), value),
               INVALID, "index");
}

static void a_bad_index_faults_and_writes_nothing(void **state) {
  (void)state;
  test_tensor *table = whole_numbers(ACL_FLOAT, DIMS(4, 9), -9, 9);
  test_tensor *rows = whole_numbers(ACL_FLOAT, DIMS(3, 9), 10, 19);
  test_tensor *out = whole_numbers(ACL_FLOAT, DIMS(4, 9), 20, 29);
  test_tensor *high = test_input_values(ACL_INT32, DIMS(3), TEST_DENSE, (double[]){0, 1, 4});
  test_tensor *low = test_input_values(ACL_INT64, DIMS(3), TEST_GAPPED, (double[]){0, 1, -1});
  assert_fails(TEST_RUN(aclnnInplaceIndexCopy, table->handle, 0, high->handle, rows->handle), FAULT,
               "index holds 4, but dimension 0 has size 4");
  assert_fails(TEST_RUN(aclnnIndexCopy, table->handle, 0, low->handle, rows->handle, out->handle),
               FAULT, "index holds -1");
  assert_fails(TEST_RUN(aclnnEmbedding, table->handle, high->handle, rows->handle), FAULT,
               "indices holds 4");
  test_check(table, 0);
  test_check(rows, 0);
  test_check(out, 0);
}

static void refuses_bad_arguments(void **state) {
  (void)state;
  aclTensor *table = whole_numbers(ACL_FLOAT, DIMS(4, 9), 0, 0)->handle;
  aclTensor *rows = whole_numbers(ACL_FLOAT, DIMS(3, 9), 0, 0)->handle;
  aclTensor *halves = whole_numbers(ACL_FLOAT16, DIMS(3, 9), 0, 0)->handle;
  aclTensor *empty = whole_numbers(ACL_FLOAT, DIMS(0, 9), 0, 0)->handle;
  aclTensor *index = indices(DIMS(3), 1)->handle;
  aclTensor *wide = indices(DIMS(2, 10), 1)->handle;
  assert_fails(TEST_RUN(aclnnIndexSelect, table, 0, NULL, rows), 161001, "index");
  assert_fails(TEST_RUN(aclnnIndexSelect, table, 2, index, rows), INVALID, "dim");
  assert_fails(TEST_RUN(aclnnIndexSelect, table, 0, rows, rows), INVALID, "index");
  assert_fails(TEST_RUN(aclnnIndexSelect, table, 1, index, rows), INVALID, "out");
  assert_fails(TEST_RUN(aclnnIndexSelect, table, 0, index, halves), INVALID, "out");
  assert_fails(TEST_RUN(aclnnIndexSelect, empty, 0, index, rows), INVALID, "has size 0");
  assert_fails(TEST_RUN(aclnnInplaceIndexCopy, rows, 0, index, table), INVALID, "source");
  assert_fails(TEST_RUN(aclnnInplaceScatter, table, 0, wide, rows, 0), INVALID, "[2, 10]");
  assert_fails(TEST_RUN(aclnnInplaceScatter, table, 1, wide, rows, 0), INVALID, "src");
  assert_fails(TEST_RUN(aclnnInplaceScatter, table, 1, wide, rows, 3), INVALID, "reduce");
}

static void nonzero_reports_its_shape(void **state) {
  (void)state;
  for (size_t s = 0; s < BELAY_COUNT_OF(shapes); ++s) {
    test_tensor *x = whole_numbers(dtypes[s % BELAY_COUNT_OF(dtypes)], shapes[s], -1, 1);
    const int64_t rank = x->shape.rank;
    test_tensor *out = test_input(ACL_INT64, DIMS(x->numel, rank), TEST_DENSE, -9, -1);
    assert_ok(TEST_RUN(aclnnNonzero, x->handle, out->handle));
    int64_t count = 0;
    for (int64_t i = 0; i < x->numel; ++i) {
      if (x->values[i] == 0) continue;
      int64_t at[TEST_MAX_RANK];
      test_unravel(x->shape, i, at);
      for (int64_t d = 0; d < rank; ++d) out->values[count * rank + d] = (double)at[d];
      ++count;
    }
    test_check(out, 0);

    int64_t *dims;
    uint64_t dim_count;
    assert_ok(aclGetViewShape(out->handle, &dims, &dim_count));
    assert_int_equal(dim_count, 2);
    assert_memory_equal(dims, ((int64_t[]){count, rank}), 2 * sizeof *dims);
    belay_dims_free(dims);
  }
  aclTensor *x = whole_numbers(ACL_FLOAT, DIMS(2, 3), 0, 1)->handle;
  aclTensor *small = test_output(ACL_INT64, DIMS(5, 2), TEST_DENSE)->handle;
  assert_fails(TEST_RUN(aclnnNonzero, x, small), INVALID, "room for 12");
}

int main(void) {
  const struct CMUnitTest cases[] = {
      TEST_CASE(selects_and_copies_slices),
      TEST_CASE(scatters_in_index_order),
      TEST_CASE(gathers_by_an_index_of_any_rank),
      TEST_CASE(fills_listed_slices),
      TEST_CASE(a_bad_index_faults_and_writes_nothing),
      TEST_CASE(refuses_bad_arguments),
      TEST_CASE(nonzero_reports_its_shape),
  };
  return TEST_MAIN(cases);
}
