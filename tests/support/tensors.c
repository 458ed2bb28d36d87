#include "support/tensors.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "acl/acl.h"

enum { POISON = 0x7b, GUARD_BYTES = 256 };

uint64_t test_workspace_size;
aclOpExecutor *test_executor;
static aclrtStream stream;

// ---- Things to release

typedef struct resource {
  void (*release)(void *);
  void *object;
  struct resource *next;
} resource;

static resource *resources;

static void *keep(void (*release)(void *), void *object) {
  assert_non_null(object);
  resource *added = malloc(sizeof *added);
  assert_non_null(added);
  *added = (resource){release, object, resources};
  resources = added;
  return object;
}

static void release_device(void *memory) { assert_ok(aclrtFree(memory)); }
static void release_tensor(void *tensor) { assert_ok(aclDestroyTensor(tensor)); }
static void release_scalar(void *scalar) { assert_ok(aclDestroyScalar(scalar)); }
static void release_ints(void *array) { assert_ok(aclDestroyIntArray(array)); }
static void release_list(void *list) { assert_ok(aclDestroyTensorList(list)); }

void test_release_all(void) {
  (void)aclrtSynchronizeStream(stream);
  while (resources) {
    resource *first = resources;
    resources = first->next;
    first->release(first->object);
    free(first);
  }
}

void *test_allocate(size_t count, size_t size_bytes) {
  return keep(free, calloc(count + 1, size_bytes));
}

void *test_allocate_device(size_t size_bytes) {
  void *memory = NULL;
  assert_ok(aclrtMalloc(&memory, size_bytes ? size_bytes : 1, ACL_MEM_MALLOC_HUGE_FIRST));
  return keep(release_device, memory);
}

// ---- Elements. These share no code with the library's conversions.

typedef struct float_format {
  int fraction_bits;
  int lowest_exponent;
} float_format;

static float_format format_of(aclDataType dtype) {
  switch (dtype) {
    case ACL_FLOAT16: return (float_format){10, -14};
    case ACL_BF16: return (float_format){7, -126};
    case ACL_FLOAT: return (float_format){23, -126};
    case ACL_DOUBLE: return (float_format){52, -1022};
    default: return (float_format){0, 0};
  }
}

static int exponent_of(float_format format, double value) {
  const int exponent = value == 0 ? format.lowest_exponent : ilogb(value);
  return exponent < format.lowest_exponent ? format.lowest_exponent : exponent;
}

static double ulp_of(float_format format, double value) {
  return ldexp(1, exponent_of(format, value) - format.fraction_bits);
}

static bool is_signed(aclDataType dtype) {
  return dtype == ACL_INT8 || dtype == ACL_INT16 || dtype == ACL_INT32 || dtype == ACL_INT64;
}

static double decode(aclDataType dtype, uint64_t bits) {
  const int width = 8 * (int)aclDataTypeSize(dtype);
  const float_format format = format_of(dtype);
  if (format.fraction_bits == 0) {
    const int unused = 64 - width;
    return is_signed(dtype) ? (double)((int64_t)(bits << unused) >> unused)
                            : (double)(bits << unused >> unused);
  }
  const int all_ones = 3 - 2 * format.lowest_exponent;
  const int field = (int)(bits >> format.fraction_bits) & all_ones;
  const double fraction =
      ldexp((double)(bits & ((UINT64_C(1) << format.fraction_bits) - 1)), -format.fraction_bits);
  double magnitude = ldexp(fraction + (field > 0), format.lowest_exponent + field - (field > 0));
  if (field == all_ones) magnitude = fraction == 0 ? INFINITY : NAN;
  return (bits >> (width - 1)) & 1 ? -magnitude : magnitude;
}

static uint64_t encode(aclDataType dtype, double value) {
  const float_format format = format_of(dtype);
  if (dtype == ACL_BOOL) return value != 0;
  if (format.fraction_bits == 0) {
    if (!(fabs(value) < 0x1p63)) return value > 0 && value < 0x1p64 ? (uint64_t)value : 0;
    return (uint64_t)(int64_t)value;
  }
  const uint64_t sign = (uint64_t)(signbit(value) != 0) << (8 * aclDataTypeSize(dtype) - 1);
  const uint64_t infinity = (uint64_t)(3 - 2 * format.lowest_exponent) << format.fraction_bits;
  if (!isfinite(value))
    return sign | infinity | (uint64_t)(isnan(value) != 0) << (format.fraction_bits - 1);
  // A significand that rounds up to the next power of two carries into the exponent field.
  const uint64_t field = (uint64_t)(exponent_of(format, value) - format.lowest_exponent);
  const uint64_t bits =
      (field << format.fraction_bits) + (uint64_t)nearbyint(fabs(value) / ulp_of(format, value));
  return sign | (bits < infinity ? bits : infinity);
}

