// Uniform and normal draws: their values, their distributions, and what they may not depend on.
#include <math.h>
#include <stdlib.h>

#include "aclnnop/aclnn_dropout_do_mask.h"
#include "aclnnop/aclnn_dropout_gen_mask.h"
#include "aclnnop/aclnn_multinomial.h"
#include "aclnnop/aclnn_normal.h"
#include "aclnnop/aclnn_random.h"
#include "aclnnop/aclnn_sim_thread_exponential.h"
#include "aclnnop/aclnn_uniform.h"
#include "support/tensors.h"

static const aclDataType floats[] = {ACL_FLOAT, ACL_FLOAT16, ACL_BF16, ACL_DOUBLE};

static double *draw(bool is_normal, test_tensor *out, int64_t seed, int64_t offset) {
  assert_ok(is_normal ? TEST_RUN(aclnnInplaceNormal, out->handle, 1, 2, seed, offset)
                      : TEST_RUN(aclnnInplaceUniform, out->handle, -1, 3, seed, offset));
  assert_int_equal(test_workspace_size, 0);
  return test_download(out);
}

static void uniform_scales_the_published_first_block(void **state) {
  (void)state;
  static const uint32_t words[] = {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8};
  test_tensor *out = test_output(ACL_FLOAT, DIMS(4), TEST_GAPPED);
  assert_ok(TEST_RUN(aclnnInplaceUniform, out->handle, 0, 1, 0, 0));
  for (int i = 0; i < 4; ++i) out->values[i] = ldexp(words[i] >> 8, -24);
  test_check(out, 0);
}

