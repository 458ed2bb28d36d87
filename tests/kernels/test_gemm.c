// What the operators' tests cannot see of the matrix product: operands that fill themselves, the
// bfloat16 dot instruction, and the independence of every bit from the threads and the tuning.
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/features.h"
#include "base/isa.h"
#include "belay/half.h"
#include "kernels/matmul/bands.h"
#include "kernels/matmul/quantized.h"
#include "support/tensors.h"

enum { CAPACITY = 400000 };

static float left[CAPACITY];
static float right[CAPACITY];
static uint16_t left_bf16[CAPACITY];
static uint16_t right_bf16[CAPACITY];

// One bit for each operand that lies by columns, and one for bfloat16.
enum { AS_BF16 = 4, FORMS = 8 };

// The last is cut along its depth, which only operands in memory are.
static const int64_t sizes[][3] = {{70, 530, 330},   {600, 45, 70},   {1, 601, 333},
                                   {7, 333, 400},    {500, 3, 200},   {3, 700, 560},
                                   {13, 17, 0},      {20, 301, 1100}, {50, 333, 450},
                                   {140, 280, 1301}, {290, 37, 700},  {2, 3, 99001}};

static void randomize(void) {
  for (int i = 0; i < CAPACITY; ++i) {
    left[i] = (float)test_random_real(-1, 1);
    right[i] = (float)test_random_real(-1, 1);
    left_bf16[i] = belay_f32_to_bf16(left[i]);
    right_bf16[i] = belay_f32_to_bf16(right[i]);
  }
}

static belay_matrix dense(const float *data, int64_t rows, int64_t columns, bool by_columns) {
  return (belay_matrix){.data = data, ACL_FLOAT, by_columns ? 1 : columns, by_columns ? rows : 1};
}

static belay_gemm product(const int64_t size[3], int form, float *out) {
  belay_gemm gemm = {size[0],
                     size[1],
                     size[2],
                     .a = dense(left, size[0], size[2], form & 1),
                     .b = dense(right, size[2], size[1], form & 2),
                     .c = dense(out, size[0], size[1], false),
                     .alpha = 1,
                     .in_pairs = true};
  if (form & AS_BF16) {
    gemm.a.data = left_bf16;
    gemm.b.data = right_bf16;
    gemm.a.dtype = gemm.b.dtype = ACL_BF16;
  }
  return gemm;
}

static float element(const belay_matrix *x, int64_t row, int64_t column) {
  const void *at = belay_matrix_at(x, row, column);
  if (x->dtype == ACL_FLOAT) return *(const float *)at;
  return (x->dtype == ACL_BF16 ? belay_bf16_to_f32 : belay_f16_to_f32)(*(const uint16_t *)at);
}

static double dot(const belay_gemm *gemm, int64_t position) {
  double sum = 0;
  for (int64_t p = 0; p < gemm->k; ++p)
    sum +=
        (double)element(&gemm->a, position / gemm->n, p) * element(&gemm->b, p, position % gemm->n);
  return sum;
}