double test_round(aclDataType dtype, double value) { return decode(dtype, encode(dtype, value)); }

// ---- Tensors

void test_unravel(test_dims shape, int64_t position, int64_t *out_index) {
  for (int64_t d = shape.rank - 1; d >= 0; --d) {
    out_index[d] = position % shape.dims[d];
    position /= shape.dims[d];
  }
}

int64_t test_position(test_dims shape, const int64_t *index, int64_t rank) {
  int64_t position = 0;
  for (int64_t d = 0; d < shape.rank; ++d)
    if (shape.dims[d] != 1) position = position * shape.dims[d] + index[d + rank - shape.rank];
  return position;
}

static size_t byte_offset(const test_tensor *tensor, int64_t position) {
  int64_t index[TEST_MAX_RANK];
  test_unravel(tensor->shape, position, index);
  int64_t offset = tensor->offset;
  for (int64_t d = 0; d < tensor->shape.rank; ++d) offset += index[d] * tensor->strides[d];
  return (size_t)offset * aclDataTypeSize(tensor->dtype);
}

static aclTensor *describe(const test_tensor *tensor) {
  const int64_t length = (int64_t)(tensor->size_bytes / aclDataTypeSize(tensor->dtype));
  return aclCreateTensor(tensor->shape.dims, (uint64_t)tensor->shape.rank, tensor->dtype,
                         tensor->strides, tensor->offset, ACL_FORMAT_ND, &length, 1,
                         tensor->device);
}

test_tensor *test_output(aclDataType dtype, test_dims shape, test_layout layout) {
  test_tensor *tensor = test_allocate(1, sizeof *tensor);
  *tensor = (test_tensor){.dtype = dtype, .shape = shape, .numel = 1};
  const bool has_gaps = layout == TEST_PADDED || layout == TEST_GAPPED;
  int64_t stride = layout == TEST_GAPPED ? 2 : 1;
  for (int64_t i = 0; i < shape.rank; ++i) {
    const int64_t d = layout == TEST_PERMUTED ? i : shape.rank - 1 - i;
    tensor->strides[d] = stride;
    tensor->numel *= shape.dims[d];
    stride = stride * (shape.dims[d] > 0 ? shape.dims[d] : 1) + (has_gaps ? 3 : 0);
  }
  tensor->offset = has_gaps ? 5 : 0;
  tensor->size_bytes = (size_t)(tensor->offset + stride) * aclDataTypeSize(dtype) + GUARD_BYTES;
  tensor->device = test_allocate_device(tensor->size_bytes);
  assert_ok(aclrtMemset(tensor->device, tensor->size_bytes, POISON, tensor->size_bytes));
  tensor->values = test_allocate((size_t)tensor->numel, sizeof(double));
  tensor->handle = keep(release_tensor, describe(tensor));
  return tensor;
}

void test_upload(test_tensor *tensor) {
  char *bytes = memset(test_allocate(tensor->size_bytes, 1), POISON, tensor->size_bytes);
  for (int64_t i = 0; i < tensor->numel; ++i) {
    const uint64_t bits = encode(tensor->dtype, tensor->values[i]);
    tensor->values[i] = decode(tensor->dtype, bits);
    memcpy(bytes + byte_offset(tensor, i), &bits, aclDataTypeSize(tensor->dtype));
  }
  assert_ok(aclrtSynchronizeStream(stream));
  assert_ok(aclrtMemcpy(tensor->device, tensor->size_bytes, bytes, tensor->size_bytes,
                        ACL_MEMCPY_HOST_TO_DEVICE));
}

test_tensor *test_input_values(aclDataType dtype, test_dims shape, test_layout layout,
                               const double *values) {
  test_tensor *tensor = test_output(dtype, shape, layout);
  for (int64_t i = 0; i < tensor->numel; ++i) tensor->values[i] = values[i];
  test_upload(tensor);
  return tensor;
}

test_tensor *test_input(aclDataType dtype, test_dims shape, test_layout layout, double low,
                        double high) {
  test_tensor *tensor = test_output(dtype, shape, layout);
  for (int64_t i = 0; i < tensor->numel; ++i) {
    if (format_of(dtype).fraction_bits > 0)
      tensor->values[i] = test_random_real(low, high);
    else if (dtype == ACL_BOOL && low <= 0 && high >= 1)
      tensor->values[i] = (double)test_random_integer(0, 1);
    else
      tensor->values[i] =
          (double)test_random_integer((int64_t)ceil(low), (int64_t)fmax(ceil(low), floor(high)));
  }
  test_upload(tensor);
  return tensor;
}

