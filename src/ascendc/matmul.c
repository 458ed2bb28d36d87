// Matmul. Its work counts as the calling core's, on the pipe M for the product and FIX for the
// result. A request follows the caller's earlier copies out, as its message does on a chip.
#include "ascendc/matrices.h"
#include "ascendc/watch.h"
#include "kernels/matmul/scales.h"

static int64_t stored_rows(const belay_core_matrix *matrix, int64_t rows, int64_t columns) {
  return matrix->is_transposed ? columns : rows;
}

static void touch_operand(belay_core *core, const belay_core_matrix *matrix, const char *name,
                          int64_t rows, int64_t columns) {
  if (!matrix->tensor.address) belay_core_fault(core, "comes before SetTensor%s", name);
  if (matrix->tensor.memory != BELAY_CORE_GM) belay_order_pipes(core, BELAY_PIPE_ALL, BELAY_PIPE_M);
  belay_core_matrix_touch(core, matrix, name, stored_rows(matrix, rows, columns),
                          stored_rows(matrix, columns, rows), false);
}

static belay_core *begin_product(const belay_core_line *at, const belay_core_product *p) {
  belay_core *core = belay_core_at(at);
  if (p->m < 0 || p->n < 0 || p->k < 0)
    belay_core_fault(core, "has the shape %" PRId64 " by %" PRId64 " by %" PRId64, p->m, p->n,
                     p->k);
  belay_order_pipes(core, core->self.is_cube ? BELAY_PIPE_ALL : BELAY_PIPE_MTE3, BELAY_PIPE_M);
  belay_order_pipes(core, BELAY_PIPE_FIX, BELAY_PIPE_M);
  belay_core_issue(core, BELAY_PIPE_M);
  touch_operand(core, &p->a, "A", p->m, p->k);
  touch_operand(core, &p->b, "B", p->k, p->n);
  if (p->bias.address)
    belay_core_touch(core, p->bias, "the bias", belay_one_row(p->n * belay_core_size(p->bias)),
                     false);
  core->usage.bytes[BELAY_PIPE_M] += (uint64_t)(4 * p->m * p->n);
  return core;
}

// A matrix in fractals is unpacked into `spare`.
static belay_matrix operand_of(const belay_core_matrix *matrix, int64_t rows, int64_t columns,
                               char *spare) {
  const belay_core_tensor tensor = matrix->tensor;
  const int64_t offset = matrix->first_row * matrix->pitch + matrix->first_column;
  belay_matrix stored = {spare, tensor.dtype, stored_rows(matrix, columns, rows),
                         .column_stride = 1};
  if (matrix->is_fractal) {
    belay_core_matrix_read(matrix, stored_rows(matrix, rows, columns), stored.row_stride, spare);
  } else {
    stored.data = tensor.address + offset * belay_core_size(tensor);
    stored.row_stride = matrix->pitch;
  }
  return matrix->is_transposed ? belay_matrix_transposed(stored) : stored;
}

static void multiply_into(belay_core *core, const belay_core_product *p, belay_matrix c,
                          bool accumulates) {
  const int64_t a_bytes = p->a.is_fractal ? 4 * p->m * p->k : 0;
  char *spare = belay_core_scratch(core, a_bytes + (p->b.is_fractal ? 4 * p->k * p->n : 0));
  const belay_matrix bias = {p->bias.address, p->bias.dtype, .column_stride = 1};
  belay_core_gemm(core, &(belay_gemm){.m = p->m,
                                      .n = p->n,
                                      .k = p->k,
                                      .alpha = 1,
                                      .beta = 1,
                                      .a = operand_of(&p->a, p->m, p->k, spare),
                                      .b = operand_of(&p->b, p->k, p->n, spare + a_bytes),
                                      .c = c,
                                      .addend = accumulates ? c : bias});
  belay_scratch_pop(spare);
}

