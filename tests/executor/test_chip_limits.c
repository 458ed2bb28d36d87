// Each kind of limit by chip, with a twin that is right.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_add_rms_norm.h"
#include "aclnnop/aclnn_avgpool2d.h"
#include "aclnnop/aclnn_batch_matmul.h"
#include "aclnnop/aclnn_cast.h"
#include "aclnnop/aclnn_cat.h"
#include "aclnnop/aclnn_convolution.h"
#include "aclnnop/aclnn_copy.h"
#include "aclnnop/aclnn_cos.h"
#include "aclnnop/aclnn_expm1.h"
#include "aclnnop/aclnn_flip.h"
#include "aclnnop/aclnn_gelu.h"
#include "aclnnop/aclnn_masked_fill_scalar.h"
#include "aclnnop/aclnn_matmul.h"
#include "aclnnop/aclnn_max_pool.h"
#include "aclnnop/aclnn_mish.h"
#include "aclnnop/aclnn_mv.h"
#include "aclnnop/aclnn_sum.h"
#include "executor/chip_findings.h"
#include "support/tensors.h"

static aclTensor *laid_out(aclDataType dtype, test_dims shape, test_layout layout) {
  return test_input(dtype, shape, layout, 0, 1)->handle;
}

static aclTensor *ones(aclDataType dtype, test_dims shape) {
  return laid_out(dtype, shape, TEST_DENSE);
}

// For the types and formats that test_input lacks. The caller destroys it.
static aclTensor *described(aclDataType dtype, aclFormat format, test_dims shape) {
  return aclCreateTensor(shape.dims, (uint64_t)shape.rank, dtype, NULL, 0, format, shape.dims,
                         (uint64_t)shape.rank, test_allocate_device(4096));
}

static int multiply(aclDataType dtype, int8_t cube_math_type) {
  const test_dims shape = DIMS(4, 4);
  return TEST_RUN(aclnnMatmul, ones(dtype, shape), ones(dtype, shape), ones(dtype, shape),
                  cube_math_type);
}

static int gelu(aclDataType dtype, aclDataType out_dtype) {
  return TEST_RUN(aclnnGelu, ones(dtype, DIMS(4)), ones(out_dtype, DIMS(4)));
}

static int mish(aclDataType dtype) {
  return TEST_RUN(aclnnMish, ones(dtype, DIMS(4)), ones(dtype, DIMS(4)));
}

static void a_refusal_names_the_chip_the_argument_and_who_would_take_it(void **state) {
  (void)state;
  use_chip("Ascend310P1", "on");
  assert_fails(gelu(ACL_BF16, ACL_BF16), 161002,
               "self has type bfloat16, but must have type float16 or float32. The 310P refuses "
               "this, according to the manual 8.3.RC1.alpha003. The A2 and A3 would take it.");
  assert_ok(gelu(ACL_FLOAT16, ACL_FLOAT16));
  use_chip("A2", "on");
  assert_fails(multiply(ACL_DOUBLE, 0), 161002, "No chip is known to take it");
  assert_ok(multiply(ACL_FLOAT, 0));
  assert_findings(0, "");
}

static void a_cached_plan_does_not_carry_over_to_another_chip(void **state) {
  (void)state;
  use_chip("A3", "on");
  assert_ok(gelu(ACL_BF16, ACL_BF16));
  use_chip("910A", "off");
  assert_ok(gelu(ACL_BF16, ACL_BF16));
  use_chip("Ascend910B", "on");
  assert_fails(gelu(ACL_BF16, ACL_BF16), 161002, "The 910A refuses");
}

static void with_limits_off_nothing_is_refused_or_reported(void **state) {
  (void)state;
  use_chip("all", "off");
  assert_ok(multiply(ACL_DOUBLE, 0));
  assert_ok(mish(ACL_DOUBLE));
  assert_findings(0, "");
}

static void weak_evidence_gives_a_finding_at_every_call(void **state) {
  (void)state;
  use_chip("A2", "on");
  assert_ok(mish(ACL_FLOAT));
  assert_findings(0, "");
  assert_ok(mish(ACL_DOUBLE));
  assert_ok(mish(ACL_DOUBLE));
  assert_findings(2, "The A2 may refuse this, according to torch-npu's docs");
}

