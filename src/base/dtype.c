#include "belay/dtype.h"

typedef struct dtype_row {
  const char *name;
  int bits;
} dtype_row;

// Numbers with no aclDataType name are those of op::DataType.
static const dtype_row dtype_rows[] = {
    [ACL_FLOAT] = {"float32", 32},
    [ACL_FLOAT16] = {"float16", 16},
    [ACL_INT8] = {"int8", 8},
    [ACL_INT32] = {"int32", 32},
    [ACL_UINT8] = {"uint8", 8},
    [ACL_INT16] = {"int16", 16},
    [ACL_UINT16] = {"uint16", 16},
    [ACL_UINT32] = {"uint32", 32},
    [ACL_INT64] = {"int64", 64},
    [ACL_UINT64] = {"uint64", 64},
    [ACL_DOUBLE] = {"float64", 64},
    [ACL_BOOL] = {"bool", 8},
    [ACL_STRING] = {"string", 0},
    [14] = {"dual_sub_int8", 8},
    [15] = {"dual_sub_uint8", 8},
    [ACL_COMPLEX64] = {"complex64", 64},
    [ACL_COMPLEX128] = {"complex128", 128},
    [18] = {"qint8", 8},
    [19] = {"qint16", 16},
    [20] = {"qint32", 32},
    [21] = {"quint8", 8},
    [22] = {"quint16", 16},
    [23] = {"resource", 0},
    [24] = {"string_ref", 0},
    [25] = {"dual", 0},
    [26] = {"variant", 0},
    [ACL_BF16] = {"bfloat16", 16},
    [ACL_INT4] = {"int4", 4},
    [ACL_UINT1] = {"uint1", 1},
    [31] = {"int2", 2},
    [32] = {"uint2", 2},
    [ACL_COMPLEX32] = {"complex32", 32},
    [ACL_HIFLOAT8] = {"hifloat8", 8},
    [ACL_FLOAT8_E5M2] = {"float8_e5m2", 8},
    [ACL_FLOAT8_E4M3FN] = {"float8_e4m3fn", 8},
    [ACL_FLOAT8_E8M0] = {"float8_e8m0", 8},
    [ACL_FLOAT6_E3M2] = {"float6_e3m2", 6},
    [ACL_FLOAT6_E2M3] = {"float6_e2m3", 6},
    [ACL_FLOAT4_E2M1] = {"float4_e2m1", 4},
    [ACL_FLOAT4_E1M2] = {"float4_e1m2", 4},
};

static bool has_row(aclDataType dtype) {
  return (unsigned)dtype < BELAY_COUNT_OF(dtype_rows) && dtype_rows[dtype].name;
}

int belay_dtype_bits(aclDataType dtype) { return has_row(dtype) ? dtype_rows[dtype].bits : 0; }

int64_t belay_dtype_bytes(aclDataType dtype, int64_t count) {
  const int64_t bits = belay_dtype_bits(dtype);
  int64_t bytes = 0;
  if (count < 0 || __builtin_mul_overflow(count / 8, bits, &bytes) || bytes >= INT64_C(1) << 62)
    return -1;
  return bytes + (count % 8 * bits + 7) / 8;
}

const char *belay_dtype_name(aclDataType dtype) {
  return has_row(dtype) ? dtype_rows[dtype].name : "undefined";
}

typedef enum category {
  CATEGORY_BOOL,
  CATEGORY_INTEGER,
  CATEGORY_FLOAT,
  CATEGORY_COMPLEX
} category;

static category category_of(aclDataType dtype) {
  if (dtype == ACL_BOOL) return CATEGORY_BOOL;
  if (belay_dtype_in(dtype, BELAY_FLOATS)) return CATEGORY_FLOAT;
  return belay_dtype_in(dtype, BELAY_COMPLEXES) ? CATEGORY_COMPLEX : CATEGORY_INTEGER;
}

aclDataType belay_dtype_promote(aclDataType a, aclDataType b) {
  if (a == b) return a;
  if (!belay_dtype_in(a, BELAY_CONVERTIBLE) || !belay_dtype_in(b, BELAY_CONVERTIBLE))
    return ACL_DT_UNDEFINED;
  if (category_of(a) != category_of(b)) {
    const aclDataType high = category_of(a) > category_of(b) ? a : b;
    return high == ACL_COMPLEX64 && (a == ACL_DOUBLE || b == ACL_DOUBLE) ? ACL_COMPLEX128 : high;
  }
  if (belay_dtype_in(a, BELAY_WIDE_UNSIGNED) || belay_dtype_in(b, BELAY_WIDE_UNSIGNED))
    return ACL_DT_UNDEFINED;
  if (belay_dtype_bits(a) != belay_dtype_bits(b))
    return belay_dtype_bits(a) > belay_dtype_bits(b) ? a : b;
  // Equal widths: float16 with bfloat16, or int8 with uint8.
  return category_of(a) == CATEGORY_FLOAT ? ACL_FLOAT : ACL_INT16;
}

bool belay_dtype_can_cast(aclDataType from, aclDataType to) {
  return category_of(from) <= category_of(to);
}

aclDataType belay_dtype_compute(aclDataType dtype) {
  if (belay_dtype_in(dtype, BELAY_HALVES)) return ACL_FLOAT;
  const belay_dtype_set whole = BELAY_INTEGERS | BELAY_WIDE_UNSIGNED | BELAY_DTYPE(ACL_BOOL);
  return belay_dtype_in(dtype, whole) ? ACL_INT64 : dtype;
}
