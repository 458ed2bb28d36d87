// Fused and unfused, cached and uncached, repeated and fresh runs of random graphs give the same
// bits, whatever the arguments' layouts and however they overlap.
#include <stdlib.h>
#include <string.h>

#include "acl/acl.h"
#include "belay/cache.h"
#include "executor/state.h"
#include "kernels/convert.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/walk.h"
#include "support/composed.h"
#include "support/device.h"

enum { GRAPHS = 400, MOST_STEPS = 40, INPUTS = 3, OUTPUTS = 2 };

static const aclDataType dtypes[] = {ACL_FLOAT, ACL_FLOAT,  ACL_FLOAT16,
                                     ACL_BF16,  ACL_DOUBLE, ACL_INT32};

// A running sum, so that each output depends on the order of its operand's elements.
static belay_status run_scan(const belay_call *call) {
  const belay_view *x = &call->inputs[0];
  const belay_view *y = &call->outputs[0];
  const bool accumulates = *(const bool *)call->params;
  belay_walk walk;
  belay_walk_init(&walk, x->dims, x->rank);
  belay_walk_add(&walk, x->strides);
  belay_walk_add(&walk, y->strides);
  belay_walk_seek(&walk, 0);
  float sum = 0;
  for (int64_t i = 0; i < x->numel; ++i, belay_walk_next(&walk)) {
    float term = 0;
    float old = 0;
    BELAY_TRY(belay_convert(belay_view_at(x, walk.offsets[0]), x->dtype, 1, ACL_FLOAT, &term));
    if (accumulates)
      BELAY_TRY(belay_convert(belay_view_at(y, walk.offsets[1]), y->dtype, 1, ACL_FLOAT, &old));
    sum = sum / 2 + term + old;
    BELAY_TRY(belay_convert(&sum, ACL_FLOAT, 1, y->dtype, belay_view_at(y, walk.offsets[1])));
  }
  return BELAY_OK;
}

static belay_status run_dense_scan(const belay_call *call) {
  for (const belay_view *view = call->inputs; view <= call->outputs; ++view)
    if (view->dtype != ACL_FLOAT || !belay_strides_are_dense(view->dims, view->strides, view->rank))
      return belay_fail(BELAY_KERNEL_FAULT, "a dense float32 kernel was given something else");
  return run_scan(call);
}

static const belay_kernel scans[] = {
    {.name = "dense", .run = run_dense_scan},
    {.name = "strided", .run = run_scan, .strided = BELAY_ALL_OPERANDS},
    {.name = "flexible",
     .run = run_scan,
     .flags = BELAY_KERNEL_IN_PLACE,
     .strided = BELAY_ALL_OPERANDS,
     .converts = BELAY_ALL_OPERANDS},
    {.name = "dense update", .run = run_dense_scan, .updates = BELAY_OUTPUT(0)},
    {.name = "strided update",
     .run = run_scan,
     .strided = BELAY_ALL_OPERANDS,
     .converts = BELAY_ALL_OPERANDS,
     .updates = BELAY_OUTPUT(0)},
};

// Every value is a cube of one size, so that any of them fits anywhere.
typedef struct grower {
  belay_executor *ex;
  unsigned seed;
  const belay_shape *cube;
  const belay_tensor *values[INPUTS + 1 + MOST_STEPS];
  int count;
} grower;

static int draw(grower *g, int bound) { return rand_r(&g->seed) / 16 % bound; }

static const belay_tensor *rearranged(grower *g, const belay_tensor *x) {
  const int64_t n = g->cube->dims[0];
  const int dim = draw(g, 3);
  switch (draw(g, 12)) {
    case 0: return belay_transpose(g->ex, x, dim, draw(g, 3));
    case 1: return belay_slice(g->ex, x, dim, n - 1, n, -1);
    case 2:
      return belay_broadcast(g->ex, belay_slice(g->ex, x, dim, draw(g, (int)n), 1, 1), g->cube);
    case 3:
      x = belay_transpose(g->ex, belay_reshape(g->ex, x, BELAY_SHAPE(n * n, n)), 0, 1);
      return belay_reshape(g->ex, x, g->cube);
    default: return x;
  }
}

// Recent values are likelier, which makes long chains.
static const belay_tensor *pick(grower *g) {
  const int back = draw(g, 3) ? draw(g, 2) : draw(g, g->count);
  return rearranged(g, g->values[g->count - 1 - back]);
}

static const belay_tensor *rolled(grower *g, aclDataType dtype) {
  const int64_t n = g->cube->dims[0];
  const int64_t shift = draw(g, (int)n);
  const belay_tensor *y = belay_temporary(g->ex, dtype, g->cube);
  belay_copy(g->ex, belay_slice(g->ex, y, 1, 0, shift, 1),
             belay_slice(g->ex, pick(g), 1, n - shift, shift, 1));
  belay_copy(g->ex, belay_slice(g->ex, y, 1, shift, n - shift, 1),
             belay_slice(g->ex, pick(g), 1, 0, n - shift, 1));
  return y;
}

static const belay_tensor *scanned(grower *g) {
  const belay_kernel *kernel = &scans[draw(g, BELAY_COUNT_OF(scans))];
  const bool accumulates = kernel->updates != 0;
  const belay_tensor *x = belay_cast(g->ex, pick(g), ACL_FLOAT);
  const belay_tensor *y = accumulates ? belay_clone(g->ex, pick(g), ACL_FLOAT)
                                      : belay_temporary(g->ex, ACL_FLOAT, g->cube);
  belay_record(g->ex, kernel, .inputs = BELAY_TENSORS(x), .outputs = BELAY_TENSORS(y),
               BELAY_PARAMS(accumulates));
  return y;
}

