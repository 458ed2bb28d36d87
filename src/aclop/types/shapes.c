// Copies, views, padding, and new tensors.

#include "aclop/call.h"
#include "executor/format.h"
#include "kernels/formulas/arithmetic.h"
#include "ops/shape/shape.h"

typedef const belay_aclop_call *call;

static belay_status plan_copy(belay_executor *ex, call c) {
  const belay_tensor *x = c->in[0];
  const belay_tensor *y = c->out[0];
  BELAY_TRY(belay_expect_same_dtype(y, x));
  BELAY_TRY(belay_expect_range("groups", belay_aclop_int(c, "groups", 1), 0, 1));
  if (x->format != y->format && belay_format_letters(x->format) && belay_format_letters(y->format))
    x = belay_respell(ex, x, x->format, y->format);
  return belay_assign(ex, y, x);
}

// The output's shape stands for the sizes, of which any may be -1.
static belay_status plan_slice(belay_executor *ex, call c) {
  const belay_tensor *x = c->in[0];
  const int64_t rank = x->shape.rank;
  const belay_ints offsets = belay_aclop_ints(c, "offsets");
  BELAY_TRY(belay_expect_count(offsets, rank, rank));
  BELAY_TRY(belay_expect_rank(c->out[0], rank, rank));
  for (int64_t d = 0; d < rank; ++d) {
    const int64_t start = offsets.values[d];
    x = belay_slice(ex, x, d, start < 0 ? start + c->in[0]->shape.dims[d] : start,
                    c->out[0]->shape.dims[d], 1);
  }
  return belay_assign(ex, c->out[0], x);
}

// The view of the vector `storage` that the attributes `names` give: sizes, strides and an offset.
static const belay_tensor *view_of(call c, const belay_tensor *storage,
                                   const char *const names[3]) {
  const belay_ints sizes = belay_aclop_ints(c, names[0]), strides = belay_aclop_ints(c, names[1]);
  const int64_t offset = belay_aclop_int(c, names[2], 0);
  belay_status status = belay_executor_status(c->ex);
  if (status == BELAY_OK) status = belay_expect_count(sizes, 0, BELAY_MAX_RANK);
  if (status == BELAY_OK) status = belay_expect_count(strides, sizes.count, sizes.count);
  if (status == BELAY_OK) status = belay_expect_each(sizes, 0, BELAY_MAX_ELEMENTS);
  if (status == BELAY_OK) status = belay_expect_each(strides, 0, BELAY_MAX_ELEMENTS);
  if (status != BELAY_OK) return belay_executor_fail(c->ex, status);
  belay_shape shape = {.rank = sizes.count};
  for (int64_t d = 0; d < shape.rank; ++d) shape.dims[d] = sizes.values[d];
  const int64_t span = belay_strides_span(shape.dims, strides.values, shape.rank);
  const int64_t room = belay_tensor_numel(storage);
  status = belay_expect_range("the span of the view", span, 0, room);
  if (status == BELAY_OK) status = belay_expect_range(names[2], offset, 0, room - span);
  if (status != BELAY_OK) return belay_executor_fail(c->ex, status);
  return belay_as_strided(c->ex, belay_contiguous(c->ex, storage), &shape, strides.values, offset);
}

static belay_status plan_as_strided(belay_executor *ex, call c) {
  return belay_assign(ex, c->out[0],
                      view_of(c, c->in[0], (const char *[]){"size", "stride", "offset"}));
}

// It works in place: the output is the first input.
static belay_status plan_view_copy(belay_executor *ex, call c) {
  if (belay_tensor_is_tiled(c->stored[0]))
    return belay_fail(BELAY_INVALID_ARGUMENT, "%s has format %s, but must have a plain one",
                      c->stored[0]->name, belay_format_symbol(c->stored[0]->storage_format));
  const belay_tensor *source =
      view_of(c, c->in[4], (const char *[]){"src_size", "src_stride", "src_offset"});
  return belay_copy(ex, view_of(c, c->out[0], (const char *[]){"size", "stride", "offset"}),
                    source);
}

// ---- Padding

