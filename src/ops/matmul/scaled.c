#include "ops/matmul/scaled.h"

#include <inttypes.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "executor/format.h"
#include "kernels/formulas/arithmetic.h"

enum {
  MAX_INTEGER_DEPTH = (1 << 17) - 1,  // products of at most 2^14 add up within int32
  LOW_HALF_SHIFT = 8,
};

typedef enum method { AS_INTEGERS, BY_WEIGHTS, AS_FLOATS } method;

typedef struct member {
  const belay_tensor *values, *bias;
  belay_blocks scale, offset;
} member;

// A product on its way to a kernel.
typedef struct work {
  const belay_scaled_product *p;
  const belay_tensor *x;
  belay_blocks x_scale;
  member *members;
  int64_t depth, group_count;
  belay_shape shape;  // of the result
  method method;
  const belay_tensor *late_scale, *late_bias;  // that the kernel leaves
} work;

belay_status belay_read_group_size(int64_t group_size, belay_scaled_product *p) {
  BELAY_TRY(belay_expect_range("groupSize", group_size, 0, (INT64_C(1) << 48) - 1));
  p->block_rows = group_size >> 32;
  p->block_columns = group_size >> 16 & 0xffff;
  p->block_depth = group_size & 0xffff;
  return BELAY_OK;
}

// ---- Checks

static belay_status check_groups(const belay_scaled_product *p, int64_t *out_count) {
  const belay_groups *groups = &p->groups;
  const bool has_pairs = groups->list_type == BELAY_LISTS_PAIRS;
  BELAY_TRY(
      belay_expect_range("groupListType", groups->list_type, 0, groups->splits_depth ? 1 : 2));
  BELAY_TRY(belay_expect_rank(groups->list, 1 + has_pairs, 1 + has_pairs));
  BELAY_TRY(belay_expect_rank(p->x, 2, 2));
  const int64_t listed = belay_tensor_dim(groups->list, 0);
  BELAY_TRY(belay_expect_range("the number of groups", listed, 1, INT32_MAX));
  if (has_pairs) BELAY_TRY(belay_expect_shape(groups->list, BELAY_SHAPE(listed, 2)));
  for (int64_t i = 0; i < p->weight_count; ++i)
    BELAY_TRY(belay_expect_rank(p->weights[i].values, 3, 3));
  const belay_tensor *first = p->weights[0].values;
  *out_count = p->weight_count > 1 ? p->weight_count : belay_tensor_dim(first, 0);
  if (*out_count == listed || (has_pairs && *out_count > 0)) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "%s has shape %s, but must have a matrix for each of %" PRId64 " groups",
                    belay_tensor_name(first), belay_shape_text(&first->shape).text, listed);
}

// `x` and `weight` stand for their values here.
static belay_status product_shape(const belay_scaled_product *p, const belay_tensor *weight,
                                  belay_shape *out_shape) {
  BELAY_TRY(belay_expect_rank(p->x, 2, BELAY_MAX_RANK - 2));
  BELAY_TRY(belay_expect_rank(weight, 2, BELAY_MAX_RANK - 2));
  belay_tensor a = {.shape = p->x->shape, .name = p->x->name};
  a.shape.dims[a.shape.rank - 1] = belay_factor_depth(p->x);
  const belay_tensor b = {.shape = belay_weight_shape(weight, belay_factor_depth(p->x)),
                          .name = weight->name};
  BELAY_TRY(belay_matmul_shape(&a, &b, out_shape));
  if (p->groups.list && !p->groups.splits_depth)
    *out_shape = (belay_shape){2, {belay_tensor_dim(&a, -2), belay_tensor_dim(&b, -1)}};
  return BELAY_OK;
}

