#include "ops/legacy/table.h"

#include <inttypes.h>
#include <string.h>

#include "belay/expect.h"
#include "belay/text.h"
#include "executor/format.h"
#include "ops/conv/conv.h"
#include "ops/elementwise/elementwise.h"
#include "ops/matmul/matmul.h"
#include "ops/norm/plans.h"
#include "ops/pool/pool.h"
#include "ops/reduce/plans.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/plans.h"

typedef const belay_legacy_call *call;

#define MAP(name, ...) belay_map(ex, belay_formula_find(name), ACL_FLOAT, __VA_ARGS__)

// ---- Copies and pointwise operators

static belay_status plan_copy(belay_executor *ex, call c) {
  const belay_tensor *x = c->in[0];
  const belay_tensor *y = c->out[0];
  BELAY_TRY(belay_expect_same_dtype(y, x));
  BELAY_TRY(belay_expect_range("groups", belay_attribute_int(c->attributes, "groups", 1), 0, 1));
  if (x->format != y->format && belay_format_letters(x->format) && belay_format_letters(y->format))
    x = belay_respell(ex, x, x->format, y->format);
  return belay_assign(ex, y, x);
}

static belay_status plan_cast(belay_executor *ex, call c) {
  return belay_assign(ex, c->out[0], c->in[0]);
}

static belay_status plan_map(belay_executor *ex, call c) {
  const belay_legacy_row *row = c->row;
  const belay_tensor *inputs[BELAY_LEGACY_MAX_OPERANDS];
  const int64_t operands = row->order ? (int64_t)strlen(row->order) : row->most_inputs;
  int64_t count = 0;
  for (; count < operands; ++count)
    inputs[count] = c->in[row->order ? row->order[count] - '0' : count];
  for (size_t i = 0; i < BELAY_COUNT_OF(row->parameters) && row->parameters[i]; ++i)
    inputs[count++] = belay_real(ex, belay_attribute_real(c->attributes, row->parameters[i], 0));
  BELAY_TRY(belay_executor_status(ex));
  return belay_plan_map_list(ex, belay_formula_find(row->formula), BELAY_SAME_TYPE, c->out[0],
                             operands, (belay_tensors){inputs, count, "input"});
}

static belay_status plan_swish(belay_executor *ex, call c) {
  const double scale = belay_attribute_real(c->attributes, "scale", 1);
  if (scale == 1) return plan_map(ex, c);
  return belay_fail(BELAY_INVALID_ARGUMENT, "scale is %g, but belay implements only 1", scale);
}

static belay_status plan_relu_gradient(belay_executor *ex, call c) {
  return belay_plan_map_list(ex, belay_formula_find("threshold_backward"), BELAY_SAME_TYPE,
                             c->out[0], 2, BELAY_TENSORS(c->in[0], c->in[1], belay_integer(ex, 0)));
}

static belay_status plan_difference(belay_executor *ex, call c) {
  return belay_plan_map_list(ex, belay_formula_find("add_scaled_fused"), BELAY_SAME_TYPE, c->out[0],
                             2, BELAY_TENSORS(c->in[0], c->in[1], belay_integer(ex, -1)));
}

static belay_status reduce(belay_executor *ex, call c, belay_typed_reduce_fn *function) {
  return belay_plan_accumulate(
      ex, function, c->in[0], belay_attribute_ints(c->attributes, "input[1]"),
      belay_attribute_int(c->attributes, "keep_dims", 0), c->out[0]->dtype, c->out[0]);
}

static belay_status plan_sum(belay_executor *ex, call c) { return reduce(ex, c, belay_reduce_sum); }
static belay_status plan_mean(belay_executor *ex, call c) {
  return reduce(ex, c, belay_reduce_mean);
}

// The first input only repeats the shape of the output.
static belay_status plan_fill(belay_executor *ex, call c) {
  return belay_copy(ex, c->out[0], c->in[1]);
}
static belay_status plan_zeros(belay_executor *ex, call c) {
  return belay_copy(ex, c->out[0], belay_integer(ex, 0));
}
static belay_status plan_ones(belay_executor *ex, call c) {
  return belay_copy(ex, c->out[0], belay_integer(ex, 1));
}

// ---- Views, which the output's shape bounds

