// Einstein summation, as a chain of matrix products from left to right.
//
// Every operand is first viewed with one dimension for each label of the equation, of size 1 where
// it lacks the label. Broadcasting, diagonals and the order of the result then need no more
// thought.
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "ops/matmul/matmul.h"
#include "ops/reduce/plans.h"
#include "ops/shape/shape.h"

// A label is a letter, or for what "..." covers the distance from its end.
enum { LABEL_COUNT = 'z' + 1 };

typedef struct term {
  int count;
  uint8_t labels[BELAY_MAX_RANK];
} term;

typedef struct equation {
  const char *text;
  const char *at;
  int ellipsis_rank;
  int64_t uses[LABEL_COUNT];
  int dims[LABEL_COUNT];  // of `shape`, for a label that is used
  belay_shape shape;
} equation;

#define REFUSE(e, format, ...) \
  belay_fail(BELAY_INVALID_ARGUMENT, "equation is \"%.100s\", but " format, (e)->text, __VA_ARGS__)

// Reads the letters of a term. `*out_ellipsis` is how many come before its "...", or -1.
static belay_status read_term(equation *e, term *out_term, int *out_ellipsis) {
  *out_term = (term){0};
  *out_ellipsis = -1;
  for (; *e->at && *e->at != ',' && strncmp(e->at, "->", 2) != 0; ++e->at) {
    const unsigned char c = (unsigned char)*e->at;
    if (*out_ellipsis < 0 && strncmp(e->at, "...", 3) == 0) {
      *out_ellipsis = out_term->count;
      e->at += 2;
    } else if (c < LABEL_COUNT && isalpha(c)) {
      if (out_term->count == BELAY_MAX_RANK)
        return REFUSE(e, "a term may have at most %d letters", BELAY_MAX_RANK);
      out_term->labels[out_term->count++] = c;
    } else if (c != ' ') {
      return REFUSE(e, "byte %td must be a letter, or a term's one \"...\"", e->at - e->text);
    }
  }
  return BELAY_OK;
}

static void insert_ellipsis(term *t, int position, int rank) {
  memmove(t->labels + position + rank, t->labels + position, (size_t)(t->count - position));
  for (int i = 0; i < rank; ++i) t->labels[position + i] = (uint8_t)(rank - 1 - i);
  t->count += rank;
}

static belay_status read_operand(equation *e, const belay_tensor *x, int64_t index, term *out) {
  int ellipsis;
  BELAY_TRY(read_term(e, out, &ellipsis));
  const int rest = (int)x->shape.rank - out->count;
  if (rest < 0 || (rest > 0 && ellipsis < 0))
    return REFUSE(e, "tensors[%" PRId64 "] has rank %d, not %d", index, (int)x->shape.rank,
                  out->count);
  if (rest > 0) insert_ellipsis(out, ellipsis, rest);
  e->ellipsis_rank = (int)belay_max(e->ellipsis_rank, rest);
  for (int d = 0; d < out->count; ++d) {
    const int label = out->labels[d];
    const int64_t size = x->shape.dims[d];
    if (e->uses[label]++ == 0) {
      if (e->shape.rank == BELAY_MAX_RANK)
        return REFUSE(e, "it may span at most %d dimensions", BELAY_MAX_RANK);
      e->dims[label] = (int)e->shape.rank;
      e->shape.dims[e->shape.rank++] = size;
    }
    int64_t *known = &e->shape.dims[e->dims[label]];
    const uint8_t *first = memchr(out->labels, label, (size_t)out->count);
    const int64_t own = x->shape.dims[first - out->labels];
    if (own != size || (size != *known && size != 1 && *known != 1))
      return REFUSE(e, "dimension %d of tensors[%" PRId64 "] has size %" PRId64 ", not %" PRId64, d,
                    index, size, own != size ? own : *known);
    if (size != 1) *known = size;
  }
  return BELAY_OK;
}

// Without "->", the result has the ellipsis and then, in order, the letters that are used once.
static belay_status read_result(equation *e, term *out) {
  int ellipsis = 0;
  *out = (term){0};
  if (*e->at) {
    e->at += 2;
    BELAY_TRY(read_term(e, out, &ellipsis));
    if (*e->at) return REFUSE(e, "it must end at byte %td", e->at - e->text);
  } else {
    for (int label = 'A'; label < LABEL_COUNT; ++label)
      if (e->uses[label] == 1) out->labels[out->count++] = (uint8_t)label;
  }
  for (int d = 0; d < out->count; ++d)
    if (!e->uses[out->labels[d]] || memchr(out->labels, out->labels[d], (size_t)d))
      return REFUSE(e, "the result's %c must be an operand's letter, and stand once",
                    out->labels[d]);
  if (ellipsis >= 0) insert_ellipsis(out, ellipsis, e->ellipsis_rank);
  return BELAY_OK;
}

static const belay_tensor *align(belay_executor *ex, const equation *e, const term *t,
                                 const belay_tensor *x) {
  belay_shape shape = e->shape;
  int64_t strides[BELAY_MAX_RANK] = {0};
  for (int64_t d = 0; d < shape.rank; ++d) shape.dims[d] = 1;
  for (int d = 0; d < t->count; ++d) {
    const int dim = e->dims[t->labels[d]];
    shape.dims[dim] = x->shape.dims[d];
    if (belay_tensor_numel(x) > 0 && shape.dims[dim] > 1) strides[dim] += x->strides[d];
  }
  return belay_as_strided(ex, x, &shape, strides, 0);
}

static uint32_t dims_of(const belay_tensor *x) {
  uint32_t dims = 0;
  for (int64_t d = 0; x && d < x->shape.rank; ++d)
    if (x->shape.dims[d] != 1) dims |= BELAY_DIM(d);
  return dims;
}

