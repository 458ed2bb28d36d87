#include <inttypes.h>

#include "kernels/convert_narrow.h"
#include "kernels/convert_table.h"
#include "kernels/walk.h"

belay_convert_fn belay_converter(aclDataType to, aclDataType from) {
  const belay_convert_fn vector = BELAY_ISA_SELECT(belay_convert_loops)->find(to, from);
  if (vector) return vector;
  const belay_convert_fn portable = belay_converter_portable(to, from);
  return portable ? portable : belay_converter_narrow(to, from);
}

belay_status belay_convert(const void *source, aclDataType source_dtype, int64_t count,
                           aclDataType dtype, void *out_values) {
  const belay_convert_fn convert = belay_converter(dtype, source_dtype);
  if (!convert)
    return belay_fail(BELAY_INVALID_ARGUMENT, "there is no conversion from %s to %s",
                      belay_dtype_name(source_dtype), belay_dtype_name(dtype));
  if (count < 0)
    return belay_fail(BELAY_INVALID_ARGUMENT, "count is %" PRId64 ", but must not be negative",
                      count);
  if (count > 0 && (!source || !out_values))
    return belay_fail(BELAY_NULL_ARGUMENT, "%s is null", source ? "out_values" : "source");
  convert(count, out_values, 1, source, 1);
  return BELAY_OK;
}

void belay_transpose_block(int64_t rows, int64_t columns, int64_t size_bytes, void *to,
                           int64_t to_stride, const void *from, int64_t from_stride) {
  static const aclDataType of_size[] = {
      [1] = ACL_UINT8, [2] = ACL_UINT16, [4] = ACL_UINT32, [8] = ACL_UINT64, [16] = ACL_COMPLEX128};
  int64_t tiled_rows = 0;
  int64_t tiled_columns = 0;
  if (size_bytes == 2 || size_bytes == 4) {
    const belay_convert_table *table = BELAY_ISA_SELECT(belay_convert_loops);
    tiled_rows = rows & -table->tile;
    tiled_columns = columns & -table->tile;
    table->transpose(tiled_rows, tiled_columns, size_bytes, to, to_stride, from, from_stride);
    if (tiled_rows == rows && tiled_columns == columns) return;
  }
  const belay_convert_fn move = belay_converter_portable(of_size[size_bytes], of_size[size_bytes]);
  for (int64_t c = tiled_columns; c < columns && tiled_rows > 0; ++c)
    move(tiled_rows, (char *)to + c * size_bytes, to_stride,
         (const char *)from + c * from_stride * size_bytes, 1);
  for (int64_t r = tiled_rows; r < rows; ++r)
    move(columns, (char *)to + r * to_stride * size_bytes, 1, (const char *)from + r * size_bytes,
         from_stride);
}

void belay_move_rows(const belay_row_copy *rows) {
  BELAY_ISA_SELECT(belay_convert_loops)->move_rows(rows);
}

void belay_pair_floats(int64_t count, void *out, const void *const *inputs, uint32_t uniform) {
  BELAY_ISA_SELECT(belay_convert_loops)->pair_floats(count, out, inputs, uniform);
}

void belay_copy_uncached(void *to, const void *from, int64_t size_bytes) {
  BELAY_ISA_SELECT(belay_convert_loops)->copy_uncached(to, from, size_bytes);
}

void belay_fence_uncached(void) { BELAY_ISA_SELECT(belay_convert_loops)->fence_uncached(); }

double belay_view_f64(const belay_view *view) {
  double value = 0;
  belay_converter_portable(ACL_DOUBLE, view->dtype)(1, &value, 1, view->data, 1);
  return value;
}

int64_t belay_view_i64(const belay_view *view) {
  int64_t value = 0;
  belay_converter_portable(ACL_INT64, view->dtype)(1, &value, 1, view->data, 1);
  return value;
}