// The constant input `name`, with an entry for each dimension of `x`.
static belay_status read_each(call c, const char *name, const belay_tensor *x,
                              const int64_t **out_values) {
  const belay_ints list = belay_attribute_ints(c->attributes, name);
  *out_values = list.values;
  return belay_expect_count(list, x->shape.rank, x->shape.rank);
}

static belay_status plan_broadcast(belay_executor *ex, call c) {
  return belay_copy(ex, c->out[0], c->in[0]);
}

static belay_status plan_transpose(belay_executor *ex, call c) {
  const int64_t *order = NULL;
  BELAY_TRY(read_each(c, "input[1]", c->in[0], &order));
  return belay_assign(ex, c->out[0], belay_permute(ex, c->in[0], order));
}

static belay_status plan_join(belay_executor *ex, call c) {
  belay_tensors inputs = {c->in, 0, "input"};
  while (inputs.count < BELAY_LEGACY_MAX_OPERANDS && c->in[inputs.count]) ++inputs.count;
  return belay_plan_cat(ex, inputs, belay_attribute_int(c->attributes, "concat_dim", 0), c->out[0]);
}

// `steps` may be null.
static belay_status slice(belay_executor *ex, call c, const int64_t *steps) {
  const belay_tensor *x = c->in[0];
  const int64_t rank = x->shape.rank;
  const int64_t *starts = NULL;
  BELAY_TRY(read_each(c, "input[1]", x, &starts));
  BELAY_TRY(belay_expect_rank(c->out[0], rank, rank));
  for (int64_t d = 0; d < rank; ++d) {
    const int64_t start = starts[d] < 0 ? starts[d] + c->in[0]->shape.dims[d] : starts[d];
    x = belay_slice(ex, x, d, start, c->out[0]->shape.dims[d], steps ? steps[d] : 1);
  }
  return belay_assign(ex, c->out[0], x);
}

static belay_status plan_slice(belay_executor *ex, call c) { return slice(ex, c, NULL); }

static belay_status plan_strided_slice(belay_executor *ex, call c) {
  static const char *const masks[] = {"begin_mask", "ellipsis_mask", "new_axis_mask",
                                      "shrink_axis_mask"};
  for (size_t i = 0; i < BELAY_COUNT_OF(masks); ++i)
    BELAY_TRY(belay_expect_range(masks[i], belay_attribute_int(c->attributes, masks[i], 0), 0, 0));
  const int64_t *steps = NULL;
  BELAY_TRY(read_each(c, "input[3]", c->in[0], &steps));
  return slice(ex, c, steps);
}

static belay_status plan_as_strided(belay_executor *ex, call c) {
  const belay_tensor *y = c->out[0];
  const int64_t offset = belay_attribute_int(c->attributes, "input[3]", 0);
  const int64_t *strides = NULL;
  BELAY_TRY(read_each(c, "input[2]", y, &strides));
  BELAY_TRY(
      belay_expect_each((belay_ints){strides, y->shape.rank, "input[2]"}, 0, BELAY_MAX_ELEMENTS));
  const int64_t span = belay_strides_span(y->shape.dims, strides, y->shape.rank);
  BELAY_TRY(belay_expect_range("the span of the view", span, 0, belay_tensor_numel(c->in[0])));
  BELAY_TRY(belay_expect_range("input[3]", offset, 0, belay_tensor_numel(c->in[0]) - span));
  return belay_assign(
      ex, y, belay_as_strided(ex, belay_contiguous(ex, c->in[0]), &y->shape, strides, offset));
}

// ---- Products

static belay_status plan_product(belay_executor *ex, call c) {
  static const char *const flags[2][2] = {{"transpose_x1", "adj_x1"}, {"transpose_x2", "adj_x2"}};
  const belay_tensor *factors[2];
  for (int i = 0; i < 2; ++i) {
    BELAY_TRY(belay_expect_rank(c->in[i], 2, BELAY_MAX_RANK));
    const bool turns = belay_attribute_int(c->attributes, flags[i][0], 0) ||
                       belay_attribute_int(c->attributes, flags[i][1], 0);
    factors[i] = turns ? belay_transpose(ex, c->in[i], -1, -2) : c->in[i];
  }
  return belay_matmul_into(ex, &(belay_product){factors[0], factors[1], .addend = c->in[2]},
                           c->out[0]);
}