static const belay_tensor *grow(grower *g, const belay_tensor *updated) {
  const aclDataType dtype = dtypes[draw(g, BELAY_COUNT_OF(dtypes))];
  const belay_tensor *a = pick(g);
  const belay_tensor *b = pick(g);
  switch (draw(g, 10)) {
    case 0: return belay_clone(g->ex, a, dtype);
    case 1: return belay_map(g->ex, &belay_formula_sub, dtype, a, b);
    case 2: return belay_map(g->ex, &belay_formula_mul, dtype, a, belay_real(g->ex, 0.7));
    case 3: return belay_map(g->ex, &belay_formula_where, dtype, a, b, pick(g));
    case 4:
      b = belay_map(g->ex, &belay_formula_neg, dtype, belay_select(g->ex, b, 0, 0));
      return belay_map(g->ex, &belay_formula_add, dtype, a, b);
    case 5: return rolled(g, dtype);
    case 6: belay_assign(g->ex, updated, belay_clone(g->ex, a, updated->dtype)); return updated;
    default: return scanned(g);
  }
}

static belay_status random_graph(belay_executor *ex, const belay_value *arguments) {
  const belay_tensor *updated = arguments[TEST_UPDATED].tensors.items[0];
  grower g = {ex, (unsigned)arguments[TEST_NUMBER].integer, &updated->shape, {updated}, 1};
  for (int i = 0; i < INPUTS; ++i) g.values[g.count++] = arguments[TEST_INPUTS].tensors.items[i];
  for (int steps = draw(&g, draw(&g, 2) ? 4 : MOST_STEPS); steps >= 0; --steps) {
    const belay_tensor *value = grow(&g, updated);
    g.values[g.count++] = value;
  }
  for (int i = 0; i < OUTPUTS; ++i)
    belay_assign(ex, arguments[TEST_OUTPUTS].tensors.items[i], pick(&g));
  return belay_executor_status(ex);
}

static const belay_operator random_graph_op = TEST_OPERATOR(random_graph);

typedef struct trial {
  int64_t seed;
  test_tensor *inputs[INPUTS];
  test_tensor *written[1 + OUTPUTS];  // the updated tensor, then the outputs
  double *expected[1 + OUTPUTS];
} trial;

static void prepare(const trial *t) {
  assert_ok(test_prepare(&random_graph_op, test_list(t->inputs, INPUTS), test_list(t->written, 1),
                         test_list(t->written + 1, OUTPUTS), t->seed));
}

static void launch_and_compare(trial *t) {
  for (int i = 0; i <= OUTPUTS; ++i) test_upload(t->written[i]);
  assert_ok(test_launch());
  for (int i = 0; i <= OUTPUTS; ++i) {
    double *actual = test_download(t->written[i]);
    if (!t->expected[i]) t->expected[i] = actual;
    if (memcmp(actual, t->expected[i], (size_t)t->written[i]->numel * sizeof *actual) != 0)
      fail_msg("graph %d differs in result %d", (int)t->seed, i);
  }
}

static void set_fusion(const char *value) {
  setenv("BELAY_FUSE", value, 1);
  belay_cache_clear();
}

static int32_t task_count(void) {
  return ((belay_executor *)test_executor)->state->plan->program.task_count;
}

static test_tensor *random_cube(int64_t n) {
  return test_input(dtypes[test_random() % BELAY_COUNT_OF(dtypes)], DIMS(n, n, n),
                    test_any_layout(), -3, 3);
}

static void every_way_of_running_gives_the_same_bits(void **state) {
  (void)state;
  int64_t unfused_tasks = 0;
  int64_t fused_tasks = 0;
  // Each graph has a dozen new chains, which a GPU must compile.
  const int graphs = test_is_on_gpu() ? GRAPHS / 20 : GRAPHS;
  for (int graph = 0; graph < graphs; ++graph) {
    const int64_t n = graph % 40 == 0 ? 17 : test_random_integer(1, 5);
    trial t = {.seed = test_random_integer(0, INT32_MAX)};
    for (int i = 0; i < INPUTS; ++i) t.inputs[i] = random_cube(n);
    for (int i = 0; i <= OUTPUTS; ++i) t.written[i] = random_cube(n);
    t.inputs[0] =
        test_input_values(t.written[1]->dtype, DIMS(n, n, n), TEST_DENSE, t.written[1]->values);

    set_fusion("0");
    prepare(&t);
    unfused_tasks += task_count();
    launch_and_compare(&t);

    set_fusion("1");
    prepare(&t);
    fused_tasks += task_count();
    launch_and_compare(&t);

    const uint64_t hits = belay_cache_read_counts().hits;
    prepare(&t);
    assert_int_equal(belay_cache_read_counts().hits, hits + 1);
    assert_ok(aclSetAclOpExecutorRepeatable(test_executor));
    launch_and_compare(&t);
    launch_and_compare(&t);
    assert_ok(aclDestroyAclOpExecutor(test_executor));

    // The first output starts with the values of the first input, so it can stand in for it.
    t.inputs[0] = t.written[1];
    prepare(&t);
    launch_and_compare(&t);
    test_release_all();
  }
  assert_true(fused_tasks < unfused_tasks * 3 / 4);
}

int main(void) {
  const struct CMUnitTest tests[] = {TEST_CASE(every_way_of_running_gives_the_same_bits)};
  return TEST_MAIN(tests);
}