static void all_reports_each_other_chip_once(void **state) {
  (void)state;
  use_chip("all", "on");
  assert_ok(multiply(ACL_FLOAT16, 0));
  assert_findings(0, "");
  assert_ok(multiply(ACL_BF16, 0));
  assert_findings(1, "The 910A and 310P would refuse this");
  assert_fails(multiply(ACL_DOUBLE, 0), 161002, "The A2 refuses this");
}

static void an_operator_with_no_row_takes_no_bfloat16_on_the_older_chips(void **state) {
  (void)state;
  use_chip("310P", "on");
  assert_fails(mish(ACL_BF16), 161002, "self has type bfloat16, but must not");
  assert_ok(mish(ACL_FLOAT16));
}

static void a_twin_in_place_follows_its_operator(void **state) {
  (void)state;
  use_chip("A2", "on");
  assert_fails(TEST_RUN(aclnnInplaceExpm1, ones(ACL_DOUBLE, DIMS(4))), 161002, "refuses this");
  assert_ok(TEST_RUN(aclnnInplaceExpm1, ones(ACL_FLOAT, DIMS(4))));
}

static void masks_members_and_arguments_that_are_types_have_lists(void **state) {
  (void)state;
  use_chip("910A", "on");
  aclTensor *x = ones(ACL_FLOAT, DIMS(4));
  aclScalar *value = test_scalar(ACL_FLOAT, 1);
  assert_fails(TEST_RUN(aclnnInplaceMaskedFillScalar, x, ones(ACL_UINT8, DIMS(4)), value), 161002,
               "mask has type uint8, but must have type bool");
  assert_ok(TEST_RUN(aclnnInplaceMaskedFillScalar, x, ones(ACL_BOOL, DIMS(4)), value));

  assert_fails(TEST_RUN(aclnnCast, x, ACL_UINT32, ones(ACL_UINT32, DIMS(4))), 161002,
               "dtype is uint32, but must be ");
  assert_ok(TEST_RUN(aclnnCast, ones(ACL_UINT32, DIMS(4)), ACL_FLOAT, x));

  test_tensor *parts[] = {test_input(ACL_INT64, DIMS(2), TEST_DENSE, 0, 1),
                          test_input(ACL_UINT64, DIMS(2), TEST_DENSE, 0, 1)};
  assert_fails(TEST_RUN(aclnnCat, test_list(parts, 2), 0, ones(ACL_INT64, DIMS(4))), 161002,
               "tensors[1] has type uint64");
  assert_ok(TEST_RUN(aclnnCat, test_list(parts, 1), 0, ones(ACL_INT64, DIMS(2))));
}

static void a_refusal_has_the_code_that_the_hardware_gave(void **state) {
  (void)state;
  aclTensor *to = described(ACL_FLOAT8_E4M3FN, ACL_FORMAT_ND, DIMS(4));
  aclTensor *from = described(ACL_FLOAT8_E4M3FN, ACL_FORMAT_ND, DIMS(4));
  use_chip("A2", "on");
  assert_fails(TEST_RUN(aclnnInplaceCopy, to, from), 561103, "self has type float8_e4m3fn");
  use_chip("A2", "off");
  assert_ok(TEST_RUN(aclnnInplaceCopy, to, from));
  aclDestroyTensor(to);
  aclDestroyTensor(from);
}

static void what_a_client_runs_overrules_the_manual(void **state) {
  (void)state;
  use_chip("310P", "on");
  test_tensor *x = test_input(ACL_FLOAT, DIMS(4), TEST_DENSE, 0, 1);
  aclTensor *out = ones(ACL_FLOAT, DIMS(4));
  assert_ok(TEST_RUN(aclnnAdd, x->handle, x->handle, test_scalar(ACL_FLOAT, 1), out));
  assert_findings(0, "");
  assert_ok(TEST_RUN(aclnnSum, test_list(&x, 1), out));
  assert_findings(1, "this operator is not on every chip. The 310P may refuse");
}

static int product_with_vector(aclDataType dtype) {
  return TEST_RUN(aclnnMv, ones(dtype, DIMS(2, 2)), ones(dtype, DIMS(2)), ones(dtype, DIMS(2)), 0);
}

static void sources_that_disagree_turn_a_refusal_into_a_finding(void **state) {
  (void)state;
  use_chip("A2", "on");
  assert_fails(product_with_vector(ACL_DOUBLE), 161002, "refuses this");
  assert_ok(product_with_vector(ACL_FLOAT16));
  assert_findings(0, "");
  assert_ok(product_with_vector(ACL_BF16));
  assert_findings(1, "may refuse");
}

