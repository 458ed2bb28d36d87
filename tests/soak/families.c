#include "soak/families.h"

#include <limits.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "aclnnop/aclnn_adaptive_avg_pool2d.h"
#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_apply_adam_w_v2.h"
#include "aclnnop/aclnn_arange.h"
#include "aclnnop/aclnn_argmax.h"
#include "aclnnop/aclnn_batch_norm.h"
#include "aclnnop/aclnn_cast.h"
#include "aclnnop/aclnn_cat.h"
#include "aclnnop/aclnn_cdist.h"
#include "aclnnop/aclnn_constant_pad_nd.h"
#include "aclnnop/aclnn_convolution.h"
#include "aclnnop/aclnn_cummax.h"
#include "aclnnop/aclnn_eye.h"
#include "aclnnop/aclnn_fast_layer_norm.h"
#include "aclnnop/aclnn_flash_attention_score.h"
#include "aclnnop/aclnn_flip.h"
#include "aclnnop/aclnn_foreach_abs.h"
#include "aclnnop/aclnn_gather.h"
#include "aclnnop/aclnn_index_add.h"
#include "aclnnop/aclnn_index_select.h"
#include "aclnnop/aclnn_max_pool.h"
#include "aclnnop/aclnn_mm.h"
#include "aclnnop/aclnn_mse_loss.h"
#include "aclnnop/aclnn_multinomial.h"
#include "aclnnop/aclnn_mv.h"
#include "aclnnop/aclnn_nll_loss.h"
#include "aclnnop/aclnn_nonzero.h"
#include "aclnnop/aclnn_normal.h"
#include "aclnnop/aclnn_reduce_sum.h"
#include "aclnnop/aclnn_rotary_position_embedding.h"
#include "aclnnop/aclnn_scatter_add.h"
#include "aclnnop/aclnn_softmax.h"
#include "aclnnop/aclnn_sort.h"
#include "aclnnop/aclnn_stft.h"
#include "aclnnop/aclnn_thnn_fused_lstm_cell.h"
#include "aclnnop/aclnn_topk.h"
#include "aclnnop/aclnn_triangular_solve.h"
#include "aclnnop/aclnn_tril.h"
#include "aclnnop/aclnn_unique2.h"
#include "aclnnop/aclnn_upsample_bilinear_2d.h"
#include "aclnnop/aclnn_upsample_nearest_2d.h"

// As a float, a blank is small and positive, so an operator may also update it.
enum { N = FAMILY_LINES, BLANK = 0x3b };

#define SQUARE DIMS(N, N)
#define IMAGE DIMS(1, 1, N, N)

#define REAL(which, shape) frame_view(f, which, ACL_FLOAT, shape)
#define LONG(which, shape) frame_view(f, which, ACL_INT64, shape)
#define DENSE(which, dtype, shape) frame_plain_view(f, which, dtype, shape, NULL)
#define INTS(...) frame_ints(f, DIMS(__VA_ARGS__))
#define ROW(op, ...) \
  if ((*rows_to_skip)-- == 0) return FRAME_PLAN(f, op, __VA_ARGS__)