// Also gives the storage, with the view's own bytes poisoned again.
static double *download(const test_tensor *tensor, unsigned char **out_rest) {
  const size_t size = aclDataTypeSize(tensor->dtype);
  unsigned char *bytes = test_allocate(tensor->size_bytes, 1);
  double *values = test_allocate((size_t)tensor->numel, sizeof *values);
  assert_ok(aclrtSynchronizeStream(stream));
  assert_ok(aclrtMemcpy(bytes, tensor->size_bytes, tensor->device, tensor->size_bytes,
                        ACL_MEMCPY_DEVICE_TO_HOST));
  for (int64_t i = 0; i < tensor->numel; ++i) {
    unsigned char *element = bytes + byte_offset(tensor, i);
    uint64_t bits = 0;
    memcpy(&bits, element, size);
    memset(element, POISON, size);
    values[i] = decode(tensor->dtype, bits);
  }
  *out_rest = bytes;
  return values;
}

double *test_download(const test_tensor *tensor) {
  unsigned char *rest = NULL;
  return download(tensor, &rest);
}

static bool is_close(aclDataType dtype, double actual, double expected, double tolerance) {
  const double rounded = test_round(dtype, expected);
  if (actual == rounded || (isnan(actual) && isnan(expected))) return true;
  if (!isfinite(actual) || !isfinite(expected)) return false;
  const float_format format = format_of(dtype);
  const double half_ulp = format.fraction_bits > 0 ? ulp_of(format, actual) / 2 : 0;
  return fabs(actual - expected) <= tolerance * (1 + fabs(expected)) + half_ulp;
}

void test_check_at(const test_tensor *tensor, double tolerance, const char *file, int line) {
  unsigned char *rest = NULL;
  const double *actual = download(tensor, &rest);
  for (int64_t i = 0; i < tensor->numel; ++i) {
    if (is_close(tensor->dtype, actual[i], tensor->values[i], tolerance)) continue;
    print_error("element %" PRId64 " of %" PRId64 " (type %d) is %.17g, but should be %.17g\n", i,
                tensor->numel, (int)tensor->dtype, actual[i], tensor->values[i]);
    _fail(file, line);
  }
  for (size_t i = 0; i < tensor->size_bytes; ++i) {
    if (rest[i] == POISON) continue;
    print_error("byte %zu of the storage is outside the view, but was written\n", i);
    _fail(file, line);
  }
}

aclScalar *test_scalar(aclDataType dtype, double value) {
  uint64_t bits = encode(dtype, value);
  return keep(release_scalar, aclCreateScalar(&bits, dtype));
}

aclIntArray *test_ints(test_dims values) {
  return keep(release_ints, aclCreateIntArray(values.dims, (uint64_t)values.rank));
}

aclTensorList *test_list(test_tensor *const *tensors, size_t count) {
  // A list owns its members, so it gets handles of its own.
  const aclTensor **handles = test_allocate(count, sizeof(aclTensor *));
  for (size_t i = 0; i < count; ++i) handles[i] = describe(tensors[i]);
  return keep(release_list, aclCreateTensorList(handles, count));
}

// ---- Running

aclrtStream test_stream(void) { return stream; }

int test_finish(aclnnStatus phase_one_status, test_phase_two phase_two) {
  if (phase_one_status != ACLNN_SUCCESS) return phase_one_status;
  void *workspace = test_workspace_size ? test_allocate_device(test_workspace_size) : NULL;
  if (workspace)
    assert_ok(aclrtMemset(workspace, test_workspace_size, POISON, test_workspace_size));
  const aclnnStatus status = phase_two(workspace, test_workspace_size, test_executor, stream);
  return status != ACLNN_SUCCESS ? status : aclrtSynchronizeStream(stream);
}

bool test_isa_is_missing(void) {
#if defined(__x86_64__)
  const char *isa = getenv("BELAY_ISA");
  if (!isa || strcmp(isa, "scalar") == 0) return false;
#if !defined(BELAY_EMULATE_AVX512)
  if (strcmp(isa, "avx512") == 0) return !__builtin_cpu_supports("avx512vl");
#endif
  return !__builtin_cpu_supports("avx2");
#else
  return false;
#endif
}

int test_start(void **state) {
  (void)state;
  return aclInit(NULL) || aclrtSetDevice(0) || aclrtCreateStream(&stream);
}

int test_stop(void **state) {
  (void)state;
  return aclrtDestroyStream(stream) || aclrtResetDevice(0) || aclFinalize();
}

int test_teardown(void **state) {
  (void)state;
  test_release_all();
  return 0;
}