static belay_status read_member(belay_executor *ex, work *w, int64_t index) {
  const belay_scaled_product *p = w->p;
  const belay_weight *given = &p->weights[index];
  const belay_weight *first = &p->weights[0];
  belay_shape shape;
  BELAY_TRY(product_shape(p, given->values, &shape));
  BELAY_TRY(belay_expect_same_dtype(given->values, first->values));
  if (index) BELAY_TRY(belay_expect_shape(given->values, &first->values->shape));
  if (given->scale && belay_dtype_in(given->values->dtype, BELAY_GEMM_TYPES))
    return belay_fail(BELAY_INVALID_ARGUMENT, "%s is given, but must be null since %s has type %s",
                      belay_tensor_name(given->scale), belay_tensor_name(given->values),
                      belay_dtype_name(given->values->dtype));
  if (!given->scale != !first->scale)
    return belay_fail(BELAY_INVALID_ARGUMENT, "a scale is empty, but every group must have one");
  w->shape = shape;
  member *m = &w->members[index];
  *m = (member){given->values, given->bias,
                .scale = {.rows = p->block_depth, .columns = p->block_columns}};
  m->offset = m->scale;
  const belay_side side = p->groups.list ? BELAY_RIGHT_BY_GROUPS : BELAY_RIGHT;
  const belay_shape values = belay_weight_shape(given->values, w->depth);
  BELAY_TRY(belay_read_scales(ex, given->scale, &values, side, &m->scale));
  BELAY_TRY(belay_read_scales(ex, given->offset, &values, side, &m->offset));
  if (!m->bias) return BELAY_OK;
  if (p->groups.list) {
    BELAY_TRY(belay_expect_shape(m->bias, BELAY_SHAPE(values.dims[0], values.dims[2])));
    m->bias = belay_unsqueeze(ex, m->bias, 1);
    shape = (belay_shape){3, {values.dims[0], belay_tensor_dim(p->x, 0), values.dims[2]}};
  }
  m->bias = belay_broadcast(ex, m->bias, &shape);
  return belay_executor_status(ex);
}

static bool has_one_along(const belay_blocks *blocks, int64_t dim) {
  return !blocks->values || belay_tensor_dim(blocks->values, dim) == 1;
}

// Whether no block has several of the lines along `dim`, unless it has them all.
static bool is_by_line(const belay_blocks *blocks, int64_t dim) {
  return has_one_along(blocks, dim) || (dim == -1 ? blocks->columns : blocks->rows) == 1;
}

static method choose(const work *w) {
  const member *first = w->members;
  const bool has_nibbles = belay_dtype_in(first->values->dtype, BELAY_INT4S);
  bool is_exact = belay_dtype_in(w->x->dtype, has_nibbles ? BELAY_INT4S : BELAY_DTYPE(ACL_INT8));
  bool is_read = first->values->shape.rank == (w->p->groups.list ? 3 : 2);
  if (!belay_dtype_in(first->values->dtype, BELAY_QUANTIZED_INTEGERS) ||
      w->p->groups.splits_depth || !has_one_along(&w->x_scale, -1) || !is_by_line(&w->x_scale, -2))
    return AS_FLOATS;
  for (const member *m = first; m < first + w->p->weight_count; ++m) {
    if (!is_by_line(&m->scale, -1) || !is_by_line(&m->offset, -1)) return AS_FLOATS;
    is_exact &= has_one_along(&m->scale, -2) && !m->offset.values;
    is_read &= m->scale.values && m->scale.values->shape.rank == m->values->shape.rank &&
               m->scale.rows == first->scale.rows &&
               (has_one_along(&m->offset, -2) || m->offset.rows == m->scale.rows);
  }
  return is_exact ? AS_INTEGERS : is_read ? BY_WEIGHTS : AS_FLOATS;
}

static belay_status check_types(const work *w, const belay_tensor *out) {
  const belay_weight *first = w->p->weights;
  const belay_tensor *factors[] = {w->x, first->values};
  for (int i = 0; i < 2 && !first->scale && out->dtype != ACL_INT32; ++i) {
    if (belay_dtype_in(factors[i]->dtype, BELAY_QUANTIZED_INTEGERS))
      return belay_fail(BELAY_INVALID_ARGUMENT, "%s has type %s, so %s needs a scale",
                        belay_tensor_name(factors[i]), belay_dtype_name(factors[i]->dtype),
                        belay_tensor_name(first->values));
  }
  const belay_dtype_set words = BELAY_DTYPE(ACL_INT32);
  for (int64_t i = 0; i < w->p->weight_count; ++i) {
    if (w->method != AS_INTEGERS) BELAY_TRY(belay_expect_dtype(first[i].bias, BELAY_GEMM_TYPES));
    if (out->dtype == ACL_INT32) BELAY_TRY(belay_expect_dtype(first[i].bias, words));
  }
  if (w->method == AS_INTEGERS)
    BELAY_TRY(
        belay_expect_range("the depth of an integer product", w->depth, 0, MAX_INTEGER_DEPTH));
  if (out->dtype != ACL_INT32) return BELAY_OK;
  if (w->p->x_scale)
    return belay_fail(BELAY_INVALID_ARGUMENT, "%s is given, but must be null since %s is int32",
                      belay_tensor_name(w->p->x_scale), belay_tensor_name(out));
  if (w->method == AS_INTEGERS && !w->p->activation && !w->p->out_offset) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "%s has type int32, but may only for the plain sums of two integer factors",
                    belay_tensor_name(out));
}