// `paddings` has a pair for each dimension, from the first. Gives `c` the attribute `pad` too, with
// those after the first `skipped` in PyTorch's order.
static belay_status reverse_pairs(call c, int64_t skipped, belay_aclop_call *out_call) {
  const belay_ints paddings = belay_aclop_ints(c, "paddings");
  const int64_t rank = c->in[0]->shape.rank;
  BELAY_TRY(belay_expect_count(paddings, 2 * rank, 2 * rank));
  BELAY_TRY(
      belay_expect_each((belay_ints){paddings.values, 2 * skipped, "the start of paddings"}, 0, 0));
  int64_t pad[2 * BELAY_MAX_RANK];
  for (int64_t i = 0; i < 2 * rank; ++i) pad[i] = paddings.values[2 * (rank - 1 - i / 2) + i % 2];
  *out_call = belay_aclop_with(c, (belay_ints){pad, 2 * (rank - skipped), "pad"});
  return BELAY_OK;
}

static belay_status plan_constant_pad(belay_executor *ex, call c) {
  belay_aclop_call padded;
  BELAY_TRY(reverse_pairs(c, 0, &padded));
  const belay_tensor *value = c->input_count > 2 ? c->in[2] : NULL;
  return BELAY_RUN(&padded, "ConstantPadNd(x, pad, $0, y)", value ? value : belay_integer(ex, 0));
}

// `recipes` are for 1, 2 and 3 dimensions after the channels.
static belay_status pad_plane(call c, const char *const recipes[3]) {
  belay_aclop_call padded;
  BELAY_TRY(belay_expect_rank(c->in[0], 3, 5));
  BELAY_TRY(reverse_pairs(c, 2, &padded));
  return belay_aclop_run(&padded, recipes[c->in[0]->shape.rank - 3], (belay_tensors){0});
}

#define PLANE_PAD(function, name, rest)                                                    \
  static belay_status function(belay_executor *ex, call c) {                               \
    (void)ex;                                                                              \
    return pad_plane(c, (const char *[]){name "1d" rest, name "2d" rest, name "3d" rest}); \
  }
PLANE_PAD(plan_reflect, "ReflectionPad", "(x, pad, y)")
PLANE_PAD(plan_replicate, "ReplicationPad", "(x, pad, y)")
PLANE_PAD(plan_reflect_gradient, "ReflectionPad", "Backward(dy, dx, pad, dx)")
PLANE_PAD(plan_replicate_gradient, "ReplicationPad", "Backward(dy, dx, pad, dx)")

// ---- Others

// The input counts the steps.
static belay_status plan_range(belay_executor *ex, call c) {
  return belay_assign(ex, c->out[0],
                      belay_map(ex, &belay_formula_add_scaled, ACL_DOUBLE,
                                belay_real(ex, belay_aclop_real(c, "start", 0)), c->in[0],
                                belay_real(ex, belay_aclop_real(c, "delta", 1))));
}

// The sum of some whole runs of 16 channels from each input, whose last run is padded with zeros.
static belay_status plan_stride_add(belay_executor *ex, call c) {
  static const char *const offsets[] = {"x1_c1_offset", "x2_c1_offset"};
  const int64_t runs = belay_aclop_int(c, "c1_len", 0);
  const belay_tensor *parts[2];
  for (int i = 0; i < 2; ++i) {
    BELAY_TRY(belay_expect_rank(c->in[i], 2, BELAY_MAX_RANK));
    const int64_t channels = c->in[i]->shape.dims[1], whole = belay_ceil_div(channels, 16);
    const int64_t first = belay_aclop_int(c, offsets[i], 0);
    BELAY_TRY(belay_expect_range("c1_len", runs, 1, whole));
    BELAY_TRY(belay_expect_range(offsets[i], first, 0, whole - runs));
    const belay_ints pads = {(const int64_t[]){-16 * first, 16 * (first + runs) - channels}, 2,
                             NULL};
    parts[i] =
        belay_constant_pad(ex, belay_move_dim(ex, c->in[i], 1, -1), pads, belay_integer(ex, 0));
    parts[i] = belay_move_dim(ex, parts[i], -1, 1);
  }
  return BELAY_RUN(c, "Add($0, $1, 1, y)", parts[0], parts[1]);
}

#define PAIRS "paddings_contiguous=1"

