// Converting between formats. Every one of them is a padding, a split and a permutation.
#include "authoring/formats.h"

#include <string.h>

#include "authoring/attempt.h"
#include "base/arith.h"
#include "belay/expect.h"
#include "belay/steps.h"
#include "belay/text.h"

// Plain formats are spelt by their names. In a private one, C and N are cut into blocks, whose
// insides are c and n. For FRACTAL_NZ, N and C are the last two dimensions and B is all the others.
typedef struct private_format {
  aclFormat format;
  const char *plain;
  const char *order;
  int merged;  // leading dimensions of `order` that the storage shape joins
} private_format;

static const private_format private_formats[] = {
    {ACL_FORMAT_NC1HWC0, "NCHW", "NCHWc", 1},    {ACL_FORMAT_NDC1HWC0, "NCDHW", "NDCHWc", 1},
    {ACL_FORMAT_FRACTAL_Z, "NCHW", "CHWNnc", 3}, {ACL_FORMAT_FRACTAL_Z_3D, "NCDHW", "DCHWNnc", 4},
    {ACL_FORMAT_FRACTAL_NZ, "BNC", "BCNnc", 1},
};

enum { BLOCK_ROWS = 16, BLOCK_BYTES = 32 };

static const private_format *find_private(aclFormat format) {
  for (size_t i = 0; i < BELAY_COUNT_OF(private_formats); ++i)
    if (private_formats[i].format == format) return &private_formats[i];
  return NULL;
}

// The letters of a plain format, or null.
static const char *letters_of(aclFormat format) {
  const char *name = belay_format_symbol(format);
  return format != ACL_FORMAT_ND && !name[strspn(name, "NCDHWL")] ? name : NULL;
}

const belay_tensor *belay_as_stored(belay_executor *executor, const belay_tensor *x) {
  if (!belay_executor_can_use(executor, x)) return NULL;
  // A private format with a flat storage shape is only a label on an ordinary view.
  if (!find_private(x->storage_format) || x->storage_shape.rank < 4) return x;
  int64_t strides[BELAY_MAX_RANK];
  belay_dense_strides(x->storage_shape.dims, x->storage_shape.rank, strides);
  return belay_as_strided(executor, x, &x->storage_shape, strides, 0);
}

// Permutes `x`, whose dimensions are the letters of `from`, into the order of `to`.
static const belay_tensor *respell(belay_executor *executor, const belay_tensor *x,
                                   const char *from, const char *to) {
  if (!belay_executor_can_use(executor, x)) return NULL;
  const size_t rank = from && to ? strlen(from) : 0;
  if (rank == 0 || strlen(to) != rank || strspn(to, from) != rank || x->shape.rank != (int64_t)rank)
    return belay_executor_fail(
        executor, belay_fail(BELAY_INVALID_ARGUMENT,
                             "x has shape %s in the order %s, which cannot be rearranged as %s",
                             belay_shape_text(&x->shape).text, from ? from : "ND", to ? to : "ND"));
  int64_t order[BELAY_MAX_RANK];
  for (size_t d = 0; d < rank; ++d) order[d] = strchr(from, to[d]) - from;
  return belay_permute(executor, x, order);
}

// A tensor with the plain letters of `format`, on its way to or from the private layout.
typedef struct blocking {
  belay_shape plain;
  belay_shape padded;
  belay_shape split;
  belay_shape stored;  // in the format's order, with nothing joined
  char letters[16];    // of `split`
} blocking;

static blocking plan_blocks(const private_format *format, const belay_shape *plain, int64_t width) {
  blocking b = {.plain = *plain, .padded = *plain};
  for (int64_t d = 0; d < plain->rank; ++d) {
    const char letter = format->plain[d];
    const int64_t block = letter == 'C' ? width : BLOCK_ROWS;
    const char inside = letter == 'C' ? 'c' : 'n';
    const bool is_cut = (letter == 'C' || letter == 'N') && strchr(format->order, inside);
    b.letters[b.split.rank] = letter;
    b.split.dims[b.split.rank++] = is_cut ? belay_ceil_div(plain->dims[d], block) : plain->dims[d];
    if (!is_cut) continue;
    b.padded.dims[d] = belay_round_up(plain->dims[d], block);
    b.letters[b.split.rank] = inside;
    b.split.dims[b.split.rank++] = block;
  }
  b.stored.rank = b.split.rank;
  for (int64_t d = 0; d < b.stored.rank; ++d)
    b.stored.dims[d] = b.split.dims[strchr(b.letters, format->order[d]) - b.letters];
  return b;
}

static const belay_tensor *unpadded(belay_executor *executor, const belay_tensor *x,
                                    const blocking *b) {
  for (int64_t d = 0; d < b->plain.rank; ++d)
    x = belay_slice(executor, x, d, 0, b->plain.dims[d], 1);
  return x;
}

// A view of `x`, which is in the plain format `from`, with the plain letters of `format`.
static const belay_tensor *as_plain(belay_executor *executor, const belay_tensor *x, aclFormat from,
                                    const private_format *format) {
  if (format->format != ACL_FORMAT_FRACTAL_NZ)
    return respell(executor, x, letters_of(from), format->plain);
  if (!x || !belay_executor_holds(executor, belay_expect_rank(x, 2, BELAY_MAX_RANK - 2)))
    return NULL;
  const int64_t batch = belay_dims_product(x->shape.dims, x->shape.rank - 2);
  return belay_reshape(executor, x,
                       BELAY_SHAPE(batch, belay_tensor_dim(x, -2), belay_tensor_dim(x, -1)));
}