// ---- Windows

// The height and the width, which start at `first` in a list of four. Not set is not given.
static belay_status read_pair(call c, const char *name, int first, belay_ints *out_pair) {
  *out_pair = belay_attribute_ints(c->attributes, name);
  if (out_pair->count == 0) return BELAY_OK;
  BELAY_TRY(belay_expect_count(*out_pair, 4, 4));
  *out_pair = (belay_ints){out_pair->values + first, 2, name};
  return BELAY_OK;
}

static belay_status expect_nchw(call c, const belay_tensor *x) {
  const char *order = belay_attribute_text(c->attributes, "data_format", "NCHW");
  if (x->format == ACL_FORMAT_NHWC) order = belay_format_symbol(x->format);
  if (strcmp(order, "NCHW") == 0) return belay_expect_rank(x, 4, 4);
  return belay_fail(BELAY_INVALID_ARGUMENT, "%s is in the order %s, but belay implements only NCHW",
                    x->name, order);
}

static belay_status read_convolution(call c, const belay_tensor *input, const belay_tensor *weight,
                                     belay_convolution *out) {
  *out = (belay_convolution){input, weight, .padding = belay_attribute_ints(c->attributes, "pads"),
                             .groups = belay_attribute_int(c->attributes, "groups", 1)};
  BELAY_TRY(expect_nchw(c, input));
  BELAY_TRY(belay_expect_count(out->padding, 4, 4));
  BELAY_TRY(read_pair(c, "strides", 2, &out->stride));
  return read_pair(c, "dilations", 2, &out->dilation);
}

static belay_status plan_convolution(belay_executor *ex, call c) {
  belay_convolution convolution;
  BELAY_TRY(read_convolution(c, c->in[0], c->in[1], &convolution));
  return belay_plan_convolution(ex, &convolution, c->in[2], c->out[0]);
}

// This and the gradients have an input that only repeats the shape of the output.
static belay_status plan_transposed(belay_executor *ex, call c) {
  belay_convolution convolution;
  BELAY_TRY(read_convolution(c, c->in[1], c->in[2], &convolution));
  BELAY_TRY(belay_expect_rank(c->out[0], 4, 4));
  // The shape of the output says how much it is padded. Bad numbers wrap, and are then refused.
  int64_t extra[2] = {0};
  for (int d = 0; d < 2 && convolution.stride.count && c->in[2]->shape.rank == 4; ++d) {
    const int64_t dilation = convolution.dilation.count ? convolution.dilation.values[d] : 1;
    extra[d] = (int64_t)((uint64_t)c->out[0]->shape.dims[2 + d] - 1 -
                         (uint64_t)(c->in[1]->shape.dims[2 + d] - 1) *
                             (uint64_t)convolution.stride.values[d] -
                         (uint64_t)(c->in[2]->shape.dims[2 + d] - 1) * (uint64_t)dilation +
                         (uint64_t)convolution.padding.values[2 * d] +
                         (uint64_t)convolution.padding.values[2 * d + 1]);
  }
  convolution.output_padding = (belay_ints){extra, 2, "output_padding"};
  convolution.transposed = true;
  return belay_plan_convolution(ex, &convolution, c->in[3], c->out[0]);
}

static belay_status plan_input_gradient(belay_executor *ex, call c) {
  belay_convolution convolution;
  BELAY_TRY(read_convolution(c, c->out[0], c->in[1], &convolution));
  return belay_plan_convolution_backward(ex, &convolution, c->in[2],
                                         (const belay_tensor *[]){c->out[0], NULL, NULL});
}

static belay_status plan_filter_gradient(belay_executor *ex, call c) {
  belay_convolution convolution;
  BELAY_TRY(read_convolution(c, c->in[0], c->out[0], &convolution));
  return belay_plan_convolution_backward(ex, &convolution, c->in[2],
                                         (const belay_tensor *[]){NULL, c->out[0], NULL});
}

static belay_status read_max_pool(call c, belay_pooling *out) {
  *out = (belay_pooling){
      .window = {2, .ceil_mode = belay_attribute_int(c->attributes, "ceil_mode", 0)}};
  const char *dilation =
      belay_attribute_ints(c->attributes, "dilation").count ? "dilation" : "dilations";
  BELAY_TRY(read_pair(c, "ksize", 1, &out->window.kernel));
  BELAY_TRY(read_pair(c, "strides", 1, &out->window.stride));
  BELAY_TRY(read_pair(c, "pads", 1, &out->window.padding));
  return read_pair(c, dilation, 1, &out->window.dilation);
}

