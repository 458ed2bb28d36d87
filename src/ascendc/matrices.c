#include "ascendc/matrices.h"

#include "ascendc/watch.h"
#include "kernels/convert.h"

// The columns of one fractal. Sums have 16 wherever they lie.
static int64_t fractal_columns(const belay_core_matrix *matrix, bool holds_sums) {
  return holds_sums || matrix->tensor.memory == BELAY_CORE_L0C
             ? CORE_FRACTAL_ROWS
             : CORE_BLOCK / belay_core_size(matrix->tensor);
}

// Columns from `column` on that lie side by side in every row.
typedef struct panel {
  belay_core_tensor first;
  int64_t columns, pitch_bytes;
} panel;

static panel panel_at(const belay_core_matrix *matrix, int64_t column, int64_t columns,
                      bool holds_sums) {
  const int64_t size = belay_core_size(matrix->tensor);
  const int64_t at = matrix->first_column + column;
  if (!matrix->is_fractal)
    return (panel){
        belay_core_offset(matrix->tensor, (matrix->first_row * matrix->pitch + at) * size),
        columns - column, matrix->pitch * size};
  const int64_t width = fractal_columns(matrix, holds_sums);
  const int64_t element = (at / width * matrix->pitch + matrix->first_row) * width + at % width;
  return (panel){belay_core_offset(matrix->tensor, element * size),
                 belay_min(width - at % width, columns - column), width * size};
}

void belay_core_matrix_touch(belay_core *core, const belay_core_matrix *matrix, const char *name,
                             int64_t rows, int64_t columns, bool is_write) {
  const int64_t size = belay_core_size(matrix->tensor);
  for (int64_t column = 0; column < columns;) {
    const panel part = panel_at(matrix, column, columns, is_write);
    belay_core_touch(core, part.first, name,
                     (belay_rows){rows, part.pitch_bytes, part.columns * size}, is_write);
    column += part.columns;
  }
}

void belay_core_matrix_read(const belay_core_matrix *matrix, int64_t rows, int64_t columns,
                            char *out_dense) {
  const int64_t size = belay_core_size(matrix->tensor);
  for (int64_t column = 0; column < columns;) {
    const panel part = panel_at(matrix, column, columns, false);
    for (int64_t row = 0; row < rows; ++row)
      memcpy(out_dense + (row * columns + column) * size,
             part.first.address + row * part.pitch_bytes, (size_t)(part.columns * size));
    column += part.columns;
  }
}

void belay_core_matrix_write(belay_core *core, const belay_core_matrix *matrix, int64_t rows,
                             int64_t columns, const char *sums, belay_core_atomic atomic) {
  enum { CHUNK = 1024 };
  const aclDataType dtype = matrix->tensor.dtype;
  const int64_t size = belay_dtype_size(dtype);
  const belay_convert_fn narrow = belay_converter(dtype, dtype == ACL_INT32 ? dtype : ACL_FLOAT);
  float narrowed[CHUNK];
  for (int64_t column = 0; column < columns;) {
    const panel part = panel_at(matrix, column, belay_min(columns, column + CHUNK), true);
    for (int64_t row = 0; row < rows; ++row) {
      char *to = part.first.address + row * part.pitch_bytes;
      narrow(part.columns, narrowed, 1, sums + 4 * (row * columns + column), 1);
      belay_core_store(atomic, dtype, to, (const char *)narrowed, part.columns * size);
      if (part.first.memory != BELAY_CORE_GM) belay_junk_write(core, to, part.columns * size, 0);
    }
    column += part.columns;
  }
}

static void multiply_integers(const belay_gemm *gemm) {
  const int8_t *a = gemm->a.data;
  const int8_t *b = gemm->b.data;
  const uint32_t *addend = gemm->addend.data;
  for (int64_t row = 0; row < gemm->m; ++row) {
    uint32_t *sums = (uint32_t *)gemm->c.data + row * gemm->c.row_stride;
    for (int64_t i = 0; i < gemm->n; ++i)
      sums[i] = addend ? addend[row * gemm->addend.row_stride + i] : 0;
    for (int64_t k = 0; k < gemm->k; ++k) {
      const int8_t factor = a[row * gemm->a.row_stride + k * gemm->a.column_stride];
      for (int64_t i = 0; i < gemm->n; ++i)
        sums[i] += (uint32_t)(factor * b[k * gemm->b.row_stride + i * gemm->b.column_stride]);
    }
  }
}

void belay_core_gemm(belay_core *core, const belay_gemm *gemm) {
  if (gemm->a.dtype == ACL_INT8)
    multiply_integers(gemm);
  else if (belay_gemm_run(gemm) != BELAY_OK)
    belay_core_fault(core, "fails: %s", belay_message());
}

char *belay_core_scratch(belay_core *core, int64_t size_bytes) {
  char *memory = belay_scratch_push((size_t)size_bytes + 1);
  if (!memory) belay_core_fault(core, "fails: %s", belay_message());
  return memory;
}