// The pool reads its size once, so each count gets a process. This runs before any other case.
static void threads_change_no_bit(void **state) {
  (void)state;
  enum { COUNTS = 3, EACH = 40000, FLOATS = BELAY_COUNT_OF(sizes) * FORMS * EACH };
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
      for (size_t i = 0; i < BELAY_COUNT_OF(sizes) * FORMS; ++i) {
        const belay_gemm gemm =
            product(sizes[i / FORMS], i % FORMS, results + count * FLOATS + i * EACH);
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

// Around the heights and depths at which the two tunings part ways.
static void tuning_changes_no_bit(void **state) {
  (void)state;
  static const int64_t shapes[][3] = {{7, 39, 4500},  {13, 43, 9001},  {27, 130, 2049},
                                      {47, 301, 700}, {48, 301, 1300}, {127, 259, 333}};
  static float out[2][CAPACITY];
  randomize();
  for (size_t i = 0; i < BELAY_COUNT_OF(shapes) * FORMS; ++i) {
    belay_gemm gemm = product(shapes[i / FORMS], i % FORMS, NULL);
    for (int pass = 0; pass < 2; ++pass) {
      gemm.c.data = out[pass];
      belay_features_hide(pass ? 0 : BELAY_IS_INTEL);
      assert_ok(belay_gemm_run(&gemm));
    }
    assert_memory_equal(out[0], out[1], sizeof(float) * (size_t)(gemm.m * gemm.n));
    for (int64_t j = 0; j < gemm.m * gemm.n; j += test_random_integer(1, 7))
      assert_float_equal(out[0][j], dot(&gemm, j), 1e-4);
  }
}

static void fill(const void *context, const belay_submatrix *block, float *to, int64_t to_stride) {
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
  for (size_t i = 0; i < (BELAY_COUNT_OF(sizes) - 1) * 4; ++i) {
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
    for (int64_t j = 0; j < gemm.m * gemm.n; j += test_random_integer(1, 7))
      assert_float_equal(out[j], 2.0 * (double)(j % 5) + dot(&plain, j), 1e-4);
  }
}

static gemm_board board;
static pthread_t owner;
static atomic_bool has_visitor, visits_are_over;

// The owner of a block gets no further than its first unit without a visitor.
static void fill_in_company(const void *context, const belay_submatrix *block, float *to,
                            int64_t to_stride) {
  if (!pthread_equal(pthread_self(), owner)) has_visitor = true;
  while (!has_visitor) sched_yield();
  fill(context, block, to, to_stride);
}

static void *visit(void *unused) {
  for (; !visits_are_over; sched_yield()) belay_gemm_visit(&board, belay_gemm_help_bands);
  return unused;
}

// With one slice and band, with several of each, and with sums in C and apart from it.
static void visitors_change_no_bit(void **state) {
  (void)state;
  static float alone[CAPACITY], helped[CAPACITY];
  static const int64_t shapes[][3] = {{450, 70, 50}, {440, 530, 715}};
  randomize();
  owner = pthread_self();
  belay_gemm_board_init(&board, 3);
  for (size_t i = 0; i < 4 * BELAY_COUNT_OF(shapes); ++i) {
    const gemm_method *method =
        i & 2 ? BELAY_ISA_SELECT(belay_gemm_direct) : BELAY_ISA_SELECT(belay_gemm_packed);
    belay_gemm gemm = product(shapes[i / 4], 0, alone);
    const belay_matrix a = gemm.a;
    const belay_submatrix all = {0, gemm.m, 0, gemm.n};
    gemm.in_pairs = false;
    gemm.c.dtype = i % 2 ? ACL_BF16 : ACL_FLOAT;
    assert_ok(method->run(&gemm, &all, NULL));

    gemm.a = (belay_matrix){.fill = fill_in_company, .context = &a};
    gemm.c.data = helped;
    has_visitor = visits_are_over = false;
    pthread_t visitors[2];
    for (int v = 0; v < 2; ++v)
      assert_int_equal(pthread_create(&visitors[v], NULL, visit, NULL), 0);
    const belay_status status = method->run(&gemm, &all, &board);
    visits_are_over = true;
    for (int v = 0; v < 2; ++v) assert_int_equal(pthread_join(visitors[v], NULL), 0);
    assert_ok(status);
    assert_memory_equal(helped, alone, sizeof alone);
  }
}

// Fills an operand with small integers, and every element around and between its own with NaN.
static belay_matrix integers_among_nan(uint16_t *memory, int64_t rows, int64_t columns, int form) {
  const int64_t gap = test_random_integer(0, 3);
  const int64_t strides[][2] = {{columns + gap, 1}, {1, rows + gap}, {2 * columns + gap, 2}};
  const belay_matrix x = {.data = memory + gap, ACL_BF16, strides[form][0], strides[form][1]};
  memset(memory, 0xff, sizeof(uint16_t) * CAPACITY);
  for (int64_t i = 0; i < rows * columns; ++i) {
    *(uint16_t *)belay_matrix_at(&x, i / columns, i % columns) =
        belay_f32_to_bf16((float)test_random_integer(-100, 100));
  }
  return x;
}

// Such sums are exact in any order. The depths are odd and even, within a slice and past it.
static void pairs_sum_integers_exactly(void **state) {
  (void)state;
  static float out[CAPACITY];
  static const int64_t shapes[][3] = {{13, 14, 1},   {17, 33, 2},   {50, 97, 35},   {21, 64, 64},
                                      {16, 23, 639}, {19, 17, 641}, {14, 16, 1313}, {15, 530, 301}};
  for (size_t i = 0; i < BELAY_COUNT_OF(shapes) * 9; ++i) {
    belay_gemm gemm = product(shapes[i / 9], AS_BF16, out);
    gemm.a = integers_among_nan(left_bf16, gemm.m, gemm.k, i % 3);
    gemm.b = integers_among_nan(right_bf16, gemm.k, gemm.n, i / 3 % 3);
    assert_ok(belay_gemm_run(&gemm));
    for (int64_t j = 0; j < gemm.m * gemm.n; ++j) assert_true(out[j] == dot(&gemm, j));
  }
}

// Every height of a strip, alone and among others, with partial vectors across and down.
static void few_rows_sum_integers_exactly(void **state) {
  (void)state;
  static float out[CAPACITY];
  static const int64_t heights[] = {1, 2, 3, 4, 5, 6, 7, 9, 13, 23, 64};
  for (size_t i = 0; i < BELAY_COUNT_OF(heights) * 8; ++i) {
    const bool by_columns = i & 1;
    const int64_t size[] = {heights[i / 8], test_random_integer(256, 330) / (by_columns ? 4 : 1),
                            by_columns ? 2 * test_random_integer(520, 1100) + (int64_t)(i >> 1 & 1)
                                       : test_random_integer(128, 300)};
    belay_gemm gemm = product(size, AS_BF16, out);
    gemm.a = integers_among_nan(left_bf16, gemm.m, gemm.k, 0);
    gemm.b = integers_among_nan(right_bf16, gemm.k, gemm.n, by_columns);
    gemm.in_pairs = i & 4;
    assert_ok(belay_gemm_run(&gemm));
    for (int64_t j = 0; j < gemm.m * gemm.n; ++j) assert_true(out[j] == dot(&gemm, j));
  }
}

// Puts the small integers of `x` in another type, with NaN still around them.
static belay_matrix in_type(belay_matrix x, aclDataType dtype, uint16_t *memory, float *wide) {
  const int64_t first = (const uint16_t *)x.data - memory;
  for (int i = 0; dtype != ACL_BF16 && i < CAPACITY; ++i) {
    wide[i] = belay_bf16_to_f32(memory[i]);
    memory[i] = belay_f32_to_f16(wide[i]);
  }
  if (dtype == ACL_FLOAT) x.data = wide + first;
  x.dtype = dtype;
  return x;
}

// Every width of a panel and height of a strip, with either operand read in place, and legs that
// are odd, even and many. Nothing is written between the rows or the columns of C.
static void unpacked_rows_sum_integers_exactly(void **state) {
  (void)state;
  enum { BIAS = 1000 };
  static float out[CAPACITY], bias[BIAS];
  for (int j = 0; j < BIAS; ++j) bias[j] = (float)j;
  for (int i = 0; i < 96; ++i) {
    const int64_t narrow = 13 + i % 37, wide = test_random_integer(130, 170);
    const bool streams_b = i & 1, by_columns = i & 2;
    const int64_t size[] = {streams_b ? narrow : wide, streams_b ? wide : narrow,
                            test_random_integer(192, i & 4 ? 1500 : 300)};
    const aclDataType dtype = (aclDataType[]){ACL_FLOAT, ACL_FLOAT16, ACL_BF16}[i % 3];
    belay_gemm gemm = product(size, AS_BF16, out);
    gemm.a = integers_among_nan(left_bf16, gemm.m, gemm.k, streams_b && i & 8);
    gemm.b = integers_among_nan(right_bf16, gemm.k, gemm.n, streams_b || i & 8);
    gemm.a = in_type(gemm.a, dtype, left_bf16, left);
    gemm.b = in_type(gemm.b, dtype, right_bf16, right);
    gemm.c = dense(out, gemm.m + 1, gemm.n + 1, by_columns);
    gemm.addend = (belay_matrix){.data = bias, ACL_FLOAT, 0, 1};
    gemm.beta = 1;
    for (int64_t j = 0; j < (gemm.m + 1) * (gemm.n + 1); ++j) out[j] = 0.5F;
    assert_ok(belay_gemm_run(&gemm));
    for (int64_t r = 0; r <= gemm.m; ++r) {
      for (int64_t c = 0; c <= gemm.n; ++c) {
        const bool is_inside = r < gemm.m && c < gemm.n;
        assert_true(element(&gemm.c, r, c) ==
                    (is_inside ? dot(&gemm, r * gemm.n + c) + bias[c] : 0.5));
      }
    }
  }
}

// With and without a rest after the equal parts, and with C as the addend.
static void deep_products_sum_integers_exactly(void **state) {
  (void)state;
  static const int64_t shapes[][3] = {{1, 1, 65536}, {1, 1, 399999}, {2, 3, 70001}, {5, 1, 66000}};
  for (int i = 0; i < CAPACITY; ++i) {
    left[i] = (float)test_random_integer(-3, 3);
    right[i] = (float)test_random_integer(-3, 3);
    left_bf16[i] = belay_f32_to_bf16(left[i]);
    right_bf16[i] = belay_f32_to_bf16(right[i]);
  }
  for (size_t i = 0; i < BELAY_COUNT_OF(shapes) * FORMS; ++i) {
    float out[] = {0, 1, 2, 3, 4, 5};
    belay_gemm gemm = product(shapes[i / FORMS], i % FORMS, out);
    gemm.addend = gemm.c;
    gemm.alpha = 2;
    gemm.beta = 3;
    assert_ok(belay_gemm_run(&gemm));
    for (int64_t j = 0; j < gemm.m * gemm.n; ++j)
      assert_true(out[j] == 2 * dot(&gemm, j) + 3 * (double)j);
  }
}

// Casts are folded into the product, so a narrow B has to give the bits of its widened copy.
static void types_change_no_bit(void **state) {
  (void)state;
  static float narrow[CAPACITY], wide[CAPACITY];
  randomize();
  for (int i = 0; i < CAPACITY; ++i) right[i] = belay_bf16_to_f32(right_bf16[i]);
  for (size_t i = 0; i < BELAY_COUNT_OF(sizes) * 2; ++i) {
    belay_gemm gemm = product(sizes[i / 2], i % 2 * 2, wide);
    assert_ok(belay_gemm_run(&gemm));
    gemm.b.data = right_bf16;
    gemm.b.dtype = ACL_BF16;
    gemm.c.data = narrow;
    assert_ok(belay_gemm_run(&gemm));
    assert_memory_equal(narrow, wide, sizeof wide);
  }
}

// The dot instruction for bytes changes no bit. An element of x that is far smaller than its
// neighbours takes a fourth digit; they then meet zeros, so that the sum is its product alone.
static void int4_rows_sum_exactly(void **state) {
  (void)state;
  enum { N = 37, K = 1088, GROUP = 32 };
  static uint8_t weights[N * K / 2];
  for (int i = 0; i < N * K / 2; ++i) weights[i] = (uint8_t)test_random_integer(0, 255);
  for (int i = 0; i < N * K / GROUP; ++i) right[i] = (float)test_random_integer(1, 4);
  const belay_quantized w = {
      weights, 4, 1, K, .group_size = GROUP, .scales = dense(right, K / GROUP, N, true)};
  for (int p = 0; p < K; ++p) left[p] = (float)test_random_integer(-100, 100);
  for (int is_fine = 0; is_fine < 2; ++is_fine) {
    for (int i = 0; is_fine && i < N * K / 2; ++i) weights[i] &= i % (K / 2) ? 0 : 15;
    if (is_fine) left[0] = 0x1.8p-20F;
    float out[2][N];
    for (int pass = 0; pass < 2; ++pass) {
      belay_gemm gemm = product((int64_t[]){1, N, K}, 0, out[pass]);
      gemm.b = belay_quantized_matrix(&w);
      belay_features_hide(pass ? 0 : BELAY_HAS_BYTE_DOT);
      assert_ok(belay_gemm_run(&gemm));
    }
    assert_memory_equal(out[0], out[1], sizeof out[0]);
    for (int j = 0; !is_fine && j < N; ++j) {
      double sum = 0;
      for (int p = 0, i = j * K; p < K; ++p, ++i)
        sum += (double)left[p] * (((weights[i / 2] >> i % 2 * 4 & 15) ^ 8) - 8) * right[i / GROUP];
      assert_true(out[1][j] == sum);
    }
  }
}

// Each operand's elements are small integers times its power of two: denormals times large values,
// either way round, and normal values whose products, or only their last places, are denormal.
static void pairs_keep_denormals(void **state) {
  (void)state;
  static const int exponents[][2] = {{-133, 100}, {100, -133}, {-70, -75}, {-64, -64}, {-126, 0}};
  static const int64_t shapes[][3] = {{48, 48, 48}, {50, 600, 661}, {14, 90, 660}, {141, 275, 660}};
  static float out[CAPACITY];
  for (size_t i = 0; i < 4 * BELAY_COUNT_OF(exponents); ++i) {
    const belay_gemm gemm = product(shapes[i % 4], AS_BF16 | (i % 4 == 2 ? 2 : 0), out);
    for (int j = 0; j < CAPACITY; ++j) {
      left_bf16[j] =
          belay_f32_to_bf16(ldexpf((float)test_random_integer(-9, 9), exponents[i / 4][0]));
      right_bf16[j] =
          belay_f32_to_bf16(ldexpf((float)test_random_integer(-9, 9), exponents[i / 4][1]));
    }
    assert_ok(belay_gemm_run(&gemm));
    for (int64_t j = 0; j < gemm.m * gemm.n; j += test_random_integer(1, 7))
      assert_true(out[j] == dot(&gemm, j));
  }
}

// A sum that is denormal after the first term meets only zeros later.
static void pairs_keep_a_denormal_sum(void **state) {
  (void)state;
  static float out[CAPACITY];
  for (int form = 0; form < 4; ++form) {
    const belay_gemm gemm = product((int64_t[]){20, 100, 400}, AS_BF16 | form, out);
    memset(right_bf16, 0, sizeof right_bf16);
    for (int j = 0; j < CAPACITY; ++j) left_bf16[j] = belay_f32_to_bf16(0x1p-20F);
    for (int64_t j = 0; j < gemm.n; ++j)
      *(uint16_t *)belay_matrix_at(&gemm.b, 0, j) = belay_f32_to_bf16(0x1p-120F);
    assert_ok(belay_gemm_run(&gemm));
    for (int64_t j = 0; j < gemm.m * gemm.n; ++j) assert_true(out[j] == 0x1p-140F);
  }
}

// Which strips take the instruction follows from the blocks, and so from the number of threads. A
// denormal in one row and column must therefore change no bit of the others.
static void check_a_denormal(const int64_t size[3], int form) {
  static float without[CAPACITY], with[CAPACITY];
  randomize();
  belay_gemm gemm = product(size, AS_BF16 | form, without);
  assert_ok(belay_gemm_run(&gemm));
  left_bf16[0] = right_bf16[0] = 1;
  gemm.c.data = with;
  assert_ok(belay_gemm_run(&gemm));
  for (int64_t j = gemm.n; j < gemm.m * gemm.n; ++j)
    assert_true(j % gemm.n == 0 || with[j] == without[j]);

  // The instruction adds in another order, which shows that it is still used.
  gemm.in_pairs = false;
  assert_ok(belay_gemm_run(&gemm));
  int64_t changed = 0;
  for (int64_t j = gemm.n; j < gemm.m * gemm.n; ++j) changed += j % gemm.n && with[j] != without[j];
  assert_int_equal(changed > 0, belay_isa_has_bf16_dot());
}

static void a_denormal_changes_no_other_sum(void **state) {
  (void)state;
  for (int form = 0; form < 4; ++form) {
    check_a_denormal((int64_t[]){60, 90, 700}, form);
    check_a_denormal((int64_t[]){20, 130, 700}, form);
  }
}

int main(void) {
  const struct CMUnitTest cases[] = {cmocka_unit_test(threads_change_no_bit),
                                     cmocka_unit_test(tuning_changes_no_bit),
                                     cmocka_unit_test(filled_operands_accumulate),
                                     cmocka_unit_test(visitors_change_no_bit),
                                     cmocka_unit_test(pairs_sum_integers_exactly),
                                     cmocka_unit_test(pairs_keep_denormals),
                                     cmocka_unit_test(pairs_keep_a_denormal_sum),
                                     cmocka_unit_test(a_denormal_changes_no_other_sum),
                                     cmocka_unit_test(few_rows_sum_integers_exactly),
                                     cmocka_unit_test(unpacked_rows_sum_integers_exactly),
                                     cmocka_unit_test(deep_products_sum_integers_exactly),
                                     cmocka_unit_test(types_change_no_bit),
                                     cmocka_unit_test(int4_rows_sum_exactly)};
  return test_isa_is_missing() ? 77 : cmocka_run_group_tests(cases, NULL, NULL);
}
