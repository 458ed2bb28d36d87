// Compiles every formula for the GPU, on each of its real and integer lanes, and compares the
// kernel with the CPU's loop.
#include <math.h>
#include <stdlib.h>

#include "kernels/map/formula.h"
#include "support/composed.h"

enum { COUNT = 37 };

extern const belay_formula *const formulas[] __asm__("__start_belay_formulas");
extern const belay_formula *const end_of_formulas[] __asm__("__stop_belay_formulas");

static belay_status apply(belay_executor *ex, const belay_value *arguments) {
  const belay_tensor *out = arguments[TEST_OUTPUTS].tensors.items[0];
  const belay_formula *formula = formulas[arguments[TEST_NUMBER].integer];
  return belay_assign(ex, out,
                      belay_map_list(ex, formula, out->dtype, arguments[TEST_INPUTS].tensors));
}

static void check_lane(int64_t index, belay_lane lane) {
  static const belay_operator op = TEST_OPERATOR(apply);
  const belay_formula *formula = formulas[index];
  const aclDataType dtype = belay_lane_dtype(lane);
  test_tensor *x[BELAY_FORMULA_MAX_ARITY];
  const void *inputs[BELAY_FORMULA_MAX_ARITY];
  for (int k = 0; k < formula->arity; ++k) {
    // Sixteenths meet the formulas' thresholds exactly, or miss them by far.
    x[k] = test_input(dtype, DIMS(COUNT), TEST_DENSE, -20, 40);
    for (int i = 0; lane != BELAY_LANE_I64 && i < COUNT; ++i)
      x[k]->values[i] = rint(x[k]->values[i]) / 16;
    test_upload(x[k]);
    void *elements = test_allocate(COUNT, sizeof(double));
    assert_ok(belay_convert(x[k]->values, ACL_DOUBLE, COUNT, dtype, elements));
    inputs[k] = elements;
  }
  test_tensor *y = test_output(dtype, DIMS(COUNT), TEST_DENSE);
  assert_ok(test_prepare(&op, test_list(x, (size_t)formula->arity), NULL, TEST_LIST(y), index));
  assert_ok(test_launch());
  void *expected = test_allocate(COUNT, sizeof(double));
  belay_formula_loop_for(formula, lane)(COUNT, expected, inputs, 0);
  assert_ok(belay_convert(expected, dtype, COUNT, ACL_DOUBLE, y->values));
  test_check(y, lane == BELAY_LANE_F32 ? 1e-5 : lane == BELAY_LANE_F64 ? 1e-12 : 0);
}

static void agrees_with_the_cpu(void **state) {
  const belay_formula *const *formula = *state;
  for (belay_lane lane = BELAY_LANE_F32; lane <= BELAY_LANE_I64; ++lane)
    if ((*formula)->bodies[lane]) check_lane(formula - formulas, lane);
}

int main(void) {
  const size_t count = (size_t)(end_of_formulas - formulas);
  size_t chosen = 0;
  struct CMUnitTest *tests = calloc(count, sizeof *tests);
  for (size_t i = 0; i < count; ++i)
    if (test_is_in_share())
      tests[chosen++] = (struct CMUnitTest){formulas[i]->name, agrees_with_the_cpu, NULL,
                                            test_teardown, (void *)&formulas[i]};
  const int failures = _cmocka_run_group_tests("formulas", tests, chosen, test_start, test_stop);
  free(tests);
  return failures != 0;
}