// The long tensor is split between threads and the short ones are not.
static void a_value_depends_only_on_its_position(void **state) {
  (void)state;
  const test_dims shapes[] = {NO_DIMS, DIMS(0, 3), DIMS(7), DIMS(3, 5, 101), DIMS(1500, 2)};
  for (int is_normal = 0; is_normal < 2; ++is_normal) {
    for (size_t t = 0; t < BELAY_COUNT_OF(floats); ++t) {
      double *all = draw(is_normal, test_output(floats[t], DIMS(20000), TEST_DENSE), 5, 8);
      for (size_t s = 0; s < BELAY_COUNT_OF(shapes); ++s) {
        for (test_layout layout = 0; layout < TEST_LAYOUT_COUNT; ++layout) {
          test_tensor *out = test_output(floats[t], shapes[s], layout);
          draw(is_normal, out, 5, 8);
          for (int64_t i = 0; i < out->numel; ++i) out->values[i] = all[i];
          test_check(out, 0);
        }
      }
      test_tensor *split_otherwise = test_output(floats[t], DIMS(3, 6000), TEST_PERMUTED);
      assert_memory_equal(draw(is_normal, split_otherwise, 5, 8), all, 18000 * sizeof *all);
      test_release_all();
    }
  }
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// By Kolmogorov and Smirnov: a right generator exceeds this distance once in 30,000 seeds.
static void draws_follow_their_distributions(void **state) {
  (void)state;
  enum { COUNT = 50000 };
  for (int is_normal = 0; is_normal < 2; ++is_normal) {
    for (int is_double = 0; is_double < 2; ++is_double) {
      test_tensor *out = test_output(is_double ? ACL_DOUBLE : ACL_FLOAT, DIMS(COUNT), TEST_DENSE);
      double *x = draw(is_normal, out, (int64_t)test_random(), 0);
      qsort(x, COUNT, sizeof *x, ascending);
      for (int i = 0; i < COUNT; ++i) {
        const double share = is_normal ? erfc((1 - x[i]) / sqrt(8)) / 2 : (x[i] + 1) / 4;
        assert_true(fabs(share - (i + 0.5) / COUNT) < 2.35 / sqrt(COUNT));
      }
    }
  }
}

static void rounding_never_reaches_the_open_end(void **state) {
  (void)state;
  for (size_t t = 0; t < BELAY_COUNT_OF(floats); ++t) {
    test_tensor *out = test_output(floats[t], DIMS(10000), TEST_DENSE);
    const double *x = draw(false, out, 1, 0);
    for (int64_t i = 0; i < out->numel; ++i) assert_true(x[i] >= -1 && x[i] < 3);
  }
}

// Clients advance the offset by 12 at most, so a shifted copy would show as equal values.
static void another_seed_or_offset_shares_no_value(void **state) {
  (void)state;
  test_tensor *out = test_output(ACL_DOUBLE, DIMS(200), TEST_DENSE);
  const double *first = draw(false, out, 1, 0);
  const double *others[] = {draw(false, out, 2, 0), draw(false, out, 1, 4),
                            draw(false, out, 1, 12)};
  for (size_t k = 0; k < BELAY_COUNT_OF(others); ++k)
    for (int i = 0; i < 200 * 200; ++i) assert_true(first[i / 200] != others[k][i % 200]);
}

// Draws from [0, 1), of which every other distribution is a function.
static const double *units(aclDataType dtype, int64_t count) {
  const test_tensor *out = test_output(dtype, DIMS(count), TEST_DENSE);
  assert_ok(TEST_RUN(aclnnInplaceUniform, out->handle, 0, 1, 7, 4));
  return test_download(out);
}

static void an_integer_scales_the_high_half_of_its_block(void **state) {
  (void)state;
  test_tensor *out = test_output(ACL_INT32, DIMS(7, 11), TEST_PERMUTED);
  assert_ok(TEST_RUN(aclnnInplaceRandom, out->handle, -500, 500, 7, 4));
  const double *u = units(ACL_DOUBLE, 2 * out->numel);
  for (int64_t i = 0; i < out->numel; ++i) out->values[i] = floor(u[2 * i + 1] * 1000) - 500;
  test_check(out, 0);
}

static void dropout_keeps_the_draws_that_reach_its_probability(void **state) {
  (void)state;
  test_tensor *x = test_input(ACL_FLOAT, DIMS(203), TEST_DENSE, 1, 2);
  test_tensor *mask = test_output(ACL_UINT8, DIMS(32), TEST_DENSE);
  assert_ok(TEST_RUN(aclnnDropoutGenMask, test_ints(x->shape), 0.75, 7, 4, mask->handle));
  assert_ok(TEST_RUN(aclnnDropoutDoMask, x->handle, mask->handle, 0.75, x->handle));
  const double *u = units(ACL_FLOAT, x->numel);
  for (int64_t i = 0; i < x->numel; ++i) {
    mask->values[i / 8] += (u[i] >= 0.75) << i % 8;
    x->values[i] *= u[i] >= 0.75 ? 4 : 0;
  }
  test_check(mask, 0);
  test_check(x, 0);
}

static void a_category_is_where_the_running_weight_passes_the_draw(void **state) {
  (void)state;
  enum { WIDTH = 100, SAMPLES = 30 };
  test_tensor *weights = test_input(ACL_FLOAT16, DIMS(2, WIDTH), TEST_DENSE, 0, 1);
  for (int64_t i = 0; i < weights->numel; i += 2) weights->values[i] = 0;
  test_upload(weights);
  test_tensor *out = test_output(ACL_INT64, DIMS(2, SAMPLES), TEST_DENSE);
  assert_ok(TEST_RUN(aclnnMultinomial, weights->handle, SAMPLES, true, 7, 4, out->handle));
  const double *u = units(ACL_DOUBLE, out->numel);
  for (int64_t i = 0; i < out->numel; ++i) {
    const double *row = weights->values + i / SAMPLES * WIDTH;
    double total = 0;
    double running = 0;
    for (int k = 0; k < WIDTH; ++k) total += row[k];
    for (int k = 0; k < WIDTH; ++k) {
      running += row[k];
      out->values[i] += running <= u[i] * total;
    }
  }
  for (int is_negative = 0; is_negative < 2; ++is_negative) {
    for (int k = 0; k < WIDTH; ++k) weights->values[WIDTH + k] = is_negative && k == 50 ? -3 : 0;
    test_upload(weights);
    assert_fails(TEST_RUN(aclnnMultinomial, weights->handle, SAMPLES, true, 7, 4, out->handle),
                 507035, is_negative ? "self holds -3 in row 1" : "row 1 of self sums to 0");
  }
  test_check(out, 0);
}

static void bad_parameters_are_refused(void **state) {
  (void)state;
  aclTensor *out = test_output(ACL_FLOAT16, DIMS(4), TEST_DENSE)->handle;
  aclTensor *integers = test_output(ACL_INT32, DIMS(4), TEST_DENSE)->handle;
  assert_fails(TEST_RUN(aclnnInplaceUniform, out, 2, 1, 0, 0), 161002, "to is 1");
  assert_fails(TEST_RUN(aclnnInplaceUniform, out, NAN, 1, 0, 0), 161002, "from is");
  assert_fails(TEST_RUN(aclnnInplaceUniform, out, 0, 1e6, 0, 0), 161002, "65504");
  assert_fails(TEST_RUN(aclnnInplaceNormal, out, 0, -1, 0, 0), 161002, "std is -1");
  assert_fails(TEST_RUN(aclnnSimThreadExponential, integers, 4, 1, 0, 0), 161002, "int32");
  assert_fails(TEST_RUN(aclnnInplaceNormal, NULL, 0, 1, 0, 0), 161001, "self");
}

int main(void) {
  const struct CMUnitTest cases[] = {
      TEST_CASE(uniform_scales_the_published_first_block),
      TEST_CASE(a_value_depends_only_on_its_position),
      TEST_CASE(draws_follow_their_distributions),
      TEST_CASE(rounding_never_reaches_the_open_end),
      TEST_CASE(another_seed_or_offset_shares_no_value),
      TEST_CASE(an_integer_scales_the_high_half_of_its_block),
      TEST_CASE(dropout_keeps_the_draws_that_reach_its_probability),
      TEST_CASE(a_category_is_where_the_running_weight_passes_the_draw),
      TEST_CASE(bad_parameters_are_refused),
  };
  return TEST_MAIN(cases);
}