static void ranks_end_at_eight_unless_a_row_says_otherwise(void **state) {
  (void)state;
  use_chip("A2", "on");
  const test_dims nine = DIMS(2, 1, 1, 1, 1, 1, 1, 1, 2);
  const test_dims eight = DIMS(2, 1, 1, 1, 1, 1, 1, 2);
  const test_dims seven = DIMS(1, 1, 1, 1, 1, 2, 2);
  aclIntArray *dims = test_ints(DIMS(0));
  assert_fails(TEST_RUN(aclnnFlip, ones(ACL_FLOAT, nine), dims, ones(ACL_FLOAT, nine)), 161002,
               "but must have at most 8 dimensions");
  assert_ok(TEST_RUN(aclnnFlip, ones(ACL_FLOAT, eight), dims, ones(ACL_FLOAT, eight)));

  assert_fails(TEST_RUN(aclnnInplaceCos, laid_out(ACL_FLOAT, nine, TEST_PERMUTED)), 161002,
               "or the second be contiguous");
  assert_ok(TEST_RUN(aclnnInplaceCos, ones(ACL_FLOAT, nine)));

  aclTensor *x = ones(ACL_FLOAT, seven);
  assert_fails(TEST_RUN(aclnnMatmul, x, x, ones(ACL_FLOAT, seven), 0), 161002, "at most 6");
}

static void an_output_has_the_shape_of_the_result(void **state) {
  (void)state;
  aclTensor *a = ones(ACL_FLOAT, DIMS(1, 2, 2));
  aclTensor *square = ones(ACL_FLOAT, DIMS(2, 2));
  aclScalar *alpha = test_scalar(ACL_FLOAT, 1);
  use_chip("A2", "on");
  assert_fails(TEST_RUN(aclnnBatchMatMul, a, a, square, 0), 161002,
               "out has shape [2, 2], but must have the result's, [1, 2, 2]. The A2 refuses");
  assert_ok(TEST_RUN(aclnnBatchMatMul, a, a, ones(ACL_FLOAT, DIMS(1, 2, 2)), 0));
  assert_fails(TEST_RUN(aclnnInplaceAdd, square, a, alpha), 161002, "self has shape [2, 2]");
  assert_ok(TEST_RUN(aclnnInplaceAdd, a, square, alpha));
  assert_findings(0, "");
  assert_ok(TEST_RUN(aclnnGelu, a, square));
  assert_findings(1, "The A2 may refuse");
  use_chip("A2", "off");
  assert_ok(TEST_RUN(aclnnBatchMatMul, a, a, square, 0));
}

static void an_output_has_the_type_of_its_input(void **state) {
  (void)state;
  use_chip("A2", "on");
  assert_fails(gelu(ACL_FLOAT16, ACL_FLOAT), 161002,
               "out has type float32, but must have the type of self");
  assert_ok(gelu(ACL_FLOAT, ACL_FLOAT));
}

static void the_older_chips_keep_no_float32_in_a_product(void **state) {
  (void)state;
  use_chip("310P", "on");
  assert_fails(multiply(ACL_FLOAT, 0), 161002, "self has type float32 and cubeMathType is 0");
  assert_ok(multiply(ACL_FLOAT, 1));
  assert_ok(multiply(ACL_FLOAT16, 0));
  assert_findings(0, "");
}

static int add_rms_norm(int64_t rows) {
  const test_dims shape = DIMS(rows, 4);
  return TEST_RUN(aclnnAddRmsNorm, ones(ACL_FLOAT, shape), ones(ACL_FLOAT, shape),
                  ones(ACL_FLOAT, DIMS(4)), 1e-6, ones(ACL_FLOAT, shape),
                  ones(ACL_FLOAT, DIMS(rows, 1)), ones(ACL_FLOAT, shape));
}

static int average_pool(aclFormat format) {
  aclTensor *x = described(ACL_FLOAT, format, DIMS(1, 1, 2, 2));
  aclTensor *out = described(ACL_FLOAT, format, DIMS(1, 1, 1, 1));
  aclIntArray *two = test_ints(DIMS(2, 2));
  const int status =
      TEST_RUN(aclnnAvgPool2d, x, two, two, test_ints(DIMS(0, 0)), false, true, 0, 0, out);
  aclDestroyTensor(x);
  aclDestroyTensor(out);
  return status;
}

