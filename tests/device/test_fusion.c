// Launches that are fused in a queue leave the same bits as when each runs alone.
#include <string.h>

#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_cast.h"
#include "aclnnop/aclnn_foreach_mul_list.h"
#include "aclnnop/aclnn_index_select.h"
#include "aclnnop/aclnn_mul.h"
#include "aclnnop/aclnn_relu.h"
#include "aclnnop/aclnn_sin.h"
#include "aclnnop/aclnn_tanh.h"
#include "belay/cache.h"
#include "device/cpu/fusion.h"
#include "device/queue.h"
#include "kernels/convert.h"
#include "runtime/stream.h"
#include "support/gate.h"
#include "support/tensors.h"

enum {
  COUNT = 3 * 7 * 7 * 331,
  SLOTS = 7,
  SLOT_BYTES = 4 * COUNT,
  MEMORY_BYTES = (SLOTS + 2) * SLOT_BYTES,
  WORKSPACE_BYTES = 8 << 20,
};

static char *memory;
static void *workspace;
// Launches that touch much memory are run in shorter spans. This is such a launch's, or null.
static test_tensor *ballast;

static uint64_t joined_count(void) {
  belay_stream *stream = NULL;
  assert_ok(belay_stream_find(test_stream(), &stream));
  return ((const belay_fusion *)belay_queue_state(stream->queue))->joined_count;
}

// Null for the defaults.
static void turn_off(const char *setting) {
  unsetenv("BELAY_FUSE");
  unsetenv("BELAY_FUSE_LAUNCHES");
  if (setting) setenv(setting, "0", 1);
  belay_cache_clear();
}

static void launch(aclnnStatus phase_one, test_phase_two phase_two) {
  assert_ok(phase_one);
  assert_in_range(test_workspace_size, 0, WORKSPACE_BYTES);
  assert_ok(phase_two(workspace, WORKSPACE_BYTES, test_executor, test_stream()));
}