static int plan(frame *f, int *rows_to_skip) {
  ROW(aclnnAdd, REAL(X, SQUARE), REAL(Y, DIMS(N)), frame_scalar(f, 2), REAL(OUT, SQUARE));
  ROW(aclnnCast, REAL(X, SQUARE), ACL_FLOAT16, frame_view(f, OUT, ACL_FLOAT16, SQUARE));
  ROW(aclnnEye, N, N, REAL(OUT, SQUARE));
  ROW(aclnnArange, frame_scalar(f, 0), frame_scalar(f, N), frame_scalar(f, 1), LONG(OUT, DIMS(N)));
  ROW(aclnnForeachAbs, frame_list(f, ACL_FLOAT, X, SQUARE, Y, DIMS(N)),
      frame_list(f, ACL_FLOAT, OUT, SQUARE, OUT2, DIMS(N)));
  ROW(aclStft, REAL(X, SQUARE), NULL, DENSE(OUT, ACL_FLOAT, DIMS(N, 5, 4, 2)), 8, 4, 8, false, true,
      false);

  ROW(aclnnIndexSelect, REAL(X, SQUARE), 0, LONG(INDEX, DIMS(N)), REAL(OUT, SQUARE));
  ROW(aclnnGather, REAL(X, SQUARE), 0, LONG(INDEX, SQUARE), REAL(OUT, SQUARE));
  ROW(aclnnScatterAdd, REAL(X, SQUARE), 0, LONG(INDEX, SQUARE), REAL(Y, SQUARE), REAL(OUT, SQUARE));
  ROW(aclnnIndexAdd, REAL(X, SQUARE), 0, LONG(INDEX, DIMS(N)), REAL(Y, SQUARE), frame_scalar(f, 2),
      REAL(OUT, SQUARE));
  ROW(aclnnNonzero, LONG(INDEX, SQUARE), DENSE(OUT, ACL_INT64, DIMS(N * N, 2)));

  ROW(aclnnMm, REAL(X, SQUARE), REAL(Y, SQUARE), REAL(OUT, SQUARE), 0);
  ROW(aclnnMv, REAL(X, SQUARE), REAL(Y, DIMS(N)), REAL(OUT, DIMS(N)), 0);
  ROW(aclnnCdist, REAL(X, SQUARE), REAL(Y, SQUARE), 1, 0, REAL(OUT, SQUARE));
  ROW(aclnnTriangularSolve, REAL(X, SQUARE), REAL(Y, SQUARE), true, false, true, REAL(OUT, SQUARE),
      REAL(OUT2, SQUARE));
  ROW(aclnnConvolution, REAL(X, IMAGE), REAL(Y, DIMS(1, 1, 3, 3)), NULL, INTS(1, 1), INTS(1, 1),
      INTS(1, 1), false, NULL, 1, REAL(OUT, IMAGE), 0);
  ROW(aclnnFlashAttentionScore, REAL(X, IMAGE), REAL(Y, IMAGE), REAL(X, IMAGE), NULL, NULL, NULL,
      NULL, NULL, 0.2, 1, INT32_MAX, INT32_MAX, 1, "BNSD", 0, 0, REAL(OUT2, DIMS(1, 1, N, 8)),
      REAL(OUT3, DIMS(1, 1, N, 8)), NULL, REAL(OUT, IMAGE));
  ROW(aclnnRotaryPositionEmbedding, REAL(X, IMAGE), REAL(Y, IMAGE), REAL(X, IMAGE), 0,
      REAL(OUT, IMAGE));
  ROW(aclnnThnnFusedLstmCell, REAL(X, SQUARE), REAL(Y, SQUARE), REAL(X, DIMS(N, N / 4)), NULL, NULL,
      REAL(OUT, DIMS(N, N / 4)), REAL(OUT2, DIMS(N, N / 4)), REAL(OUT3, SQUARE));

  ROW(aclnnLayerNorm, REAL(X, SQUARE), INTS(N), REAL(Y, DIMS(N)), NULL, 1e-5, REAL(OUT, SQUARE),
      NULL, NULL);
  ROW(aclnnBatchNorm, REAL(X, SQUARE), REAL(Y, DIMS(N)), NULL, REAL(OUT2, DIMS(N)),
      REAL(OUT3, DIMS(N)), true, 0.1, 1e-5, REAL(OUT, SQUARE), NULL, NULL);
  ROW(aclnnSoftmax, REAL(X, SQUARE), 1, REAL(OUT, SQUARE));
  ROW(aclnnMseLoss, REAL(X, SQUARE), REAL(Y, SQUARE), 1, REAL(OUT, NO_DIMS));
  ROW(aclnnNLLLoss, REAL(X, SQUARE), LONG(INDEX, DIMS(N)), REAL(Y, DIMS(N)), 2, -100,
      REAL(OUT, NO_DIMS), REAL(OUT2, NO_DIMS));
  ROW(aclnnApplyAdamWV2, REAL(OUT, SQUARE), REAL(OUT2, SQUARE), REAL(OUT3, SQUARE), NULL,
      REAL(X, SQUARE), LONG(INDEX, DIMS(1)), 0.1F, 0.9F, 0.99F, 0.01F, 1e-8F, false, false);

  ROW(aclnnMaxPool, REAL(X, IMAGE), INTS(3, 3), INTS(1, 1), 0, INTS(1, 1), INTS(1, 1), 0,
      REAL(OUT, IMAGE));
  ROW(aclnnAdaptiveAvgPool2d, REAL(X, IMAGE), INTS(17, 13), REAL(OUT, DIMS(1, 1, 17, 13)));
  ROW(aclnnUpsampleBilinear2d, REAL(X, DIMS(1, 1, 17, 13)), INTS(N, N), false, 0, 0,
      REAL(OUT, IMAGE));
  ROW(aclnnUpsampleNearest2d, REAL(X, DIMS(1, 1, 17, 13)), INTS(N, N), REAL(OUT, IMAGE));
  ROW(aclnnInplaceNormal, REAL(OUT, SQUARE), 0, 1, 7, 12);
  ROW(aclnnMultinomial, REAL(Y, SQUARE), N, true, 7, 12, LONG(OUT, SQUARE));

  ROW(aclnnReduceSum, REAL(X, SQUARE), INTS(0), false, ACL_FLOAT, REAL(OUT, DIMS(N)));
  ROW(aclnnArgMax, REAL(X, SQUARE), 1, false, LONG(OUT, DIMS(N)));
  ROW(aclnnCummax, REAL(X, SQUARE), 0, REAL(OUT, SQUARE), LONG(OUT2, SQUARE));
  ROW(aclnnCat, frame_list(f, ACL_FLOAT, X, DIMS(N, 7), Y, DIMS(N, N - 7)), 1, REAL(OUT, SQUARE));
  ROW(aclnnFlip, REAL(X, SQUARE), INTS(0, 1), REAL(OUT, SQUARE));
  ROW(aclnnTril, REAL(X, SQUARE), 1, REAL(OUT, SQUARE));
  ROW(aclnnConstantPadNd, REAL(X, DIMS(N - 1, N - 2)), INTS(1, 1, 1, 0), frame_scalar(f, 9),
      REAL(OUT, SQUARE));
  ROW(aclnnSort, REAL(X, SQUARE), true, 0, false, REAL(OUT, SQUARE), LONG(OUT2, SQUARE));
  ROW(aclnnTopk, REAL(X, SQUARE), 3, 1, true, true, REAL(OUT, DIMS(N, 3)), LONG(OUT2, DIMS(N, 3)));
  ROW(aclnnUnique2, LONG(INDEX, SQUARE), true, false, true, DENSE(OUT, ACL_INT64, DIMS(N * N)),
      NULL, DENSE(OUT2, ACL_INT64, DIMS(N * N)));
  return ACLNN_ERR_PARAM_INVALID;
}