// The second output is a mask of bits, in a layout that only the gradient knows. That finds the
// maxima again from its own input, so the mask is cleared.
static belay_status plan_max_pool(belay_executor *ex, call c) {
  belay_pooling pooling;
  BELAY_TRY(read_max_pool(c, &pooling));
  BELAY_TRY(belay_plan_max_pool(ex, &pooling, c->in[0], c->out[0], NULL));
  return belay_copy(ex, c->out[1], belay_integer(ex, 0));
}

static belay_status plan_max_pool_gradient(belay_executor *ex, call c) {
  belay_pooling pooling;
  BELAY_TRY(read_max_pool(c, &pooling));
  const belay_tensor *maxima = belay_temporary(ex, c->in[0]->dtype, &c->in[1]->shape);
  const belay_tensor *indices = belay_temporary(ex, ACL_INT32, &c->in[1]->shape);
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_plan_max_pool(ex, &pooling, c->in[0], maxima, indices));
  return belay_plan_max_pool_backward(ex, &pooling, c->in[1], c->in[0], indices, c->out[0]);
}

static belay_status read_average_pool(call c, const belay_tensor *x, int64_t padding[2],
                                      belay_pooling *out) {
  const belay_ints pads = belay_attribute_ints(c->attributes, "pads");
  *out =
      (belay_pooling){.window = {2, .padding = {padding, 2, "pads"},
                                 .ceil_mode = belay_attribute_int(c->attributes, "ceil_mode", 0)},
                      .counts_padding = !belay_attribute_int(c->attributes, "exclusive", 1),
                      .divisor = belay_attribute_int(c->attributes, "divisor_override", 0)};
  BELAY_TRY(expect_nchw(c, x));
  BELAY_TRY(belay_expect_count(pads, 4, 4));
  if (strcmp(belay_attribute_text(c->attributes, "padding_mode", "CALCULATED"), "CALCULATED") !=
          0 ||
      belay_attribute_int(c->attributes, "global_pooling", 0) || pads.values[0] != pads.values[1] ||
      pads.values[2] != pads.values[3])
    return belay_fail(
        BELAY_INVALID_ARGUMENT,
        "belay implements only the padding_mode CALCULATED, with even pads and no global_pooling");
  padding[0] = pads.values[0];
  padding[1] = pads.values[2];
  BELAY_TRY(read_pair(c, "ksize", 2, &out->window.kernel));
  return read_pair(c, "strides", 2, &out->window.stride);
}

static belay_status plan_average_pool(belay_executor *ex, call c) {
  int64_t padding[2];
  belay_pooling pooling;
  BELAY_TRY(read_average_pool(c, c->in[0], padding, &pooling));
  return belay_plan_average_pool(ex, &pooling, c->in[0], c->out[0]);
}

static belay_status plan_average_pool_gradient(belay_executor *ex, call c) {
  int64_t padding[2];
  belay_pooling pooling;
  BELAY_TRY(read_average_pool(c, c->out[0], padding, &pooling));
  return belay_plan_average_pool_backward(ex, &pooling, c->in[1], c->out[0], c->out[0]);
}

static belay_status plan_adaptive_pool(belay_executor *ex, call c) {
  const belay_pooling pooling = {.window.rank = 2,
                                 .adaptive = true,
                                 .output_size = belay_attribute_ints(c->attributes, "output_size")};
  return belay_plan_average_pool(ex, &pooling, c->in[0], c->out[0]);
}

static belay_status plan_adaptive_pool_gradient(belay_executor *ex, call c) {
  return belay_plan_average_pool_backward(ex, &(belay_pooling){.window.rank = 2, .adaptive = true},
                                          c->in[0], c->out[0], c->out[0]);
}

// ---- Batch norm. Its steps pass variances, where the aclnn operators pass their inverse roots.

