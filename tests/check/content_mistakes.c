// Mistakes that lose a tensor's values, or use values that it never had.
#include "aclnnop/aclnn_cast.h"
#include "aclnnop/aclnn_copy.h"
#include "aclnnop/aclnn_flip.h"
#include "aclnnop/aclnn_mm.h"
#include "aclnnop/aclnn_permute.h"
#include "aclnnop/aclnn_rotary_position_embedding.h"
#include "aclnnop/aclnn_softmax.h"
#include "check/scene.h"

// What a case has made for one call.
static aclTensor *tensors[4];
static size_t tensor_count;

static aclTensor *own(aclTensor *tensor) { return tensors[tensor_count++] = tensor; }
static aclTensor *of(matrix m) { return own(describe(m)); }
static aclTensor *four_by_four(void *memory) { return of((matrix){memory, 0, {4, 4}, {4, 1}}); }

#define RUN(op, ...)                                                          \
  do {                                                                        \
    uint64_t size = 0;                                                        \
    aclOpExecutor *executor = NULL;                                           \
    MUST(op##GetWorkspaceSize(__VA_ARGS__, &size, &executor));                \
    MUST(size > WORKSPACE_BYTES || op(workspace, size, executor, stream));    \
    while (tensor_count > 0) MUST(aclDestroyTensor(tensors[--tensor_count])); \
  } while (0)

// ---- overlap

static void product_in_place(void) {
  RUN(aclnnMm, four_by_four(x), four_by_four(y), four_by_four(faulty ? x : z), 0);
}

static void permute_in_place(void) {
  aclIntArray *order = aclCreateIntArray((int64_t[]){faulty, !faulty}, 2);
  RUN(aclnnPermute, four_by_four(x), order, four_by_four(x));
  MUST(aclDestroyIntArray(order));
}

static void flip_in_place(void) {
  aclIntArray *dims = aclCreateIntArray((int64_t[]){1}, 1);
  RUN(aclnnFlip, of(dense(x)), dims, of(dense(faulty ? x : y)));
  RUN(aclnnSoftmax, of(dense(x)), 1, of(dense(x)));
  MUST(square(dense(x), dense(x), workspace, stream));
  MUST(aclDestroyIntArray(dims));
}

static aclTensor *heads(void *memory, int64_t count, int64_t pitch) {
  const int64_t dims[] = {1, 1, count, 64};
  const int64_t strides[] = {count * pitch, count * pitch, pitch, 1};
  return own(aclCreateTensor(dims, 4, ACL_FLOAT, strides, 0, ACL_FORMAT_ND, NULL, 0, memory));
}

static void strided_rope_in_place(void) {
  void *query = zeroed(WORKSPACE_BYTES);
  void *angles = zeroed(WORKSPACE_BYTES);
  const int64_t pitch = faulty ? 128 : 64;
  RUN(aclnnRotaryPositionEmbedding, heads(query, 2, pitch), heads(angles, 1, 64),
      heads(angles, 1, 64), 0, heads(query, 2, pitch));
  finish();
  MUST(aclrtFree(query) | aclrtFree(angles));
}

static void queue_copy(void *to, const void *from, size_t size_bytes) {
  MUST(aclrtMemcpyAsync(to, size_bytes, from, size_bytes, ACL_MEMCPY_DEVICE_TO_DEVICE, stream));
}

static void shifting_copy(void) { queue_copy(x + (faulty ? 15 : 16), x, BYTES / 2); }

static void interleaved_rows(void) {
  MUST(aclrtMemcpy2d(x + (faulty ? 3 : 4), 32, x, 32, 16, 4, ACL_MEMCPY_DEVICE_TO_DEVICE));
}

// ---- workspace

static void workspace_on_live_tensor(void) {
  void *live = zeroed(WORKSPACE_BYTES);
  MUST(square(dense(x), dense(y), live, stream));
  if (!faulty) queue_copy(live, x, BYTES);
  MUST(square(dense(live), dense(z), workspace, stream));
  finish();
  MUST(aclrtFree(live));
}

static void workspace_on_result(void) {
  char *pool = fresh(2 * WORKSPACE_BYTES);
  MUST(square(dense(x), dense(pool + 256), workspace, stream));
  MUST(square(dense(x), dense(y), faulty ? pool : pool + WORKSPACE_BYTES, stream));
  finish();
  download(pinned, pool + 256);
  MUST(aclrtFree(pool));
}

// ---- uninitialized

// Its first two rows are written, and in the twin all four.
static void *half_written(void) {
  void *memory = fresh(BYTES);
  MUST(aclrtMemset(memory, BYTES, 0, faulty ? BYTES / 2 : BYTES));
  return memory;
}

static void end_with(void *memory) {
  finish();
  MUST(aclrtFree(memory));
}

// Moving unwritten bytes is no mistake, and nor is using the others afterwards.
static void unwritten_through_memcpy(void) {
  void *source = fresh(BYTES);
  MUST(aclrtMemset(source, BYTES, 0, BYTES / 2));
  queue_copy(y, source, BYTES);
  MUST(square((matrix){y, faulty ? 16 : 0, {4, 4}, {4, 1}}, every_other(z, 0), workspace, stream));
  end_with(source);
}

static void unwritten_through_transpose(void) {
  void *source = fresh(BYTES);
  MUST(aclrtMemset(source, BYTES, 0, BYTES / 2));
  RUN(aclnnInplaceCopy, of((matrix){y, 0, {4, 8}, {1, 4}}), of(dense(source)));
  MUST(square((matrix){y, faulty ? 2 : 0, {8, 2}, {4, 1}}, (matrix){z, 0, {8, 2}, {2, 1}},
              workspace, stream));
  end_with(source);
}

static void unwritten_through_cast(void) {
  void *source = half_written();
  const int64_t dims[] = {4, 8};
  RUN(aclnnCast, of(dense(source)), ACL_FLOAT16,
      own(aclCreateTensor(dims, 2, ACL_FLOAT16, NULL, 0, ACL_FORMAT_ND, NULL, 0, y)));
  finish();
  MUST(aclrtMemcpy(pinned, BYTES, y, BYTES / 2, ACL_MEMCPY_DEVICE_TO_HOST));
  end_with(source);
}

static void unwritten_download(void) {
  void *source = half_written();
  download(pinned, source);
  end_with(source);
}

static void padded_download(void) {
  void *source = fresh(BYTES);
  MUST(aclrtMemset(source, BYTES, 0, BYTES - (faulty ? 32 : 28)));
  MUST(aclrtMemcpyAsync(pinned, BYTES, source, BYTES, ACL_MEMCPY_DEVICE_TO_HOST, stream));
  end_with(source);
}

const mistake content_mistakes[] = {
    CASE("overlap", product_in_place),
    CASE("overlap", permute_in_place),
    CASE("overlap", flip_in_place),
    CASE("overlap", strided_rope_in_place),
    CASE("overlap", shifting_copy),
    CASE("overlap", interleaved_rows),
    CASE("workspace", workspace_on_live_tensor),
    CASE("workspace", workspace_on_result),
    CASE("uninitialized", unwritten_through_memcpy),
    CASE("uninitialized", unwritten_through_transpose),
    CASE("uninitialized", unwritten_through_cast),
    CASE("uninitialized", unwritten_download),
    CASE("uninitialized", padded_download),
    {0},
};