static const belay_tensor *sum_all_but(belay_executor *ex, const belay_tensor *x, uint32_t kept,
                                       aclDataType dtype) {
  const uint32_t dims = dims_of(x) & ~kept;
  return dims ? belay_reduce_sum(ex, x, dims, true, dtype) : x;
}

// `x` as a batch of matrices, whose three dimensions gather those of `groups`.
static const belay_tensor *as_matrices(belay_executor *ex, const belay_tensor *x,
                                       const uint32_t groups[3]) {
  if (!x) return NULL;
  belay_shape shape = {.rank = 0}, matrices = {.rank = 3, .dims = {1, 1, 1}};
  int64_t strides[BELAY_MAX_RANK] = {0};
  for (int g = 0; g < 3; ++g)
    for (int64_t d = 0; d < x->shape.rank; ++d) {
      if (!(groups[g] & BELAY_DIM(d))) continue;
      strides[shape.rank] = x->strides[d];
      matrices.dims[g] *= shape.dims[shape.rank++] = x->shape.dims[d];
    }
  return belay_reshape(ex, belay_as_strided(ex, x, &shape, strides, 0), &matrices);
}

// The product of `a` and `b`, summed over the dimensions that are not `kept`.
static const belay_tensor *contract(belay_executor *ex, const belay_tensor *a,
                                    const belay_tensor *b, uint32_t kept, aclDataType dtype) {
  a = sum_all_but(ex, a, kept | dims_of(b), dtype);
  b = sum_all_but(ex, b, kept | dims_of(a), dtype);
  const uint32_t shared = dims_of(a) & dims_of(b), inner = shared & ~kept;
  const uint32_t groups[] = {shared & kept, dims_of(a) & ~shared, dims_of(b) & ~shared};
  const belay_tensor *product =
      belay_matmul(ex, as_matrices(ex, a, (uint32_t[]){groups[0], groups[1], inner}),
                   as_matrices(ex, b, (uint32_t[]){groups[0], inner, groups[2]}), dtype);
  if (belay_executor_status(ex)) return NULL;
  belay_shape shape = a->shape;
  int64_t strides[BELAY_MAX_RANK] = {0};
  for (int64_t d = 0; d < shape.rank; ++d)
    shape.dims[d] = inner & BELAY_DIM(d) ? 1 : (groups[2] & BELAY_DIM(d) ? b : a)->shape.dims[d];
  for (int g = 0; g < 3 && belay_tensor_numel(product) > 0; ++g)
    for (int64_t d = shape.rank - 1, stride = product->strides[g]; d >= 0; --d) {
      if (!(groups[g] & BELAY_DIM(d))) continue;
      strides[d] = stride;
      stride *= shape.dims[d];
    }
  return belay_as_strided(ex, product, &shape, strides, 0);
}

static belay_status read_equation(equation *e, belay_tensors tensors, term *terms) {
  for (int64_t i = 0; i < tensors.count; ++i) {
    BELAY_TRY(read_operand(e, tensors.items[i], i, &terms[i]));
    if ((*e->at == ',') != (i + 1 < tensors.count))
      return REFUSE(e, "it must have a term for each of the %" PRId64 " tensors", tensors.count);
    e->at += *e->at == ',';
  }
  return read_result(e, &terms[tensors.count]);
}

belay_status belay_plan_einsum(belay_executor *ex, belay_tensors tensors, const char *text,
                               const belay_tensor *out) {
  BELAY_TRY(belay_expect_range("the length of tensors", tensors.count, 1, INT64_MAX));
  aclDataType dtype;
  BELAY_TRY(belay_result_dtype(tensors, &dtype));
  BELAY_TRY(belay_expect_can_hold(out, dtype));
  term *terms = belay_executor_allocate(ex, tensors.count + 1, sizeof *terms);
  uint32_t *kept = belay_executor_allocate(ex, tensors.count, sizeof *kept);
  BELAY_TRY(belay_executor_status(ex));
  equation e = {.text = text, .at = text};
  BELAY_TRY(read_equation(&e, tensors, terms));

  // kept[i] has the dimensions of the operands after i, and of the result.
  uint32_t later = 0;
  for (int64_t i = tensors.count; i > 0; --i) {
    for (int d = 0; d < terms[i].count; ++d) later |= BELAY_DIM(e.dims[terms[i].labels[d]]);
    kept[i - 1] = later;
  }
  const term *last = &terms[tensors.count];
  belay_shape shape = {.rank = last->count};
  for (int d = 0; d < last->count; ++d) shape.dims[d] = e.shape.dims[e.dims[last->labels[d]]];
  BELAY_TRY(belay_expect_output_shape(out, &shape));
  if (belay_tensor_numel(out) == 0) return BELAY_OK;
  for (int64_t i = 0; i < tensors.count; ++i)
    if (belay_tensor_numel(tensors.items[i]) == 0) return belay_copy(ex, out, belay_integer(ex, 0));

  const aclDataType wide = belay_dtype_compute(dtype);
  const belay_tensor *x = sum_all_but(ex, align(ex, &e, terms, tensors.items[0]), kept[0], wide);
  for (int64_t i = 1; i < tensors.count; ++i)
    x = contract(ex, x, align(ex, &e, &terms[i], tensors.items[i]), kept[i], wide);
  BELAY_TRY(belay_executor_status(ex));
  int64_t strides[BELAY_MAX_RANK] = {0};
  for (int d = 0; d < last->count; ++d) strides[d] = x->strides[e.dims[last->labels[d]]];
  return belay_assign(ex, out, belay_as_strided(ex, x, &shape, strides, 0));
}
