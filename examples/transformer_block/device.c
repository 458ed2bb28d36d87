// The block as an ordinary AscendCL program. Nothing in this file is particular to belay.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "acl/acl.h"
#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_matmul.h"
#include "aclnnop/aclnn_mul.h"
#include "aclnnop/aclnn_rms_norm.h"
#include "aclnnop/aclnn_rotary_position_embedding.h"
#include "aclnnop/aclnn_silu.h"
#include "aclnnop/aclnn_softmax.h"
#include "model.h"

enum { KEEP_DTYPE = 0, ROTATE_HALVES = 0, MAX_TENSORS = 64 };

typedef struct activations {
  float normed[TOKENS][WIDTH], rstd[TOKENS];
  float query[TOKENS][WIDTH], key[TOKENS][WIDTH], value[TOKENS][WIDTH];
  float scores[HEADS][TOKENS][TOKENS], attended[TOKENS][WIDTH];
  float gate[TOKENS][HIDDEN], up[TOKENS][HIDDEN];
  float update[TOKENS][WIDTH], output[TOKENS][WIDTH];
} activations;

typedef struct session {
  aclrtStream stream;
  model *weights;  // in device memory, like `work`: the host only takes addresses in them
  activations *work;
  void *workspace;
  uint64_t workspace_size;
  aclScalar *one, *score_scale;
  aclTensor *tensors[MAX_TENSORS];  // the descriptors of the pass being queued
  int tensor_count;
} session;

static void check(aclError status, const char *call) {
  if (status == ACL_SUCCESS) return;
  (void)fprintf(stderr, "%s gave %d: %s\n", call, status, aclGetRecentErrMsg());
  exit(EXIT_FAILURE);
}
#define CHECK(call) check(call, #call)

// Operators on one stream run in order, so they can share one workspace.
static void *reserve_workspace(session *s, uint64_t size) {
  if (size > s->workspace_size) {
    CHECK(aclrtSynchronizeStream(s->stream));
    if (s->workspace) CHECK(aclrtFree(s->workspace));
    CHECK(aclrtMalloc(&s->workspace, size, ACL_MEM_MALLOC_HUGE_FIRST));
    s->workspace_size = size;
  }
  return s->workspace;
}