int family_count(void) {
  int rows_to_skip = INT_MAX;
  (void)plan(NULL, &rows_to_skip);
  return INT_MAX - rows_to_skip;
}

frame family_frame(void *memory, int64_t pitch_bytes, bool is_transposed) {
  frame f = {.pitch_bytes = pitch_bytes, .is_transposed = is_transposed};
  for (slot each = X; each < SLOT_COUNT; ++each)
    f.data[each] = (char *)memory + each * pitch_bytes * N;
  return f;
}

// X has both signs, Y is positive, and INDEX is in range for any dimension.
static int fill_line(const frame *f, slot which, int line) {
  char *start = (char *)f->data[which] + line * f->pitch_bytes;
  if (which >= OUT) return aclrtMemset(start, FAMILY_LINE_BYTES, BLANK, FAMILY_LINE_BYTES);
  float reals[N];
  int64_t indices[N];
  for (int i = 0; i < N; ++i) {
    const int value = (line * 37 + i * i * 11 + line * i) % 101;
    reals[i] = (float)(which == X ? value - 50 : 101 - value) / 64;
    indices[i] = value % N;
  }
  const size_t size_bytes = which == INDEX ? sizeof indices : sizeof reals;
  return aclrtMemcpy(start, size_bytes, which == INDEX ? (void *)indices : (void *)reals,
                     size_bytes, ACL_MEMCPY_HOST_TO_DEVICE);
}

// Reads the outputs' lines, or with no frame takes them for blank.
static int hash_outputs(const frame *f, uint64_t *out_hash) {
  char line[FAMILY_LINE_BYTES];
  memset(line, BLANK, sizeof line);
  int status = 0;
  *out_hash = 0;
  for (int i = OUT * N; status == 0 && i < SLOT_COUNT * N; ++i) {
    if (f)
      status = aclrtMemcpy(line, sizeof line, (char *)f->data[X] + i * f->pitch_bytes, sizeof line,
                           ACL_MEMCPY_DEVICE_TO_HOST);
    *out_hash = XXH64(line, sizeof line, *out_hash);
  }
  return status;
}

uint64_t family_blank_hash(void) {
  uint64_t hash = 0;
  (void)hash_outputs(NULL, &hash);
  return hash;
}

int family_run(frame *f, int which, aclrtStream stream, int count, uint64_t *out_hash) {
  int status = 0;
  for (int i = 0; status == 0 && i < SLOT_COUNT * N; ++i) status = fill_line(f, i / N, i % N);
  if (status == 0) status = plan(f, &which);
  if (status == 0) status = frame_launch(f, stream, count);
  // Also after a failure, since some of the launches may be queued.
  const int fault = aclrtSynchronizeStream(stream);
  if (status == 0) status = fault;
  return status == 0 ? hash_outputs(f, out_hash) : status;
}
