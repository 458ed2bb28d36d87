// What only the CUDA device does: compiling, staging, CUDA graphs, and faults of kernels.
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_convolution.h"
#include "aclnnop/aclnn_index_select.h"
#include "aclnnop/aclnn_mm.h"
#include "aclnnop/aclnn_reduce_sum.h"
#include "device/cuda/engine.h"
#include "runtime/stream.h"
#include "support/composed.h"
#include "support/device.h"

// ---- Counting the driver's calls

static belay_driver_table real;
static struct { _Atomic int loads, kernels, graphs, waits; } calls;

static CUresult load(CUmodule *module, const void *image) {
  ++calls.loads;
  return real.cuModuleLoadData(module, image);
}

static CUresult launch_kernel(CUfunction f, unsigned x, unsigned y, unsigned z, unsigned tx,
                              unsigned ty, unsigned tz, unsigned shared, CUstream stream,
                              void **arguments, void **extra) {
  ++calls.kernels;
  return real.cuLaunchKernel(f, x, y, z, tx, ty, tz, shared, stream, arguments, extra);
}

static CUresult launch_graph(CUgraphExec graph, CUstream stream) {
  ++calls.graphs;
  return real.cuGraphLaunch(graph, stream);
}

static CUresult wait_for(CUstream stream) {
  ++calls.waits;
  return real.cuStreamSynchronize(stream);
}

static int start(void **state) {
  if (test_start(state) != 0) return 1;
  real = belay_driver;
  belay_driver.cuModuleLoadData = load;
  belay_driver.cuLaunchKernel = launch_kernel;
  belay_driver.cuGraphLaunch = launch_graph;
  belay_driver.cuStreamSynchronize = wait_for;
  return 0;
}

// ---- Operands

static test_tensor *vector(int64_t length) {
  return test_input(ACL_FLOAT, DIMS(length), TEST_DENSE, -9, 9);
}

static void queue(aclnnStatus phase_one, test_phase_two phase_two) {
  assert_ok(phase_one);
  void *workspace = test_workspace_size ? test_allocate_device(test_workspace_size) : NULL;
  assert_ok(phase_two(workspace, test_workspace_size, test_executor, test_stream()));
}