// Phase one checks the arguments and plans; phase two queues the work.
#define LAUNCH(s, op, ...)                                                   \
  do {                                                                       \
    uint64_t size = 0;                                                       \
    aclOpExecutor *executor = NULL;                                          \
    check(op##GetWorkspaceSize(__VA_ARGS__, &size, &executor), #op);         \
    check(op(reserve_workspace(s, size), size, executor, (s)->stream), #op); \
  } while (0)

#define DIMS(...) ((const int64_t[]){__VA_ARGS__})

static aclTensor *view(session *s, void *data, int rank, const int64_t *shape,
                       const int64_t *strides) {
  int64_t extent = 1;
  for (int i = 0; i < rank; ++i) extent += (shape[i] - 1) * strides[i];
  return s->tensors[s->tensor_count++] =
             aclCreateTensor(shape, rank, ACL_FLOAT, strides, 0, ACL_FORMAT_ND, &extent, 1, data);
}

static aclTensor *matrix(session *s, void *data, int64_t rows, int64_t columns) {
  return view(s, data, 2, DIMS(rows, columns), DIMS(columns, 1));
}

// [tokens, width] seen as [heads, tokens, head width], with no copy.
static aclTensor *by_head(session *s, void *data) {
  return view(s, data, 3, DIMS(HEADS, TOKENS, HEAD_WIDTH), DIMS(HEAD_WIDTH, WIDTH, 1));
}

static aclTensor *rms_norm(session *s, const aclTensor *x, float *gain) {
  aclTensor *out = matrix(s, s->work->normed, TOKENS, WIDTH);
  LAUNCH(s, aclnnRmsNorm, x, view(s, gain, 1, DIMS(WIDTH), DIMS(1)), NORM_EPSILON, out,
         matrix(s, s->work->rstd, TOKENS, 1));
  return out;
}

static aclTensor *linear(session *s, const aclTensor *x, void *weight, int64_t inputs,
                         int64_t outputs, void *result) {
  aclTensor *transposed = view(s, weight, 2, DIMS(inputs, outputs), DIMS(1, inputs));
  aclTensor *out = matrix(s, result, TOKENS, outputs);
  LAUNCH(s, aclnnMatmul, x, transposed, out, KEEP_DTYPE);
  return out;
}

static void rotate(session *s, void *data) {
  const int64_t *shape = DIMS(1, TOKENS, 1, HEAD_WIDTH), *strides = DIMS(0, HEAD_WIDTH, 0, 1);
  aclTensor *x =
      view(s, data, 4, DIMS(1, TOKENS, HEADS, HEAD_WIDTH), DIMS(0, WIDTH, HEAD_WIDTH, 1));
  LAUNCH(s, aclnnRotaryPositionEmbedding, x, view(s, s->weights->cosines, 4, shape, strides),
         view(s, s->weights->sines, 4, shape, strides), ROTATE_HALVES, x);
}

static aclTensor *attention(session *s, const aclTensor *x) {
  model *w = s->weights;
  activations *a = s->work;
  linear(s, x, w->query, WIDTH, WIDTH, a->query);
  linear(s, x, w->key, WIDTH, WIDTH, a->key);
  linear(s, x, w->value, WIDTH, WIDTH, a->value);
  rotate(s, a->query);
  rotate(s, a->key);

  aclTensor *keys = view(s, a->key, 3, DIMS(HEADS, HEAD_WIDTH, TOKENS), DIMS(HEAD_WIDTH, 1, WIDTH));
  aclTensor *scores =
      view(s, a->scores, 3, DIMS(HEADS, TOKENS, TOKENS), DIMS(TOKENS * TOKENS, TOKENS, 1));
  LAUNCH(s, aclnnMatmul, by_head(s, a->query), keys, scores, KEEP_DTYPE);
  LAUNCH(s, aclnnAdd, matrix(s, w->mask, TOKENS, TOKENS), scores, s->score_scale, scores);
  LAUNCH(s, aclnnSoftmax, scores, -1, scores);
  LAUNCH(s, aclnnMatmul, scores, by_head(s, a->value), by_head(s, a->attended), KEEP_DTYPE);
  return linear(s, matrix(s, a->attended, TOKENS, WIDTH), w->project, WIDTH, WIDTH, a->update);
}

static aclTensor *mlp(session *s, const aclTensor *x) {
  aclTensor *gate = linear(s, x, s->weights->gate, WIDTH, HIDDEN, s->work->gate);
  aclTensor *up = linear(s, x, s->weights->up, WIDTH, HIDDEN, s->work->up);
  LAUNCH(s, aclnnSilu, gate, gate);
  LAUNCH(s, aclnnInplaceMul, gate, up);
  return linear(s, gate, s->weights->down, HIDDEN, WIDTH, s->work->update);
}

static void run_block(session *s) {
  aclTensor *input = matrix(s, s->weights->input, TOKENS, WIDTH);
  aclTensor *output = matrix(s, s->work->output, TOKENS, WIDTH);
  aclTensor *update = attention(s, rms_norm(s, input, s->weights->attention_norm));
  LAUNCH(s, aclnnAdd, input, update, s->one, output);
  update = mlp(s, rms_norm(s, output, s->weights->mlp_norm));
  LAUNCH(s, aclnnInplaceAdd, output, update, s->one);

  // Queued work needs the memory, but not the descriptors.
  while (s->tensor_count > 0) CHECK(aclDestroyTensor(s->tensors[--s->tensor_count]));
  CHECK(aclrtSynchronizeStream(s->stream));
}

static double now(void) {
  struct timespec time;
  (void)timespec_get(&time, TIME_UTC);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

double device_run(const model *weights, double seconds, float output[TOKENS][WIDTH]) {
  session s = {0};
  CHECK(aclInit(NULL));
  CHECK(aclrtSetDevice(0));
  CHECK(aclrtCreateStream(&s.stream));
  CHECK(aclrtMalloc((void **)&s.weights, sizeof *s.weights, ACL_MEM_MALLOC_HUGE_FIRST));
  CHECK(aclrtMalloc((void **)&s.work, sizeof *s.work, ACL_MEM_MALLOC_HUGE_FIRST));
  CHECK(aclrtMemcpy(s.weights, sizeof *s.weights, weights, sizeof *weights,
                    ACL_MEMCPY_HOST_TO_DEVICE));
  s.one = aclCreateScalar(&(float){1}, ACL_FLOAT);
  s.score_scale = aclCreateScalar(&(float){1 / sqrtf(HEAD_WIDTH)}, ACL_FLOAT);

  run_block(&s);  // not timed: it makes the plans and first touches the memory
  const double start = now();
  int passes = 0;
  do {
    run_block(&s);
    ++passes;
  } while (now() - start < seconds);
  const double seconds_per_pass = (now() - start) / passes;

  CHECK(aclrtMemcpy(output, sizeof s.work->output, s.work->output, sizeof s.work->output,
                    ACL_MEMCPY_DEVICE_TO_HOST));
  CHECK(aclDestroyScalar(s.one));
  CHECK(aclDestroyScalar(s.score_scale));
  if (s.workspace) CHECK(aclrtFree(s.workspace));
  CHECK(aclrtFree(s.work));
  CHECK(aclrtFree(s.weights));
  CHECK(aclrtDestroyStream(s.stream));
  CHECK(aclrtResetDevice(0));
  CHECK(aclFinalize());
  return seconds_per_pass;
}
