// Views of tiled memory, and the copies between it and plain tensors.
#include <string.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "belay/text.h"
#include "executor/format.h"
#include "executor/state.h"

const belay_tensor *belay_respell(belay_executor *executor, const belay_tensor *x, aclFormat from,
                                  aclFormat to) {
  if (!belay_executor_can_use(executor, x)) return NULL;
  const char *had = belay_format_symbol(from);
  const char *wanted = belay_format_symbol(to);
  const size_t rank = strlen(had);
  if (strlen(wanted) != rank || strspn(wanted, had) != rank || x->shape.rank != (int64_t)rank)
    return belay_executor_fail(
        executor,
        belay_fail(BELAY_INVALID_ARGUMENT,
                   "%s has shape %s in the order %s, which cannot be rearranged as %s",
                   x->name ? x->name : "x", belay_shape_text(&x->shape).text, had, wanted));
  int64_t order[BELAY_MAX_RANK];
  for (size_t d = 0; d < rank; ++d) order[d] = strchr(had, wanted[d]) - had;
  return belay_permute(executor, x, order);
}

const belay_tensor *belay_as_tiled(belay_executor *executor, const belay_tensor *x) {
  if (!belay_executor_can_use(executor, x)) return NULL;
  if (belay_tensor_is_tiled(x) || !belay_format_is_tiled(x->storage_format)) return x;
  belay_tensor *view = (belay_tensor *)belay_as_strided(executor, x, &x->shape, x->strides, 0);
  if (!view || !belay_executor_holds(executor, belay_tensor_take_tiling(view, x))) return NULL;
  if (view->offset == 0 || !belay_tensor_is_tiled(view)) return view;
  return belay_executor_fail(
      executor, belay_fail(BELAY_INVALID_ARGUMENT, "%s has an offset, but in %s must have none",
                           belay_tensor_name(x), belay_format_symbol(x->storage_format)));
}

// A view whose strides and offset count in the memory of `x`, from its start.
static const belay_tensor *in_memory(belay_executor *executor, const belay_tensor *x,
                                     const belay_shape *shape, const int64_t *strides,
                                     int64_t offset) {
  if (belay_tensor_is_tiled(x)) offset -= x->offset;
  belay_tensor *view = (belay_tensor *)belay_as_strided(executor, x, shape, strides, offset);
  if (!view) return NULL;
  view->flags &= ~(uint32_t)BELAY_TENSOR_TILED;
  view->format = view->storage_format = view->origin_format = ACL_FORMAT_ND;
  view->storage_shape = view->origin_shape = *shape;
  return view;
}

const belay_tensor *belay_as_stored(belay_executor *executor, const belay_tensor *x) {
  if (!belay_executor_can_use(executor, x)) return NULL;
  if (!belay_format_is_tiled(x->storage_format) || x->storage_shape.rank < 4) return x;
  int64_t strides[BELAY_MAX_RANK];
  belay_dense_strides(x->storage_shape.dims, x->storage_shape.rank, strides);
  belay_tensor *view = (belay_tensor *)in_memory(executor, x, &x->storage_shape, strides, 0);
  if (view) view->storage_format = x->storage_format;  // an author's kernel is told it
  return view;
}

static bool tiling_of(belay_executor *executor, const belay_tensor *x, belay_tiling *out_tiling) {
  return belay_executor_holds(
      executor,
      belay_tiling_init(out_tiling, belay_tensor_name(x), &x->origin_shape, x->origin_format,
                        x->storage_format, x->storage_shape.dims[x->storage_shape.rank - 1]));
}

// Elements of four bits move two at a time, along the last dimension.
static const belay_tensor *in_whole_bytes(belay_executor *executor, const belay_tensor *x) {
  if (!x || belay_dtype_bits(x->dtype) != 4) return x;
  const int64_t last = x->shape.rank - 1;
  belay_tensor *bytes = (belay_tensor *)belay_as_strided(executor, x, &x->shape, x->strides, 0);
  if (!bytes) return NULL;
  int64_t odd = last < 0 || (x->offset | x->storage->offset_elems | x->shape.dims[last]) % 2;
  for (int64_t d = 0; d < last; ++d) {
    odd |= x->shape.dims[d] > 1 && x->strides[d] % 2;
    bytes->strides[d] /= 2;
  }
  if (odd || x->strides[last] != 1)
    return belay_executor_fail(
        executor, belay_fail(BELAY_INVALID_ARGUMENT,
                             "%s has type %s, so its rows must be dense and of whole bytes",
                             belay_tensor_name(x), belay_dtype_name(x->dtype)));
  bytes->dtype = ACL_UINT8;
  bytes->offset = (x->offset - x->storage->offset_elems) / 2;
  bytes->shape.dims[last] /= 2;
  return bytes;
}

// `count` runs from run `first` on, of `width` channels each, in the shape that `blocks` has.
static const belay_tensor *runs_of(belay_executor *executor, const belay_tensor *plain,
                                   const belay_tiling *t, int64_t first, int64_t count,
                                   int64_t width) {
  belay_shape shape = t->plain;
  int64_t strides[BELAY_MAX_RANK];
  memcpy(strides, plain->strides, (size_t)shape.rank * sizeof *strides);
  strides[shape.rank] = strides[t->channels];
  strides[t->channels] *= t->blocks.dims[shape.rank];
  shape.dims[t->channels] = count;
  shape.dims[shape.rank++] = width;
  return belay_as_strided(executor, plain, &shape, strides, first * strides[t->channels]);
}