static belay_shape storage_shape_of(const private_format *format, const belay_shape *origin,
                                    const belay_shape *stored) {
  belay_shape shape = {1, {belay_dims_product(stored->dims, format->merged)}};
  if (format->format == ACL_FORMAT_FRACTAL_NZ) {
    shape = *origin;
    shape.rank -= 2;
  }
  for (int64_t d = format->merged; d < stored->rank; ++d)
    shape.dims[shape.rank++] = stored->dims[d];
  return shape;
}

static const belay_tensor *to_private(belay_executor *executor, const belay_tensor *x,
                                      const private_format *format, bool wide_blocks) {
  const belay_tensor *plain = as_plain(executor, x, x->storage_format, format);
  if (!plain) return NULL;
  const int64_t width = belay_max(BLOCK_BYTES / belay_dtype_size(x->dtype), wide_blocks ? 16 : 1);
  const blocking b = plan_blocks(format, &plain->shape, width);
  if (!belay_shape_equal(&b.padded, &b.plain)) {
    const belay_tensor *padded = belay_temporary(executor, x->dtype, &b.padded);
    belay_copy(executor, padded, belay_host_tensor(executor, x->dtype, BELAY_RANK_0, NULL));
    belay_copy(executor, unpadded(executor, padded, &b), plain);
    plain = padded;
  }
  const belay_shape storage_shape = storage_shape_of(format, &x->shape, &b.stored);
  const belay_tensor *y =
      belay_executor_alloc_tensor(executor, BELAY_ON_DEVICE, &storage_shape, &x->shape, x->dtype,
                                  format->format, x->storage_format);
  if (!y) return NULL;
  belay_copy(executor, belay_reshape(executor, belay_as_stored(executor, y), &b.stored),
             respell(executor, belay_reshape(executor, plain, &b.split), b.letters, format->order));
  return y;
}

static const belay_tensor *labelled(const belay_tensor *x, aclFormat format) {
  belay_tensor *own = (belay_tensor *)x;
  if (!own) return NULL;
  own->format = own->storage_format = own->origin_format = format;
  return x;
}

// The tensor in its origin's format.
static const belay_tensor *from_private(belay_executor *executor, const belay_tensor *x,
                                        const private_format *format) {
  const belay_tensor *y =
      labelled(belay_temporary(executor, x->dtype, &x->shape), x->origin_format);
  const belay_tensor *plain = as_plain(executor, y, x->origin_format, format);
  if (!plain) return NULL;
  const int64_t width = belay_max(1, x->storage_shape.dims[x->storage_shape.rank - 1]);
  const blocking b = plan_blocks(format, &plain->shape, width);
  const belay_tensor *stored = belay_reshape(executor, belay_as_stored(executor, x), &b.stored);
  const belay_tensor *padded =
      belay_reshape(executor, respell(executor, stored, format->order, b.letters), &b.padded);
  return belay_copy(executor, plain, unpadded(executor, padded, &b)) == BELAY_OK ? y : NULL;
}

static const belay_tensor *trans_data(belay_executor *executor, const belay_tensor *x,
                                      aclFormat format, int64_t groups, bool wide_blocks) {
  if (!belay_executor_can_use(executor, x) ||
      !belay_executor_holds(executor, belay_expect_range("groups", groups, 0, 1)) ||
      !belay_executor_holds(executor, belay_expect_dtype(x, BELAY_CONVERTIBLE)))
    return NULL;
  if (x->storage_format == format) return x;
  if (belay_as_stored(executor, x) != x)
    x = from_private(executor, x, find_private(x->storage_format));
  if (!x || x->storage_format == format) return x;
  if (find_private(format)) return to_private(executor, x, find_private(format), wide_blocks);
  if (format != ACL_FORMAT_ND && !letters_of(format))
    return belay_executor_fail(
        executor,
        belay_fail(BELAY_INVALID_ARGUMENT, "dstPrimaryFormat is %s (%d), which belay cannot make",
                   belay_format_symbol(format), (int)format));
  if (format == ACL_FORMAT_ND || !letters_of(x->storage_format))
    return belay_step_reformat(executor, x, format);
  x = respell(executor, x, letters_of(x->storage_format), letters_of(format));
  return x ? labelled(belay_clone(executor, x, x->dtype), format) : NULL;
}

const belay_tensor *belay_step_trans_data(belay_executor *executor, const belay_tensor *x,
                                          aclFormat format, int64_t groups, bool wide_blocks) {
  return BELAY_ATTEMPT(executor, trans_data(executor, x, format, groups, wide_blocks));
}

const belay_tensor *belay_step_reformat(belay_executor *executor, const belay_tensor *x,
                                        aclFormat format) {
  belay_tensor *checked = NULL;
  if (belay_tensor_from_handle((const aclTensor *)x, "x", &checked) != BELAY_OK) return NULL;
  const char *letters = letters_of(format);
  if (letters && (int64_t)strlen(letters) != x->shape.rank)
    return belay_fail(NULL, "x has shape %s, but the format %s needs rank %zu",
                      belay_shape_text(&x->shape).text, letters, strlen(letters));
  if (!executor) return labelled(x, format);
  return labelled(BELAY_ATTEMPT(executor, belay_as_strided(executor, x, &x->shape, x->strides, 0)),
                  format);
}