static belay_norm norm_of(call c, const belay_tensor *x, const belay_tensor *mean,
                          const belay_tensor *variance) {
  return (belay_norm){.x = x,
                      .running_mean = mean,
                      .running_variance = variance,
                      .epsilon = belay_attribute_real(c->attributes, "epsilon", 1e-4)};
}

static belay_status normalize(belay_executor *ex, belay_norm norm,
                              const belay_tensor *const *affine, const belay_tensor *y) {
  norm.gamma = affine[0];
  norm.beta = affine[1];
  norm.y = y;
  return belay_plan_batch_norm(ex, norm, false);
}

static belay_status plan_inference(belay_executor *ex, call c) {
  return normalize(ex, norm_of(c, c->in[0], c->in[3], c->in[4]), &c->in[1], c->out[0]);
}

static belay_status plan_sums(belay_executor *ex, call c) {
  return belay_plan_batch_norm_sums(ex, c->in[0], c->out[0], c->out[1]);
}

// The elements of each channel of `x`, which `statistics` must each have one value for.
static belay_status count_samples(const belay_tensor *x, belay_tensors statistics,
                                  double *out_count) {
  BELAY_TRY(belay_expect_rank(x, 4, 4));
  for (int64_t i = 0; i < statistics.count; ++i)
    BELAY_TRY(belay_expect_shape(statistics.items[i], BELAY_SHAPE(x->shape.dims[1])));
  *out_count = (double)(x->shape.dims[0] * x->shape.dims[2] * x->shape.dims[3]);
  return BELAY_OK;
}

// Inputs: x, its sums and those of its squares, scale, offset, the running mean and variance.
static belay_status plan_update(belay_executor *ex, call c) {
  double count = 0;
  BELAY_TRY(count_samples(c->in[0], (belay_tensors){&c->in[1], 6, NULL}, &count));
  const double factor = belay_attribute_real(c->attributes, "factor", 0.1);
  const belay_tensor *mean = MAP("div", c->in[1], belay_real(ex, count));
  const belay_tensor *variance = MAP(
      "relu",
      MAP("addcmul", MAP("div", c->in[2], belay_real(ex, count)), mean, mean, belay_real(ex, -1)));
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(normalize(ex, norm_of(c, c->in[0], mean, variance), &c->in[3], c->out[0]));
  const belay_tensor *const found[] = {mean, variance};
  const double weights[] = {factor, count > 1 ? factor * count / (count - 1) : 0};
  for (int i = 0; i < 2; ++i) {
    const belay_tensor *kept = MAP("mul", c->in[5 + i], belay_real(ex, 1 - factor));
    belay_assign(ex, c->out[1 + i],
                 MAP("add_scaled_fused", kept, found[i], belay_real(ex, weights[i])));
    belay_assign(ex, c->out[3 + i], found[i]);
  }
  return belay_executor_status(ex);
}

// Inputs: the gradient, x, and the batch's mean and variance.
static belay_status plan_affine_gradients(belay_executor *ex, call c) {
  belay_norm norm = norm_of(c, c->in[1], c->in[2], c->in[3]);
  norm.y = c->in[0];
  return belay_plan_batch_norm_backward(
      ex, norm, false, (belay_bools){(const bool[]){false, true, true}, 3, "outputs"},
      (belay_norm_gradients){NULL, c->out[0], c->out[1]});
}

static const belay_tensor *by_channel(belay_executor *ex, const belay_tensor *x) {
  return belay_unsqueeze(ex, belay_unsqueeze(ex, x, 1), 1);
}

static const belay_tensor *inverse_root(belay_executor *ex, call c, const belay_tensor *variance) {
  return MAP("rsqrt", MAP("add", variance, belay_real(ex, norm_of(c, NULL, NULL, NULL).epsilon)));
}

// Inputs: the gradient, x, the gradients of scale and offset, scale, the batch's mean and variance.
static belay_status plan_norm_gradient(belay_executor *ex, call c) {
  double count = 0;
  BELAY_TRY(count_samples(c->in[1], (belay_tensors){&c->in[2], 5, NULL}, &count));
  const belay_tensor *rstd = inverse_root(ex, c, c->in[6]);
  const belay_tensor *share = belay_real(ex, count ? -1 / count : 0);
  const belay_tensor *centered =
      MAP("add_scaled_fused", c->in[1], by_channel(ex, c->in[5]), belay_real(ex, -1));
  const belay_tensor *dx = MAP("add_scaled_fused", c->in[0], by_channel(ex, c->in[3]), share);
  dx = MAP("addcmul", dx, centered, by_channel(ex, MAP("mul", c->in[2], rstd)), share);
  return belay_assign(ex, c->out[0], MAP("mul", dx, by_channel(ex, MAP("mul", c->in[4], rstd))));
}

