// Tensors in FRACTAL_NZ, laid out by the tests themselves.
#ifndef BELAY_TESTS_SUPPORT_TILES_H_
#define BELAY_TESTS_SUPPORT_TILES_H_

#include "support/tensors.h"

// The storage shape of `shape`, with `width` for C0, and where element `position` lies in it.
test_dims test_nz_shape(test_dims shape, int64_t width);
int64_t test_nz_place(test_dims shape, int64_t width, int64_t position);

// A descriptor of `shape`, dense or with its last two dimensions exchanged in memory, over the
// memory of `stored`. It lasts until test_release_tiles, which also does test_release_all.
aclTensor *test_view(const test_tensor *stored, aclDataType dtype, aclFormat format,
                     test_dims shape, bool transposed, test_dims storage);
void test_release_tiles(void);

// A list of the view that was made last, which lasts as long.
aclTensorList *test_last_view_as_list(void);

// A TEST_CASE that ends with that.
#define TEST_TILED_CASE(function) cmocka_unit_test_teardown(function, test_teardown_tiles)
int test_teardown_tiles(void **state);

// The matrices `plain` in tiles of `width`, padded with junk. If `transposed`, it is their
// transposes that are tiled. ACL_INT4 and ACL_INT32 pack the values, which must fit four bits; the
// width then still counts those.
aclTensor *test_nz(const test_tensor *plain, aclDataType dtype, int64_t width, bool transposed);

#endif  // BELAY_TESTS_SUPPORT_TILES_H_