// ---- Readying the operands for each method

static void ready_integers(belay_executor *ex, work *w) {
  w->x_scale.values = belay_cast(ex, w->x_scale.values, ACL_FLOAT);
  for (member *m = w->members; m < w->members + w->p->weight_count; ++m) {
    if (m->values->dtype != ACL_INT8) m->values = belay_unpack_weight(ex, m->values, w->depth);
  }
}

static void ready_weights(belay_executor *ex, work *w) {
  w->late_scale = w->x_scale.values;
  w->x_scale.values = NULL;
  if (w->x && !belay_dtype_in(w->x->dtype, BELAY_GEMM_TYPES))
    w->x = belay_cast(ex, w->x, ACL_FLOAT);
}

static void ready_floats(belay_executor *ex, work *w) {
  w->x = belay_dequantize_blocks(ex, w->x, &w->x_scale, NULL);
  w->x_scale.values = NULL;
  for (member *m = w->members; m < w->members + w->p->weight_count; ++m) {
    if (belay_dtype_in(m->values->dtype, BELAY_INT4S))
      m->values = belay_unpack_weight(ex, m->values, w->depth);
    m->values = belay_dequantize_blocks(ex, m->values, &m->scale, &m->offset);
    m->scale.values = m->offset.values = NULL;
  }
}

// The weight's values, bias, scales and offsets, as the kernels for one matrix or a stack take
// them.
static void ready_operands(belay_executor *ex, const work *w, const member *m,
                           belay_quantized_params *params, const belay_tensor *out_operands[4]) {
  if (belay_executor_status(ex)) return;
  belay_shape groups = belay_weight_shape(m->values, w->depth);
  groups.dims[groups.rank - 2] = m->scale.values ? belay_tensor_dim(m->scale.values, -2) : 1;
  params->group_size = belay_max(m->scale.rows, 1);
  out_operands[0] = belay_quantized_factor(ex, m->values, w->depth, params);
  out_operands[1] = m->bias;
  out_operands[2] = m->scale.values ? belay_broadcast(ex, m->scale.values, &groups) : NULL;
  out_operands[3] = m->offset.values ? belay_broadcast(ex, m->offset.values, &groups) : NULL;
}

// ---- Recording

static belay_status record_groups(belay_executor *ex, work *w, const belay_tensor *out) {
  const belay_groups *groups = &w->p->groups;
  const int64_t count = BELAY_GROUP_SHARED + BELAY_GROUP_OWN * w->p->weight_count;
  const belay_tensor **inputs = belay_executor_allocate(ex, count, sizeof(void *));
  BELAY_TRY(belay_executor_status(ex));
  belay_group_params params = {.count = w->group_count,
                               .splits_depth = groups->splits_depth,
                               .lists_sizes = groups->list_type != BELAY_LISTS_ENDS,
                               .accumulates = groups->accumulates,
                               .clears_rest = groups->clears_rest && !groups->splits_depth};
  const bool has_pairs = groups->list_type == BELAY_LISTS_PAIRS;
  inputs[BELAY_GROUP_A] = w->x;
  inputs[BELAY_GROUP_LIST] = has_pairs ? belay_select(ex, groups->list, 1, 1) : groups->list;
  inputs[BELAY_GROUP_ORDER] = has_pairs ? belay_select(ex, groups->list, 1, 0) : NULL;
  if (w->x_scale.values)
    inputs[BELAY_GROUP_ROW_SCALES] =
        belay_broadcast(ex, w->x_scale.values, BELAY_SHAPE(w->shape.dims[0], 1));
  // A part of the depth may start inside a run, and the kernel knows one way to cut the weights.
  const belay_tensor *first = w->members->values;
  bool keeps_tiles = !groups->splits_depth;
  for (const member *m = w->members; m < w->members + w->p->weight_count; ++m)
    keeps_tiles &= belay_tensor_is_tiled(m->values) &&
                   belay_tensor_is_transposed(m->values) == belay_tensor_is_transposed(first);
  for (int64_t i = 0; i < w->p->weight_count; ++i) {
    member *m = &w->members[i];
    if (!keeps_tiles) m->values = belay_untile(ex, m->values);
    // A matrix has to start on a byte.
    if (m->values && m->values->dtype == ACL_INT4 && m->values->strides[0] % 2)
      m->values = belay_unpack_weight(ex, m->values, w->depth);
    ready_operands(ex, w, m, &params.weights, inputs + BELAY_GROUP_SHARED + i * BELAY_GROUP_OWN);
  }
  return belay_record(ex, &belay_kernel_grouped_matmul, .inputs = {inputs, count, NULL},
                      .outputs = BELAY_TENSORS(out), BELAY_PARAMS(params));
}