// Inputs: the gradient, scale and the running variance.
static belay_status plan_inference_gradient(belay_executor *ex, call c) {
  double count = 0;
  BELAY_TRY(count_samples(c->in[0], (belay_tensors){&c->in[1], 2, NULL}, &count));
  return belay_assign(
      ex, c->out[0],
      MAP("mul", c->in[0], by_channel(ex, MAP("mul", c->in[1], inverse_root(ex, c, c->in[2])))));
}

// ---- The table

// A tiled output is composed in a temporary. The copies on either side fuse where they can.
static belay_status plan(belay_executor *ex, const belay_value *values) {
  const belay_legacy_row *row = (const void *)(uintptr_t)values[BELAY_LEGACY_ROW]
                                    .integer;  // NOLINT(performance-no-int-to-ptr)
  const belay_tensors inputs = values[BELAY_LEGACY_INPUTS].tensors;
  const belay_tensors outputs = values[BELAY_LEGACY_OUTPUTS].tensors;
  belay_legacy_call c = {.attributes = (const void *)values[BELAY_LEGACY_ATTRIBUTES].ints.values,
                         .row = row};
  for (int64_t i = 0; i < inputs.count; ++i) {
    const bool reads_tiles = row->plan == plan_product && i == 1 &&
                             inputs.items[i]->shape.rank > 1 &&
                             belay_format_in(inputs.items[i]->storage_format, BELAY_NZ_FORMATS);
    c.in[i] = reads_tiles ? inputs.items[i] : belay_untile(ex, inputs.items[i]);
  }
  for (int64_t i = 0; i < outputs.count; ++i) {
    const belay_tensor *out = c.out[i] = outputs.items[i];
    if (!belay_tensor_is_tiled(out)) continue;
    belay_tensor *plain = belay_temporary(ex, out->dtype, &out->shape);
    BELAY_TRY(belay_executor_status(ex));
    plain->name = out->name;
    if (!belay_format_is_tiled(out->format)) plain->format = out->format;
    c.out[i] = plain;
  }
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(row->plan(ex, &c));
  for (int64_t i = 0; i < outputs.count; ++i)
    if (c.out[i] != outputs.items[i]) belay_retile(ex, outputs.items[i], c.out[i]);
  return belay_executor_status(ex);
}

static const belay_param params[BELAY_LEGACY_PARAMS] = {
    {"input", BELAY_PARAM_TENSOR_LIST, BELAY_PARAM_READ, .formats = BELAY_TILED_FORMATS},
    {"output", BELAY_PARAM_TENSOR_LIST, BELAY_PARAM_WRITTEN, .formats = BELAY_TILED_FORMATS},
    {"attr", .kind = BELAY_PARAM_INT_ARRAY},
    {"opType", .kind = BELAY_PARAM_INTEGER},
};

#define OP(type) \
  { type, params, BELAY_LEGACY_PARAMS, .plan = plan }