static int max_pool(int64_t dilation) {
  aclIntArray *one = test_ints(DIMS(1, 1));
  return TEST_RUN(aclnnMaxPool, ones(ACL_FLOAT, DIMS(1, 1, 2, 2)), one, one, 0,
                  test_ints(DIMS(0, 0, 0, 0)), test_ints(DIMS(1, dilation)), 0,
                  ones(ACL_FLOAT, DIMS(1, 1, 2, 2)));
}

static int convolve(int64_t window, bool transposed) {
  aclIntArray *one = test_ints(DIMS(1));
  aclIntArray *zero = test_ints(DIMS(0));
  const int64_t in = transposed ? 1 : window;
  return TEST_RUN(aclnnConvolution, ones(ACL_FLOAT, DIMS(1, 1, in)),
                  ones(ACL_FLOAT, DIMS(1, 1, window)), NULL, one, zero, one, transposed, zero, 1,
                  ones(ACL_FLOAT, DIMS(1, 1, window + 1 - in)), 0);
}

static void sizes_formats_and_values_have_limits(void **state) {
  (void)state;
  use_chip("A2", "on");
  assert_fails(add_rms_norm(0), 161002, "x1 has shape [0, 4], but must have elements");
  assert_ok(add_rms_norm(1));
  assert_fails(average_pool(ACL_FORMAT_ND), 161002, "has format ND, but must have format NCHW or");
  assert_ok(average_pool(ACL_FORMAT_NCHW));
  assert_fails(max_pool(2), 161002, "dilations[1] is 2, but must be 1");
  assert_ok(max_pool(1));
  assert_ok(convolve(255, true));
  assert_ok(convolve(256, false));
  assert_findings(0, "");
  assert_ok(convolve(256, true));
  assert_findings(1, "weight has shape [1, 1, 256] and transposed is 1");
}

static void a_fact_gives_the_rule_for_needing_it(void **state) {
  (void)state;
  const belay_chip_rule rule = belay_chip_rule_needing(BELAY_FACT_STREAMS, 1985, 207008);
  use_chip("A3", "on");
  assert_string_equal(belay_chip_soc_name(), "Ascend910_9391");
  assert_fails(belay_chip_refuse(rule, "too many"), 207008, "The 910A would take it");
  assert_ok(belay_chip_refuse(belay_chip_rule_needing(BELAY_FACT_STREAMS, 1984, 207008), "fits"));
  use_chip("310P", "on");
  assert_int_equal(belay_chip_value(BELAY_FACT_STREAMS), 1024);
  assert_ok(belay_chip_refuse(belay_chip_rule_needing(BELAY_FACT_L1_BYTES, 1 << 30, 0), "assumed"));
  assert_findings(0, "");
}

int main(void) {
  const struct CMUnitTest cases[] = {
      TEST_CASE(a_refusal_names_the_chip_the_argument_and_who_would_take_it),
      TEST_CASE(a_cached_plan_does_not_carry_over_to_another_chip),
      TEST_CASE(with_limits_off_nothing_is_refused_or_reported),
      TEST_CASE(weak_evidence_gives_a_finding_at_every_call),
      TEST_CASE(all_reports_each_other_chip_once),
      TEST_CASE(an_operator_with_no_row_takes_no_bfloat16_on_the_older_chips),
      TEST_CASE(a_twin_in_place_follows_its_operator),
      TEST_CASE(masks_members_and_arguments_that_are_types_have_lists),
      TEST_CASE(a_refusal_has_the_code_that_the_hardware_gave),
      TEST_CASE(what_a_client_runs_overrules_the_manual),
      TEST_CASE(sources_that_disagree_turn_a_refusal_into_a_finding),
      TEST_CASE(ranks_end_at_eight_unless_a_row_says_otherwise),
      TEST_CASE(an_output_has_the_shape_of_the_result),
      TEST_CASE(an_output_has_the_type_of_its_input),
      TEST_CASE(the_older_chips_keep_no_float32_in_a_product),
      TEST_CASE(sizes_formats_and_values_have_limits),
      TEST_CASE(a_fact_gives_the_rule_for_needing_it),
  };
  return TEST_MAIN(cases);
}