#define LAUNCH(op, ...) \
  launch(op##GetWorkspaceSize(__VA_ARGS__, &test_workspace_size, &test_executor), op)

// ---- Random launches

typedef enum layout { DENSE, TRANSPOSED, GAPPED, REPEATED_ROW, REPEATED_COLUMN, ONE_VALUE } layout;

typedef struct operand {
  aclDataType dtype;
  layout layout;
  int64_t offset_bytes;
} operand;

typedef enum action { ADD, MUL, SCALE, RELU, TANH, SIN, CAST, FOREACH, FILL, MARK, ACTIONS } action;

typedef struct step {
  action action;
  int64_t columns;
  operand in[2];
  operand out[2];
} step;

static bool chance(int one_in) { return test_random_integer(1, one_in) == 1; }

// Slots are used again and again, as a caching allocator's blocks are, and not always whole.
static operand any_operand(layout last) {
  operand x = {ACL_FLOAT, DENSE, test_random_integer(0, SLOTS - 1) * SLOT_BYTES};
  if (chance(10)) x.dtype = chance(2) ? ACL_FLOAT16 : ACL_BF16;
  if (chance(5)) x.layout = (layout)test_random_integer(0, last);
  if (chance(14)) x.offset_bytes += 4 * test_random_integer(1, chance(2) ? 20 : COUNT - 1);
  return x;
}

static step any_step(const step *previous) {
  static const int64_t columns[] = {COUNT, 3, 49, 331, COUNT / 7};
  step next = {(action)test_random_integer(0, chance(4) ? ACTIONS - 1 : FOREACH),
               columns[test_random_integer(0, BELAY_COUNT_OF(columns) - 1)],
               {any_operand(ONE_VALUE), any_operand(ONE_VALUE)},
               {any_operand(GAPPED)}};
  if (previous && !chance(3)) next.in[0] = previous->out[0];
  if (chance(4) && next.in[0].layout <= GAPPED) next.out[0] = next.in[0];
  if (next.action == RELU) next.in[0].dtype = next.out[0].dtype;
  if (next.action == FOREACH) {
    next.in[0].dtype = next.in[1].dtype = ACL_FLOAT;
    next.out[0] = (operand){ACL_FLOAT, DENSE, test_random_integer(0, 2) * SLOT_BYTES};
    next.out[1] = (operand){ACL_FLOAT, DENSE, test_random_integer(3, SLOTS - 1) * SLOT_BYTES};
  }
  return next;
}

static aclTensor *describe(operand x, int64_t columns) {
  const int64_t dims[] = {COUNT / columns, columns};
  const int64_t strides[][2] = {{columns, 1}, {1, dims[0]}, {2 * columns, 2},
                                {0, 1},       {1, 0},       {0, 0}};
  return aclCreateTensor(dims, 2, x.dtype, strides[x.layout], 0, ACL_FORMAT_ND,
                         (int64_t[]){2 * (int64_t)COUNT}, 1, memory + x.offset_bytes);
}

static void submit_foreach(const step *s) {
  const operand members[][2] = {
      {s->in[0], s->out[0]}, {s->in[1], s->in[0]}, {s->out[0], s->out[1]}};
  aclTensorList *lists[3];
  for (int i = 0; i < 3; ++i)
    lists[i] = aclCreateTensorList((const aclTensor *[]){describe(members[i][0], s->columns),
                                                         describe(members[i][1], s->columns)},
                                   2);
  LAUNCH(aclnnForeachMulList, lists[0], lists[1], lists[2]);
  for (int i = 0; i < 3; ++i) assert_ok(aclDestroyTensorList(lists[i]));
}

static void submit(const step *s, aclrtEvent event) {
  aclTensor *x = describe(s->in[0], s->columns), *y = describe(s->in[1], s->columns);
  aclTensor *out = describe(s->out[0], s->columns);
  switch (s->action) {
    case ADD: LAUNCH(aclnnAdd, x, y, test_scalar(ACL_FLOAT, -0.75), out); break;
    case MUL: LAUNCH(aclnnMul, x, y, out); break;
    case SCALE: LAUNCH(aclnnMuls, x, test_scalar(ACL_FLOAT, (double)s->columns), out); break;
    case RELU: LAUNCH(aclnnRelu, x, out); break;
    case TANH: LAUNCH(aclnnTanh, x, out); break;
    case SIN: LAUNCH(aclnnSin, x, out); break;
    case CAST: LAUNCH(aclnnCast, x, s->out[0].dtype, out); break;
    case FOREACH: submit_foreach(s); break;
    case FILL:
      assert_ok(aclrtMemsetAsync(memory + s->out[0].offset_bytes, 999, 60, 999, test_stream()));
      break;
    default: assert_ok(aclrtRecordEvent(event, test_stream()));
  }
  assert_ok(aclDestroyTensor(x));
  assert_ok(aclDestroyTensor(y));
  assert_ok(aclDestroyTensor(out));
}

static void run_steps(const step *steps, int64_t count, bool as_graph, const float *initial) {
  memcpy(memory, initial, MEMORY_BYTES);
  aclrtEvent event = NULL;
  assert_ok(aclrtCreateEventExWithFlag(&event, ACL_EVENT_SYNC));
  gate held;
  if (as_graph)
    assert_ok(aclmdlRICaptureBegin(test_stream(), ACL_MODEL_RI_CAPTURE_MODE_RELAXED));
  else
    close_gate(&held, test_stream());
  if (ballast) LAUNCH(aclnnInplaceRelu, ballast->handle);
  for (int64_t i = 0; i < count; ++i) submit(&steps[i], event);
  if (as_graph) {
    aclmdlRI graph = NULL;
    assert_ok(aclmdlRICaptureEnd(test_stream(), &graph));
    assert_ok(aclmdlRIExecuteAsync(graph, test_stream()));
    assert_ok(aclmdlRIDestroy(graph));
  }
  open_gate_and_wait(&held, test_stream());
  assert_ok(aclrtDestroyEvent(event));
}

static void test_random_launches_keep_their_bits(void **state) {
  (void)state;
  enum { ROUNDS = 150, MOST_STEPS = 24 };
  memory = test_allocate_device(MEMORY_BYTES);
  workspace = test_allocate_device(WORKSPACE_BYTES);
  float *initial = test_allocate(1, MEMORY_BYTES);
  char *expected = test_allocate(1, MEMORY_BYTES);
  for (int i = 0; i < MEMORY_BYTES / 4; ++i)
    initial[i] = (float)test_random_integer(-(1 << 22), 1 << 22) / (1 << 21);
  test_tensor *large = test_output(ACL_FLOAT, DIMS(1 << 20), TEST_DENSE);
  uint64_t joined[2] = {0};
  for (int round = 0; round < ROUNDS; ++round) {
    step steps[MOST_STEPS];
    ballast = chance(2) ? large : NULL;
    const int64_t count = test_random_integer(2, MOST_STEPS);
    for (int64_t i = 0; i < count; ++i) steps[i] = any_step(i > 0 ? &steps[i - 1] : NULL);
    const uint64_t before = joined_count();
    turn_off(round % 3 ? "BELAY_FUSE_LAUNCHES" : "BELAY_FUSE");
    run_steps(steps, count, false, initial);
    assert_int_equal(joined_count(), before);
    memcpy(expected, memory, MEMORY_BYTES);
    turn_off(NULL);
    run_steps(steps, count, round % 2, initial);
    for (int i = 0; i < MEMORY_BYTES; i += 4)
      if (memcmp(memory + i, expected + i, 4) != 0)
        fail_msg("round %d: byte %d holds %08x, not %08x", round, i, *(unsigned *)(memory + i),
                 *(unsigned *)(expected + i));
    joined[round % 2] += joined_count() - before;
  }
  assert_true(joined[0] > ROUNDS && joined[1] > ROUNDS);
}

// ---- Particular cases

static test_tensor *numbers(int64_t count) {
  return test_input(ACL_FLOAT, DIMS(count), TEST_DENSE, -1, 1);
}

static void double_it(test_tensor *x) {
  LAUNCH(aclnnInplaceMuls, x->handle, test_scalar(ACL_FLOAT, 2));
  for (int64_t i = 0; i < x->numel; ++i) x->values[i] *= 2;
}

// As an optimizer's are: the first step for every tensor, then the second.
static void test_interleaved_chains_each_get_a_pass(void **state) {
  (void)state;
  enum { TENSORS = 5, STEPS = 4 };
  test_tensor *tensors[TENSORS];
  for (int i = 0; i < TENSORS; ++i) tensors[i] = numbers(COUNT + i / 2);
  const uint64_t before = joined_count();
  gate held;
  close_gate(&held, test_stream());
  for (int i = 0; i < STEPS * TENSORS; ++i) double_it(tensors[i % TENSORS]);
  open_gate_and_wait(&held, test_stream());
  assert_int_equal(joined_count() - before, (STEPS - 1) * TENSORS);
  for (int i = 0; i < TENSORS; ++i) test_check(tensors[i], 0);
}

static void test_outputs_that_pass_the_caches_are_all_written(void **state) {
  (void)state;
  test_tensor *x = numbers(BELAY_UNCACHED_BYTES / 4 + 77);
  test_tensor *y = test_output(ACL_FLOAT, x->shape, TEST_PADDED);
  test_tensor *z = test_output(ACL_FLOAT, x->shape, TEST_DENSE);
  const uint64_t before = joined_count();
  gate held;
  close_gate(&held, test_stream());
  LAUNCH(aclnnRelu, x->handle, y->handle);
  LAUNCH(aclnnAdd, x->handle, y->handle, test_scalar(ACL_FLOAT, 1), z->handle);
  for (int64_t i = 0; i < x->numel; ++i) {
    y->values[i] = x->values[i] > 0 ? x->values[i] : 0;
    z->values[i] = x->values[i] + y->values[i];
  }
  double_it(y);
  open_gate_and_wait(&held, test_stream());
  assert_int_equal(joined_count() - before, 1);
  test_check(y, 0);
  test_check(z, 0);
}

static void test_a_fault_still_stops_the_launches_after_it(void **state) {
  (void)state;
  test_tensor *x = numbers(COUNT), *picked = numbers(1);
  test_tensor *index = test_input_values(ACL_INT64, DIMS(1), TEST_DENSE, (double[]){COUNT});
  assert_ok(aclrtSetStreamFailureMode(test_stream(), ACL_STOP_ON_FAILURE));
  gate held;
  close_gate(&held, test_stream());
  double_it(x);
  double_it(x);
  LAUNCH(aclnnIndexSelect, x->handle, 0, index->handle, picked->handle);
  for (int i = 0; i < 2; ++i) LAUNCH(aclnnInplaceMuls, x->handle, test_scalar(ACL_FLOAT, 3));
  held.open = 1;
  assert_int_not_equal(aclrtSynchronizeStream(test_stream()), ACL_SUCCESS);
  assert_non_null(strstr(aclGetRecentErrMsg(), "aclnnIndexSelect"));
  assert_ok(aclrtSetStreamFailureMode(test_stream(), ACL_CONTINUE_ON_FAILURE));
  test_check(x, 0);
}

// The backlog is long enough to go round the queue's ring, and to need several plans.
static void test_a_long_backlog_runs_each_launch_once(void **state) {
  (void)state;
  enum { LAUNCHES = 12000 };
  test_tensor *x = test_input(ACL_INT32, DIMS(COUNT), TEST_DENSE, -9, 9);
  const aclScalar *one = test_scalar(ACL_INT32, 1);
  for (int i = 0; i < LAUNCHES; ++i) LAUNCH(aclnnInplaceAdds, x->handle, one, one);
  for (int64_t i = 0; i < COUNT; ++i) x->values[i] += LAUNCHES;
  test_check(x, 0);
}

int main(void) {
  setenv("BELAY_THREADS", "3", 1);
  setenv("BELAY_CHIP_LIMITS", "off", 1);
  const struct CMUnitTest cases[] = {
      TEST_CASE(test_interleaved_chains_each_get_a_pass),
      TEST_CASE(test_outputs_that_pass_the_caches_are_all_written),
      TEST_CASE(test_a_fault_still_stops_the_launches_after_it),
      TEST_CASE(test_a_long_backlog_runs_each_launch_once),
      TEST_CASE(test_random_launches_keep_their_bits),
  };
  return TEST_MAIN(cases);
}