static const belay_legacy_row rows[] = {
    {OP("AdaptiveAvgPool2d"), plan_adaptive_pool, 1, 1, .outputs = 1},
    {OP("AdaptiveAvgPool2dGrad"), plan_adaptive_pool_gradient, 1, 1, .outputs = 1},
    {OP("Add"), plan_map, 2, 2, 1, .formula = "add"},
    {OP("AsStrided"), plan_as_strided, 4, 4, 1, .constants = 3},
    {OP("AvgPoolV2"), plan_average_pool, 1, 1, .outputs = 1},
    {OP("AvgPoolV2Grad"), plan_average_pool_gradient, 2, 2, .outputs = 1},
    {OP("AxpyV2"), plan_map, 3, 3, 1, .formula = "add_scaled_fused"},
    {OP("BNInfer"), plan_inference, 5, 5, .outputs = 1},
    {OP("BNInferGrad"), plan_inference_gradient, 3, 3, .outputs = 1},
    {OP("BNTrainingReduce"), plan_sums, 1, 1, .outputs = 2},
    {OP("BNTrainingReduceGrad"), plan_norm_gradient, 7, 7, .outputs = 1},
    {OP("BNTrainingUpdate"), plan_update, 7, 7, .outputs = 5},
    {OP("BNTrainingUpdateGrad"), plan_affine_gradients, 4, 4, .outputs = 2},
    {OP("BatchMatMul"), plan_product, 2, 2, .outputs = 1},
    {OP("BroadcastTo"), plan_broadcast, 2, 2, 1, .constants = 1},
    {OP("Cast"), plan_cast, 1, 1, .outputs = 1},
    {OP("ClipByValue"), plan_map, 3, 3, 1, .formula = "clamp"},
    {OP("ConcatD"), plan_join, 1, BELAY_LEGACY_MAX_OPERANDS, .outputs = 1},
    {OP("Conv2D"), plan_convolution, 2, 3, .outputs = 1},
    {OP("Conv2DBackpropFilter"), plan_filter_gradient, 3, 3, .outputs = 1},
    {OP("Conv2DBackpropInput"), plan_input_gradient, 3, 3, .outputs = 1},
    {OP("Conv2DTranspose"), plan_transposed, 3, 4, .outputs = 1},
    {OP("Fill"), plan_fill, 2, 2, .outputs = 1},
    {OP("HardtanhGrad"), plan_map, 2, 2, 1, "hardtanh_backward", "10",
     .parameters = {"min_val", "max_val"}},
    {OP("Identity"), plan_copy, 1, 1, .outputs = 1},
    {OP("LeakyRelu"), plan_map, 1, 1, 1, "leaky_relu", .parameters = {"negative_slope"}},
    {OP("LeakyReluGrad"), plan_map, 2, 2, 1, "leaky_relu_backward",
     .parameters = {"negative_slope"}},
    {OP("MatMul"), plan_product, 2, 3, .outputs = 1},
    {OP("MaxPoolGradWithArgmaxV1"), plan_max_pool_gradient, 3, 3, .outputs = 1},
    {OP("MaxPoolWithArgmaxV1"), plan_max_pool, 1, 1, .outputs = 2},
    {OP("Mul"), plan_map, 2, 2, 1, .formula = "mul"},
    {OP("OnesLike"), plan_ones, 1, 1, .outputs = 1},
    {OP("RealDiv"), plan_map, 2, 2, 1, .formula = "div"},
    {OP("ReduceMean"), plan_mean, 2, 2, 1, .constants = 1},
    {OP("ReduceSum"), plan_sum, 2, 2, 1, .constants = 1},
    {OP("Relu"), plan_map, 1, 1, 1, .formula = "relu"},
    {OP("ReluGrad"), plan_relu_gradient, 2, 2, .outputs = 1},
    {OP("Sigmoid"), plan_map, 1, 1, 1, .formula = "sigmoid"},
    {OP("SigmoidGrad"), plan_map, 2, 2, 1, "sigmoid_backward", .order = "10"},
    {OP("SiluGrad"), plan_map, 2, 2, 1, .formula = "silu_backward"},
    {OP("Slice"), plan_slice, 3, 3, 1, .constants = 2},
    {OP("StridedSlice"), plan_strided_slice, 4, 4, 1, .constants = 3},
    {OP("Sub"), plan_difference, 2, 2, .outputs = 1},
    {OP("Swish"), plan_swish, 1, 1, 1, .formula = "silu"},
    {OP("SwishGrad"), plan_swish, 3, 3, 1, "silu_backward", .order = "01"},
    {OP("Tanh"), plan_map, 1, 1, 1, .formula = "tanh"},
    {OP("TanhGrad"), plan_map, 2, 2, 1, "tanh_backward", .order = "10"},
    {OP("TransData"), plan_copy, 1, 1, .outputs = 1},
    {OP("Transpose"), plan_transpose, 2, 2, 1, .constants = 1},
    {OP("ZerosLike"), plan_zeros, 1, 1, .outputs = 1},
};

const belay_legacy_row *belay_legacy_find(const char *type) {
  for (size_t i = 0; i < BELAY_COUNT_OF(rows); ++i)
    if (strcmp(rows[i].op.name, type) == 0) return &rows[i];
  return NULL;
}