// clang-format off
const belay_aclop_row belay_aclop_shapes[] = {
    {BELAY_ACLOP(Identity, "x -> y"), .plan = plan_copy},
    {BELAY_ACLOP(TransData, "x -> y"), .plan = plan_copy},
    {BELAY_ACLOP(BroadcastTo, "x _ -> y"), .recipe = "InplaceCopy(y, x)"},
    {BELAY_ACLOP(Transpose, "x #perm -> y"), .recipe = "Permute(x, perm, y)"},
    {BELAY_ACLOP(ConfusionTransposeD, "x -> y"), .recipe = "ConfusionTranspose(x, perm, shape, transpose_first, y)"},
    {BELAY_ACLOP(Slice, "x #offsets _ -> y"), .plan = plan_slice},
    {BELAY_ACLOP(StridedSlice, "x #begin #end #strides -> y"),
     .recipe = "StridedSlice(x, begin, end, strides, begin_mask=0, end_mask=0, ellipsis_mask=0, new_axis_mask=0, shrink_axis_mask=0, y)"},
    {BELAY_ACLOP(AsStrided, "*x #size #stride #offset -> y"), .plan = plan_as_strided},
    {BELAY_ACLOP(ViewCopy, "*dst #size #stride #offset *src #src_size #src_stride #src_offset -> *y"), .plan = plan_view_copy},
    {BELAY_ACLOP(ConcatD, "x... -> y"), .recipe = "Cat(x, concat_dim=0, y)"},
    {BELAY_ACLOP(Pack, "x... -> y"), .recipe = "Stack(x, axis=0, y)"},
    {BELAY_ACLOP(Tile, "x #multiples -> y"), .recipe = "Repeat(x, multiples, y)"},
    {BELAY_ACLOP(ReverseV2, "x #axis -> y"), .recipe = "Flip(x, axis, y)"},
    {BELAY_ACLOP(Roll, "x -> y"), .recipe = "Roll(x, shifts, dims=[], y)"},
    {BELAY_ACLOP(ShuffleChannel, "@x -> y"), .recipe = "ChannelShuffle(x, group=1, y)"},
    {BELAY_ACLOP(StrideAdd, "@x1 @x2 -> y"), .plan = plan_stride_add},
    {BELAY_ACLOP(Tril, "x -> y"), .recipe = "Tril(x, diagonal=0, y)"},
    {BELAY_ACLOP(Triu, "x -> y"), .recipe = "Triu(x, diagonal=0, y)"},
    {BELAY_ACLOP(Diag, "x -> y"), .recipe = "Diag(x, diagonal=0, y)"},
    {BELAY_ACLOP(DiagPart, "x -> y"), .recipe = "Diag(x, diagonal=0, y)"},
    {BELAY_ACLOP(FillDiagonal, "x -> y"), .recipe = "InplaceCopy(y, x); InplaceFillDiagonal(y, fill_value, wrap=0)"},

    {BELAY_ACLOP(Pad, "x #paddings -> y"), .plan = plan_constant_pad},
    {BELAY_ACLOP(PadV3, "x #paddings value? -> y"), .plan = plan_constant_pad, .when = "mode=constant " PAIRS},
    {BELAY_ACLOP(PadV3, "x #paddings _ -> y"), .plan = plan_replicate, .when = "mode=edge " PAIRS},
    {BELAY_ACLOP(MirrorPad, "x #paddings -> y"), .plan = plan_reflect, .when = "mode==REFLECT"},
    {BELAY_ACLOP(PadV3Grad, "dy #paddings -> dx"), .plan = plan_reflect_gradient, .when = "mode=reflect " PAIRS},
    {BELAY_ACLOP(PadV3Grad, "dy #paddings -> dx"), .plan = plan_replicate_gradient, .when = "mode=edge " PAIRS},

    {BELAY_ACLOP(Fill, "_ value -> y"), .recipe = "InplaceCopy(y, value)"},
    {BELAY_ACLOP(ZerosLike, "_ -> y"), .recipe = "InplaceZero(y)"},
    {BELAY_ACLOP(OnesLike, "_ -> y"), .recipe = "InplaceOne(y)"},
    {BELAY_ACLOP(Eye, "-> y"), .recipe = "Eye(num_rows, num_columns, y)"},
    {BELAY_ACLOP(Range, "#start #limit #delta -> y"), .recipe = "Arange(start, limit, delta, y)"},
    {BELAY_ACLOP(RangeD, "steps -> y"), .plan = plan_range},
    {BELAY_ACLOP(LinSpace, "start stop #num -> y"), .recipe = "Linspace(start, stop, num, y)"},
    {BELAY_ACLOP(LogSpaceD, "_ -> y"), .recipe = "LogSpace(start, end, steps, base, y)"},
    {BELAY_ACLOP(OneHot, "x #depth on off -> y"), .recipe = "OneHot(x, depth, on, off, axis=-1, y)"},
    {BELAY_ACLOP(OneHotD, "x on off -> y"), .recipe = "OneHot(x, depth, on, off, axis=-1, y)"},
    {.recipe = NULL},
};
// clang-format on