void belay_core_multiply(const belay_core_line *at, belay_core_product *product, bool accumulates) {
  belay_core *core = begin_product(at, product);
  const size_t size_bytes = 4 * (size_t)(product->m * product->n);
  if (size_bytes > product->sums_bytes) {
    product->sums_bytes = 2 * size_bytes;
    product->sums = belay_core_allocate(core, product->sums_bytes);
  }
  const aclDataType dtype = product->a.tensor.dtype == ACL_INT8 ? ACL_INT32 : ACL_FLOAT;
  multiply_into(core, product, (belay_matrix){product->sums, dtype, product->n, .column_stride = 1},
                accumulates);
}

static void begin_store(belay_core *core, const belay_core_product *p, belay_core_atomic atomic) {
  if (atomic > BELAY_ATOMIC_MIN)
    belay_core_fault(core, "has enAtomic %d, but takes 0 to 3", atomic);
  if (atomic != BELAY_ATOMIC_NONE) belay_core_take_turn();
  const bool is_local = p->c.tensor.memory != BELAY_CORE_GM;
  belay_order_pipes(core, is_local ? BELAY_PIPE_ALL : BELAY_PIPE_M, BELAY_PIPE_FIX);
  belay_core_issue(core, BELAY_PIPE_FIX);
  const belay_core_atomic of_copies = core->atomic;
  core->atomic = atomic;
  belay_core_matrix_touch(core, &p->c, "C", p->m, p->n, true);
  core->atomic = of_copies;
}

static bool needs_scales(const belay_core_product *p) {
  return p->a.tensor.dtype == ACL_INT8 && p->c.tensor.dtype != ACL_INT32;
}

static void store_scaled(belay_core *core, const belay_core_product *p, belay_core_atomic atomic) {
  if (!p->is_scaled)
    belay_core_fault(core, "makes half of int8_t with no SetQuantScalar or SetQuantVector");
  const uint64_t *scales = (const uint64_t *)p->scales.address;
  if (scales) belay_core_touch(core, p->scales, "the scales", belay_one_row(8 * p->n), false);
  const int32_t *sums = p->sums;
  float *scaled = (float *)belay_core_scratch(core, 4 * p->m * p->n);
  for (int64_t row = 0; row < p->m; ++row)
    for (int64_t i = 0; i < p->n; ++i)
      scaled[row * p->n + i] =
          (float)sums[row * p->n + i] * belay_scale_of_word(scales ? scales[i] : p->scale);
  belay_core_matrix_write(core, &p->c, p->m, p->n, (const char *)scaled, atomic);
  belay_scratch_pop(scaled);
}

void belay_core_store_product(const belay_core_line *at, belay_core_product *product,
                              belay_core_atomic atomic) {
  belay_core *core = belay_core_at(at);
  if (product->sums_bytes < 4 * (size_t)(product->m * product->n) || !product->a.tensor.address)
    belay_core_fault(core, "comes before Iterate");
  begin_store(core, product, atomic);
  if (needs_scales(product))
    store_scaled(core, product, atomic);
  else
    belay_core_matrix_write(core, &product->c, product->m, product->n, product->sums, atomic);
}

void belay_core_multiply_all(const belay_core_line *at, belay_core_product *product,
                             belay_core_atomic atomic) {
  const belay_core_matrix *c = &product->c;
  if (atomic != BELAY_ATOMIC_NONE || c->is_fractal || c->tensor.memory != BELAY_CORE_GM ||
      needs_scales(product)) {
    belay_core_multiply(at, product, false);
    belay_core_store_product(at, product, atomic);
    return;
  }
  belay_core *core = begin_product(at, product);
  begin_store(core, product, atomic);
  multiply_into(core, product, operand_of(c, product->m, product->n, NULL), false);
}

void belay_core_wait_products(void) {
  belay_order_pipes(belay_core_current(), BELAY_PIPE_FIX, BELAY_PIPE_S);
}