// The matrices of `x` with the batch of `shape`, and then as one tall matrix if `is_flat`.
static const belay_tensor *stacked(belay_executor *ex, const belay_tensor *x,
                                   const belay_shape *shape, int64_t columns, bool is_flat) {
  if (!x) return NULL;
  belay_shape wanted = *shape;
  wanted.dims[wanted.rank - 1] = columns;
  if (!belay_shape_equal(&x->shape, &wanted)) x = belay_broadcast(ex, x, &wanted);
  const int64_t rows = belay_dims_product(wanted.dims, wanted.rank - 1);
  return is_flat ? belay_reshape(ex, x, BELAY_SHAPE(rows, columns)) : x;
}

static belay_status record_integers(belay_executor *ex, const work *w, const belay_tensor *out) {
  const member *m = w->members;
  const int64_t n = belay_tensor_dim(out, -1);
  // A batch that shares its weights reads them once.
  const bool is_flat = m->values->shape.rank == 2 && out->shape.rank > 2 &&
                       belay_tensor_is_dense(out) &&
                       (!m->scale.values || m->scale.values->shape.rank == 2);
  const belay_tensor *c = stacked(ex, out, &w->shape, n, is_flat);
  if (!c) return belay_executor_status(ex);
  belay_matmul_params params = {0};
  const belay_tensor *b =
      belay_right_factor(ex, belay_broadcast_batch(ex, m->values, &c->shape), &params.cut);
  return belay_record(
      ex, &belay_kernel_integer_matmul, BELAY_PARAMS(params), .outputs = BELAY_TENSORS(c),
      .inputs = BELAY_TENSORS(stacked(ex, w->x, &w->shape, w->depth, is_flat), b,
                              stacked(ex, m->bias, &w->shape, n, is_flat),
                              stacked(ex, m->scale.values, &c->shape, n, false),
                              stacked(ex, w->x_scale.values, &w->shape, 1, is_flat)));
}

static belay_status record(belay_executor *ex, work *w, const belay_tensor *out) {
  BELAY_TRY(belay_executor_status(ex));
  const member *m = w->members;
  if (w->p->groups.list) return record_groups(ex, w, out);
  if (w->method == AS_INTEGERS) return record_integers(ex, w, out);
  if (w->method == AS_FLOATS)
    return belay_matmul_into(ex, &(belay_product){w->x, m->values, .addend = m->bias}, out);
  belay_quantized_params params = {0};
  const belay_tensor *inputs[5] = {w->x};
  ready_operands(ex, w, m, &params, inputs + 1);
  return belay_record(ex, &belay_kernel_quantized_matmul, .inputs = {inputs, 5, NULL},
                      .outputs = BELAY_TENSORS(out), BELAY_PARAMS(params));
}

static const belay_tensor *combine(belay_executor *ex, const belay_formula *formula,
                                   const belay_tensor *x, const belay_tensor *optional) {
  return optional ? belay_map(ex, formula, ACL_FLOAT, x, optional) : x;
}

static belay_status finish(belay_executor *ex, const work *w, const belay_tensor *out) {
  const belay_scaled_product *p = w->p;
  belay_scaled_product whole = *p;
  whole.groups.clears_rest = true;
  work inner = *w;
  inner.p = &whole;
  const belay_tensor *y = belay_temporary(ex, ACL_FLOAT, &w->shape);
  BELAY_TRY(record(ex, &inner, y));
  y = combine(ex, &belay_formula_mul, y, w->late_scale);
  y = combine(ex, &belay_formula_add, y, w->late_bias);
  if (p->activation) y = belay_map(ex, p->activation, ACL_FLOAT, y);
  y = combine(ex, &belay_formula_mul, y, belay_decode_scales(ex, p->out_scale));
  y = out->dtype == ACL_INT8 ? belay_round_to_int8(ex, y, p->out_offset)
                             : combine(ex, &belay_formula_add, y, p->out_offset);
  return belay_assign(ex, out, y);
}

