// What the operators' tests cannot see of the matrix product: operands that fill themselves, and
// the independence of every bit from the number of threads.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernels/matmul/gemm.h"
#include "support/tensors.h"

enum { CAPACITY = 400000 };

static float left[CAPACITY];
static float right[CAPACITY];

static const int64_t sizes[][3] = {{70, 530, 330}, {600, 45, 70}, {1, 601, 333}, {7, 333, 400},
                                   {500, 3, 200},  {3, 700, 560}, {13, 17, 0}};

static void randomize(void) {
  for (int i = 0; i < CAPACITY; ++i) {
    left[i] = (float)test_random_real(-1, 1);
    right[i] = (float)test_random_real(-1, 1);
  }
}

static belay_matrix dense(const float *data, int64_t rows, int64_t columns, bool by_columns) {
  return (belay_matrix){.data = data, ACL_FLOAT, by_columns ? 1 : columns, by_columns ? rows : 1};
}

static belay_gemm product(const int64_t size[3], int form, float *out) {
  return (belay_gemm){size[0],
                      size[1],
                      size[2],
                      .a = dense(left, size[0], size[2], form & 1),
                      .b = dense(right, size[2], size[1], form & 2),
                      .c = dense(out, size[0], size[1], false),
                      .alpha = 1};
}

static float element(const belay_matrix *x, int64_t row, int64_t column) {
  return *(const float *)belay_matrix_at(x, row, column);
}

// The pool reads its size once, so each count gets a process. This runs before any other case.
static void threads_change_no_bit(void **state) {
  (void)state;
  enum { COUNTS = 3, EACH = 40000, FLOATS = BELAY_COUNT_OF(sizes) * 4 * EACH };
  randomize();
  const size_t size_bytes = sizeof(float) * COUNTS * FLOATS;
  float *results =
      mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  assert_ptr_not_equal(results, MAP_FAILED);
  for (int count = 0; count < COUNTS; ++count) {
    const pid_t child = fork();
    if (child == 0) {
      const int threads[] = {1, 2, 7};
      setenv("BELAY_THREADS", (char[]){'0' + threads[count], 0}, 1);
      bool failed = belay_thread_count() != threads[count];
      for (size_t i = 0; i < BELAY_COUNT_OF(sizes) * 4; ++i) {
        const belay_gemm gemm = product(sizes[i / 4], i % 4, results + count * FLOATS + i * EACH);
        failed |= belay_gemm_run(&gemm) != BELAY_OK;
      }
      _exit(failed);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_true(results[count * FLOATS] != 0);
    const void *bits = results;
    assert_int_equal(
        memcmp(bits, (const char *)bits + count * (size_bytes / COUNTS), size_bytes / COUNTS), 0);
  }
  munmap(results, size_bytes);
}

static void fill(const void *context, const belay_block *block, float *to, int64_t to_stride) {
  for (int64_t r = 0; r < block->rows; ++r) {
    for (int64_t c = 0; c < block->columns; ++c)
      to[r * to_stride + c] = element(context, block->row + r, block->column + c);
  }
}

static belay_matrix filled(const belay_matrix *x, const belay_matrix *transposed, bool by_columns) {
  return (belay_matrix){
      .fill = fill, .context = by_columns ? transposed : x, .fills_transpose = by_columns};
}

static void filled_operands_accumulate(void **state) {
  (void)state;
  static float out[CAPACITY];
  randomize();
  for (size_t i = 0; i < BELAY_COUNT_OF(sizes) * 4; ++i) {
    const belay_gemm plain = product(sizes[i / 4], 0, out);
    const belay_matrix transposes[] = {belay_matrix_transposed(plain.a),
                                       belay_matrix_transposed(plain.b)};
    belay_gemm gemm = plain;
    gemm.a = filled(&plain.a, &transposes[0], i & 1);
    gemm.b = filled(&plain.b, &transposes[1], i & 2);
    gemm.addend = gemm.c;
    gemm.beta = 2;
    for (int64_t j = 0; j < gemm.m * gemm.n; ++j) out[j] = (float)(j % 5);
    assert_ok(belay_gemm_run(&gemm));
    for (int64_t j = 0; j < gemm.m * gemm.n; j += test_random_integer(1, 7)) {
      double expected = 2.0 * (double)(j % 5);
      for (int64_t p = 0; p < gemm.k; ++p)
        expected += (double)element(&plain.a, j / gemm.n, p) * element(&plain.b, p, j % gemm.n);
      assert_float_equal(out[j], expected, 1e-4);
    }
  }
}

int main(void) {
  const struct CMUnitTest cases[] = {cmocka_unit_test(threads_change_no_bit),
                                     cmocka_unit_test(filled_operands_accumulate)};
  return test_isa_is_missing() ? 77 : cmocka_run_group_tests(cases, NULL, NULL);
}