static void clear(belay_executor *executor, const belay_tensor *x) {
  x = in_whole_bytes(executor, x);
  if (x) belay_copy(executor, x, belay_host_tensor(executor, x->dtype, BELAY_RANK_0, NULL));
}

// Copies between the whole of `tiled` and `plain`, which has its origin shape.
static void convert(belay_executor *executor, const belay_tensor *tiled, const belay_tensor *plain,
                    bool into_tiles) {
  belay_tiling t;
  if (!tiling_of(executor, tiled, &t) || belay_shape_numel(&t.plain) == 0) return;
  plain = belay_reshape(executor, plain, &t.plain);
  const belay_tensor *blocks = in_memory(executor, tiled, &t.blocks, t.strides, 0);
  if (!plain || !blocks) return;
  if (t.rows >= 0) {
    const int64_t rows = t.plain.dims[t.rows];
    const int64_t padding = t.blocks.dims[t.rows] - rows;
    if (into_tiles && padding)
      clear(executor, belay_slice(executor, blocks, t.rows, rows, padding, 1));
    blocks = belay_slice(executor, blocks, t.rows, 0, rows, 1);
  }
  const int64_t width = t.blocks.dims[t.plain.rank];
  const int64_t full = t.plain.dims[t.channels] / width;
  const struct {
    int64_t first, count, width;
  } parts[] = {{0, full, width}, {full, 1, t.plain.dims[t.channels] % width}};
  for (size_t i = 0; i < BELAY_COUNT_OF(parts); ++i) {
    const int64_t used = parts[i].width;
    if (parts[i].count == 0 || used == 0) continue;
    const belay_tensor *runs =
        belay_slice(executor, blocks, t.channels, parts[i].first, parts[i].count, 1);
    if (into_tiles && used < width)
      clear(executor, belay_slice(executor, runs, -1, used, width - used, 1));
    runs = in_whole_bytes(executor, belay_slice(executor, runs, -1, 0, used, 1));
    const belay_tensor *values = in_whole_bytes(
        executor, runs_of(executor, plain, &t, parts[i].first, parts[i].count, used));
    belay_copy(executor, into_tiles ? runs : values, into_tiles ? values : runs);
  }
}

const belay_tensor *belay_untile(belay_executor *executor, const belay_tensor *x) {
  if (!belay_tensor_is_tiled(x)) return x;
  belay_tensor *plain = belay_temporary(executor, x->dtype, &x->origin_shape);
  if (!plain) return NULL;
  plain->name = x->name;
  if (!belay_format_is_tiled(x->origin_format))
    plain->format = plain->storage_format = plain->origin_format = x->origin_format;
  convert(executor, x, plain, false);
  return belay_as_strided(executor, plain, &x->shape, x->strides, x->offset);
}

belay_status belay_retile(belay_executor *executor, const belay_tensor *destination,
                          const belay_tensor *source) {
  if (!belay_executor_can_use(executor, destination) || !belay_executor_can_use(executor, source))
    return belay_executor_status(executor);
  BELAY_TRY(belay_executor_note(executor, belay_expect_shape(destination, &source->shape)));
  source = belay_untile(executor, source);
  if (!belay_tensor_is_tiled(destination))
    return belay_copy(executor, in_whole_bytes(executor, destination),
                      in_whole_bytes(executor, source));
  if (belay_tensor_is_transposed(destination)) source = belay_transpose(executor, source, -1, -2);
  if (source)
    BELAY_TRY(
        belay_executor_note(executor, belay_expect_shape(source, &destination->origin_shape)));
  convert(executor, destination, source, true);
  return belay_executor_status(executor);
}

const belay_tensor *belay_as_runs(belay_executor *executor, const belay_tensor *x,
                                  bool *out_transposed) {
  belay_tiling t;
  if (!belay_executor_can_use(executor, x) || !tiling_of(executor, x, &t)) return NULL;
  const int64_t last = x->shape.rank - 1;
  const int64_t columns = belay_max(t.plain.dims[t.channels], 1);
  const int64_t matrix = belay_max(t.plain.dims[t.rows], 1) * columns;
  const int64_t width = t.blocks.dims[t.plain.rank];
  const int64_t run_stride = t.strides[t.channels];
  const int64_t stored_matrix = run_stride * t.blocks.dims[t.channels];
  *out_transposed = belay_tensor_is_transposed(x);

  belay_shape shape = x->shape;
  int64_t strides[BELAY_MAX_RANK];
  for (int64_t d = 0; d < last - 1; ++d) strides[d] = x->strides[d] / matrix * stored_matrix;
  shape.dims[last - 1] = belay_ceil_div(x->shape.dims[last - *out_transposed], width);
  shape.dims[last] = x->shape.dims[last - !*out_transposed];
  shape.dims[shape.rank++] = width;
  memcpy(strides + last - 1, (int64_t[]){run_stride, width, 1}, 3 * sizeof *strides);
  const int64_t start = x->offset / matrix * stored_matrix + x->offset % matrix / columns * width +
                        x->offset % columns / width * run_stride;
  return in_memory(executor, x, &shape, strides, start);
}