// Outside the exact method the kernel's addend comes before `x_scale`, which only suits int8 by
// int4.
static belay_status place_bias(belay_executor *ex, work *w) {
  member *first = w->members;
  if (!first->bias || w->method == AS_INTEGERS) return BELAY_OK;
  if (w->p->x->dtype == ACL_INT8 && belay_dtype_in(first->values->dtype, BELAY_INT4S)) {
    w->x = belay_map(ex, &belay_formula_sub, ACL_FLOAT, w->x, belay_real(ex, LOW_HALF_SHIFT));
    if (w->method == BY_WEIGHTS) return BELAY_OK;
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s is int4 and %s is int8, so it must be matrices with scales by column",
                      belay_tensor_name(first->values), belay_tensor_name(w->p->x));
  }
  if (w->method != BY_WEIGHTS || !w->x_scale.values) return BELAY_OK;
  if (w->p->groups.list) {
    w->method = AS_FLOATS;
  } else {
    w->late_bias = first->bias;
    first->bias = NULL;
  }
  return BELAY_OK;
}

belay_status belay_plan_scaled_product(belay_executor *ex, const belay_scaled_product *p,
                                       const belay_tensor *out) {
  work w = {p,
            p->x,
            {.rows = p->block_rows, .columns = p->block_depth},
            .members = belay_executor_allocate(ex, p->weight_count, sizeof(member))};
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_expect_rank(p->x, 2, BELAY_MAX_RANK - 2));
  w.depth = belay_factor_depth(p->x);
  if (p->groups.list) BELAY_TRY(check_groups(p, &w.group_count));
  for (int64_t i = 0; i < p->weight_count; ++i) BELAY_TRY(read_member(ex, &w, i));
  BELAY_TRY(belay_expect_shape(out, &w.shape));
  belay_shape left = p->x->shape;
  left.dims[left.rank - 1] = w.depth;
  BELAY_TRY(belay_read_scales(ex, p->x_scale, &left, BELAY_LEFT, &w.x_scale));
  w.method = choose(&w);
  BELAY_TRY(check_types(&w, out));
  if (belay_tensor_numel(out) == 0) return BELAY_OK;

  w.x = belay_unpack_factor(ex, w.x, -1);
  BELAY_TRY(place_bias(ex, &w));
  (w.method == AS_INTEGERS  ? ready_integers
   : w.method == BY_WEIGHTS ? ready_weights
                            : ready_floats)(ex, &w);
  const bool is_stored = belay_dtype_in(out->dtype, BELAY_GEMM_TYPES | BELAY_DTYPE(ACL_INT32)) &&
                         !w.late_scale && !p->activation && !p->out_scale && !p->out_offset;
  return is_stored ? record(ex, &w, out) : finish(ex, &w, out);
}

const belay_tensor *belay_scaled_matmul(belay_executor *ex, belay_scaled_product p,
                                        aclDataType dtype) {
  if (belay_executor_status(ex)) return NULL;
  belay_shape shape;
  belay_status status = product_shape(&p, p.weights->values, &shape);
  const belay_tensor *out = status ? NULL : belay_temporary(ex, dtype, &shape);
  p.groups.clears_rest = true;
  if (out) status = belay_plan_scaled_product(ex, &p, out);
  return status ? belay_executor_fail(ex, status) : out;
}

// It is the product of a column of ones and each group's row.
const belay_tensor *belay_spread_groups(belay_executor *ex, belay_groups groups,
                                        const belay_tensor *table, int64_t rows) {
  const belay_tensor *one = belay_host_tensor(ex, ACL_FLOAT, BELAY_RANK_0, &(float){1});
  const belay_weight weight = {.values = belay_unsqueeze(ex, table, 1)};
  return belay_scaled_matmul(
      ex,
      (belay_scaled_product){.x = belay_broadcast(ex, one, BELAY_SHAPE(rows, 1)),
                             .weights = &weight,
                             .weight_count = 1,
                             .groups = groups},
      ACL_FLOAT);
}