#define QUEUE(op, ...) \
  queue(op##GetWorkspaceSize(__VA_ARGS__, &test_workspace_size, &test_executor), op)

// y += alpha * x
static void queue_update(test_tensor *y, const test_tensor *x, double alpha) {
  QUEUE(aclnnInplaceAdd, y->handle, x->handle, test_scalar(ACL_FLOAT, alpha));
}

static void expect_update(test_tensor *y, const test_tensor *x, double alpha) {
  for (int64_t i = 0; i < y->numel; ++i) y->values[i] += alpha * x->values[i];
}

static void update_and_check(int64_t length, double alpha) {
  test_tensor *x = vector(length);
  test_tensor *y = vector(length);
  queue_update(y, x, alpha);
  expect_update(y, x, alpha);
  test_check(y, 1e-5);
}

// ---- Kernels

static void a_kernel_serves_every_size_and_value(void **state) {
  (void)state;
  update_and_check(64, 2);
  calls.loads = 0;
  for (int i = 0; i < 12; ++i)
    update_and_check(test_random_integer(2, 9000), test_random_integer(2, 9) / 4.0 + 1);
  assert_int_equal(calls.loads, 0);
}

static void a_launch_is_one_kernel_and_no_wait(void **state) {
  (void)state;
  test_tensor *x = test_input(ACL_FLOAT16, DIMS(70, 45), TEST_PERMUTED, -9, 9);
  test_tensor *y = test_input(ACL_FLOAT, DIMS(70, 45), TEST_GAPPED, -9, 9);
  calls.kernels = calls.waits = 0;
  for (int i = 0; i < 3; ++i) queue_update(y, x, 2);
  assert_true(calls.kernels == 3 && calls.waits == 0);
  expect_update(y, x, 6);
  test_check(y, 1e-5);
}

// More alignments than a program keeps scripts for, and ones that only the CPU can take.
static void one_plan_runs_at_any_address(void **state) {
  (void)state;
  enum { LENGTH = 21 };
  char *memory = test_allocate_device(512);
  float x[LENGTH];
  float y[LENGTH];
  for (int i = 0; i < LENGTH; ++i) x[i] = (float)i;
  const int64_t length = LENGTH;
  for (int offsets = 0; offsets < 100; ++offsets) {
    char *addresses[] = {memory + offsets % 10, memory + 256 + offsets / 10};
    aclTensor *tensors[2];
    for (int k = 0; k < 2; ++k) {
      test_write(addresses[k], x, sizeof x);
      tensors[k] =
          aclCreateTensor(&length, 1, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, &length, 1, addresses[k]);
    }
    assert_ok(TEST_RUN(aclnnInplaceAdd, tensors[0], tensors[1], test_scalar(ACL_FLOAT, 2)));
    test_read(y, addresses[0], sizeof y);
    for (int i = 0; i < LENGTH; ++i) assert_true(y[i] == 3 * x[i]);
    assert_ok(aclDestroyTensor(tensors[0]) | aclDestroyTensor(tensors[1]));
  }
}

static char *own_path;

static bool run_again_with_cache(const char *folder) {
  const pid_t child = fork();
  if (child == 0) {
    setenv("BELAY_CUDA_CACHE", folder, 1);
    execl(own_path, own_path, "a_launch_is_one*", NULL);
    _exit(1);
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

static void a_damaged_entry_is_rebuilt(void **state) {
  (void)state;
  char folder[] = "/tmp/belay-kernels-XXXXXX";
  char pattern[sizeof folder + 2];
  (void)snprintf(pattern, sizeof pattern, "%s/*", mkdtemp(folder));
  assert_true(run_again_with_cache(folder));
  glob_t found;
  assert_true(glob(pattern, 0, NULL, &found) == 0 && found.gl_pathc == 1);
  const char *path = found.gl_pathv[0];
  struct stat first;
  struct stat later;
  assert_true(stat(path, &first) == 0 && run_again_with_cache(folder));
  assert_true(stat(path, &later) == 0 && later.st_ino == first.st_ino);
  assert_true(truncate(path, first.st_size - 100) == 0 && run_again_with_cache(folder));
  assert_true(stat(path, &later) == 0 && later.st_size == first.st_size);
  assert_int_equal(unlink(path) || rmdir(folder), 0);
  globfree(&found);
}

// ---- Staging

static test_tensor *neighbour;

// Meanwhile, it changes the bytes in the gaps of its output, as another stream might.
static belay_status double_up(const belay_call *call) {
  const belay_view *x = &call->inputs[0];
  const belay_view *y = &call->outputs[0];
  for (int64_t i = 0; i < x->numel; ++i)
    ((float *)y->data)[i * y->strides[0]] = 2 * ((float *)x->data)[i * x->strides[0]];
  return (belay_status)aclrtMemset((float *)neighbour->device + 1, 4, 0, 4);
}

static belay_status plan_double_up(belay_executor *ex, const belay_value *arguments) {
  static const belay_kernel kernel = {"double_up", double_up, .strided = BELAY_ALL_OPERANDS};
  const belay_tensor *all = arguments[TEST_OUTPUTS].tensors.items[0];
  const belay_tensor *even = belay_as_strided(ex, all, BELAY_SHAPE(4), (int64_t[]){2}, 0);
  return belay_record(ex, &kernel, .inputs = arguments[TEST_INPUTS].tensors,
                      .outputs = BELAY_TENSORS(even));
}

static void a_staged_task_writes_back_only_its_elements(void **state) {
  (void)state;
  static const belay_operator op = TEST_OPERATOR(plan_double_up);
  test_tensor *x = vector(4);
  test_tensor *y = neighbour = vector(8);
  queue_update(x, x, 1);
  assert_ok(test_prepare(&op, test_list(&x, 1), NULL, test_list(&y, 1), 0));
  assert_ok(test_launch());
  for (int i = 0; i < 4; ++i) y->values[2 * i] = 4 * x->values[i];
  y->values[1] = 0;
  test_check(y, 0);
}

// ---- What the driver may refuse

static CUresult refuse_rows(const CUDA_MEMCPY2D *rows, CUstream stream) {
  (void)rows, (void)stream;
  return CUDA_ERROR_INVALID_VALUE;
}

static void rows_are_copied_at_a_pitch_that_the_driver_refuses(void **state) {
  (void)state;
  test_tensor *from = vector(15);
  test_tensor *to = vector(9);
  belay_driver.cuMemcpy2DAsync_v2 = refuse_rows;
  const aclError status =
      aclrtMemcpy2d(to->device, 12, from->device, 20, 8, 3, ACL_MEMCPY_DEVICE_TO_DEVICE);
  belay_driver.cuMemcpy2DAsync_v2 = real.cuMemcpy2DAsync_v2;
  assert_ok(status);
  for (int i = 0; i < 6; ++i) to->values[i / 2 * 3 + i % 2] = from->values[i / 2 * 5 + i % 2];
  test_check(to, 0);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the driver's prototype
static CUresult lose_address(unsigned count, unsigned *wanted, void **values, CUdeviceptr address) {
  (void)count, (void)wanted, (void)values, (void)address;
  return CUDA_ERROR_ILLEGAL_ADDRESS;
}

static CUresult lose_copy(CUdeviceptr to, CUdeviceptr from, size_t size_bytes, CUstream stream) {
  (void)to, (void)from, (void)size_bytes, (void)stream;
  return CUDA_ERROR_ILLEGAL_ADDRESS;
}

static void a_lost_context_fails_a_copy(void **state) {
  (void)state;
  const test_tensor *x = vector(1);
  const belay_driver_table working = belay_driver;
  belay_driver.cuPointerGetAttributes = lose_address;
  belay_driver.cuMemcpyAsync = lose_copy;
  const aclError status = aclrtMemcpy(&(float){0}, 4, x->device, 4, ACL_MEMCPY_DEVICE_TO_HOST);
  belay_driver = working;
  assert_fails(status, 507035, "CUDA now refuses");
}

// ---- Graphs

static void begin_capture(void) {
  assert_ok(aclmdlRICaptureBegin(test_stream(), ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
}

static aclmdlRI end_capture(void) {
  aclmdlRI graph = NULL;
  assert_ok(aclmdlRICaptureEnd(test_stream(), &graph));
  calls.graphs = 0;
  return graph;
}

static void replay(aclmdlRI graph, int count) {
  for (int i = 0; i < count; ++i) assert_ok(aclmdlRIExecuteAsync(graph, test_stream()));
}

static void sum_and_check(test_tensor *sum, const test_tensor *x, aclmdlRI graph) {
  assert_ok(aclrtMemsetAsync(sum->device, 4, 0xff, 4, test_stream()));
  replay(graph, 1);
  sum->values[0] = 0;
  for (int64_t i = 0; i < x->numel; ++i) sum->values[0] += x->values[i];
  test_check(sum, 1e-2);
}

static void later_replays_are_one_cuda_graph(void **state) {
  (void)state;
  test_tensor *x = vector(100);
  test_tensor *y = vector(100);
  test_tensor *copy = test_output(ACL_FLOAT, DIMS(100), TEST_DENSE);
  begin_capture();
  queue_update(y, x, 2);
  queue_update(y, x, 3);
  assert_ok(aclrtMemcpyAsync(copy->device, 400, y->device, 400, ACL_MEMCPY_DEVICE_TO_DEVICE,
                             test_stream()));
  aclmdlRI graph = end_capture();
  replay(graph, 4);
  assert_ok(aclmdlRIDestroy(graph));
  assert_int_equal(calls.graphs, 3);
  expect_update(y, x, 20);
  memcpy(copy->values, y->values, 100 * sizeof *y->values);
  test_check(copy, 1e-4);
}

// The stream's scratch moves as it grows, and the simulator faults on the old addresses.
static void a_graph_follows_its_scratch(void **state) {
  (void)state;
  test_tensor *x = vector(100000);
  test_tensor *sum = test_output(ACL_FLOAT, NO_DIMS, TEST_DENSE);
  begin_capture();
  QUEUE(aclnnReduceSum, x->handle, NULL, false, ACL_FLOAT, sum->handle);
  aclmdlRI graph = end_capture();
  for (int i = 0; i < 2; ++i) sum_and_check(sum, x, graph);
  belay_stream *stream = NULL;
  assert_ok(belay_stream_find(test_stream(), &stream));
  belay_cuda_engine *engine = belay_queue_state(stream->queue);
  const belay_cuda_script greedy = {.scratch_bytes = engine->scratch_bytes + 1};
  assert_ok(BELAY_ON_GPU(engine->gpu, belay_cuda_engine_reserve(engine, &greedy)));
  sum_and_check(sum, x, graph);
  assert_int_equal(calls.graphs, 2);
  assert_ok(aclmdlRIDestroy(graph));
}

// A convolution by a window of 1 is a product too, so one reference serves both libraries.
static void a_graph_holds_library_calls(void **state) {
  (void)state;
  enum { M = 24, N = 40, K = 16 };
  test_tensor *w = test_input(ACL_FLOAT, DIMS(M, K), TEST_DENSE, -1, 1);
  test_tensor *x = test_input(ACL_FLOAT, DIMS(K, N), TEST_DENSE, -1, 1);
  test_tensor *filter = test_input_values(ACL_FLOAT, DIMS(M, K, 1), TEST_DENSE, w->values);
  test_tensor *signal = test_input_values(ACL_FLOAT, DIMS(1, K, N), TEST_DENSE, x->values);
  test_tensor *product = test_output(ACL_FLOAT, DIMS(M, N), TEST_DENSE);
  test_tensor *filtered = test_output(ACL_FLOAT, DIMS(1, M, N), TEST_DENSE);
  const aclIntArray *zero = test_ints(DIMS(0)), *one = test_ints(DIMS(1));
  begin_capture();
  QUEUE(aclnnMm, w->handle, x->handle, product->handle, 0);
  QUEUE(aclnnConvolution, signal->handle, filter->handle, NULL, one, zero, one, false, zero, 1,
        filtered->handle, 0);
  aclmdlRI graph = end_capture();
  calls.kernels = 0;
  for (int round = 0; round < 4; ++round) {
    for (int i = 0; i < K * N; ++i) signal->values[i] = x->values[i] = test_random_integer(-9, 9);
    test_upload(x);
    test_upload(signal);
    replay(graph, 1);
    for (int i = 0; i < M * N; ++i) {
      double sum = 0;
      for (int p = 0; p < K; ++p) sum += w->values[i / N * K + p] * x->values[p * N + i % N];
      filtered->values[i] = product->values[i] = sum;
    }
    test_check(product, 1e-5);
    test_check(filtered, 1e-5);
  }
  assert_int_equal(calls.kernels, 0);  // so the libraries did the work
  assert_int_equal(calls.graphs, 3);
  assert_ok(aclmdlRIDestroy(graph));
}

static void a_fault_stops_its_own_launch_and_no_later_one(void **state) {
  (void)state;
  test_tensor *x = vector(5);
  test_tensor *index = test_input_values(ACL_INT64, DIMS(2), TEST_DENSE, (double[]){3, 1});
  test_tensor *y = vector(2);
  test_tensor *z = vector(2);
  begin_capture();
  QUEUE(aclnnIndexSelect, x->handle, 0, index->handle, y->handle);
  queue_update(z, z, 1);
  aclmdlRI graph = end_capture();
  for (int round = 0; round < 5; ++round) {
    const bool is_wrong = round % 2 == 0;
    index->values[1] = is_wrong ? 70 + round : round;
    test_upload(index);
    replay(graph, 1);
    char text[8];
    (void)snprintf(text, sizeof text, "%d", 70 + round);
    if (is_wrong) assert_fails(aclrtSynchronizeStream(test_stream()), 507035, text);
    for (int i = 0; i < 2 && !is_wrong; ++i) y->values[i] = x->values[(int)index->values[i]];
    expect_update(z, z, 1);
    test_check(y, 0);
    test_check(z, 0);
  }
  assert_int_equal(calls.graphs, 4);
  assert_ok(aclmdlRIDestroy(graph));
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      TEST_CASE(a_kernel_serves_every_size_and_value),
      TEST_CASE(a_launch_is_one_kernel_and_no_wait),
      TEST_CASE(one_plan_runs_at_any_address),
      TEST_CASE(a_damaged_entry_is_rebuilt),
      TEST_CASE(a_staged_task_writes_back_only_its_elements),
      TEST_CASE(rows_are_copied_at_a_pitch_that_the_driver_refuses),
      TEST_CASE(a_lost_context_fails_a_copy),
      TEST_CASE(later_replays_are_one_cuda_graph),
      TEST_CASE(a_graph_follows_its_scratch),
      TEST_CASE(a_graph_holds_library_calls),
      TEST_CASE(a_fault_stops_its_own_launch_and_no_later_one),
  };
  own_path = argv[0];
  if (argc > 1) cmocka_set_test_filter(argv[1]);
  return cmocka_run_group_tests(tests, start, test_stop);
}
