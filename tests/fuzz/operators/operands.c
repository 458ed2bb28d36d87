#include "fuzz/operators/operands.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "acl/acl.h"
#include "base/arith.h"
#include "base/poison.h"
#include "fuzz/operators/draw.h"
#include "fuzz/operators/finding.h"

// ---- Geometry

// Unsigned, since the shape may be one that overflows.
static void lay_out(const fuzz_item *item, int64_t *out_strides) {
  const int64_t rank = item->count;
  const int64_t axis = rank > 0 ? item->axis % rank : 0;
  uint64_t step = 1;
  for (int64_t i = 0; i < rank; ++i) {
    int64_t d = item->layout == FUZZ_COLUMNS ? i : rank - 1 - i;
    if (item->layout == FUZZ_INNERMOST) d = i == 0 ? axis : d + (d >= axis);
    const int64_t size = item->integers[d];
    if (d == axis && item->layout == FUZZ_PADDED) step += 1 + (uint64_t)(item->axis / rank);
    uint64_t stride = step;
    if (item->layout == FUZZ_CONSTANT || (d == axis && item->layout == FUZZ_REPEATED)) stride = 0;
    if (item->layout == FUZZ_SLIDING) stride = 1;
    if (item->layout == FUZZ_GARBAGE && size == 1) stride = (uint64_t)INT64_MAX + (d == axis);
    if (d == axis && item->layout == FUZZ_NEGATIVE) stride = -step;
    if (d == axis && item->layout == FUZZ_FAR)
      stride = (uint64_t)((INT64_C(1) << 56) / belay_max(size, 1));
    out_strides[d] = (int64_t)stride;
    if (stride != 0 && size > 0) step *= (uint64_t)size;
  }
}

static bool is_empty(const fuzz_item *item) {
  return belay_dims_product(item->integers, item->count) == 0;
}

// The elements from the start of the storage to the end of the view.
static double reach_of(const fuzz_item *item, const int64_t *strides) {
  if (is_empty(item)) return 0;
  double reach = fabs((double)item->offset) + 1;
  for (int64_t d = 0; d < item->count; ++d)
    reach += fabs(((double)item->integers[d] - 1) * (double)strides[d]);
  return reach;
}

static double numel_of(const fuzz_item *item) {
  const int64_t numel = belay_dims_product(item->integers, item->count);
  return numel < 0 ? INFINITY : (double)numel;
}

static int32_t home_of(const fuzz_call *call, int32_t index) {
  const fuzz_item *item = &call->items[index];
  for (int32_t i = 0; item->alias != 0 && i < index; ++i)
    if (fuzz_is_tensor(&call->items[i]) && call->items[i].alias == item->alias) return i;
  return index;
}

void fuzz_operands_init(fuzz_operands *operands, const fuzz_call *call) {
  operands->call = call;
  operands->model = NULL;
  operands->elements = 0;
  operands->has_null_address = operands->outputs_overlap = false;
  for (int32_t i = 0; i < call->count; ++i) {
    const fuzz_item *item = &call->items[i];
    operands->handles[i] = NULL;
    operands->blocks[i] = (fuzz_block){0};
    if (!fuzz_is_tensor(item)) continue;
    lay_out(item, operands->strides[i]);
    const double reach = reach_of(item, operands->strides[i]);
    operands->elements += fmax(reach, numel_of(item));
    operands->has_null_address |= item->fill == FUZZ_NOTHING && reach > 0;
    operands->homes[i] = home_of(call, i);
    fuzz_block *block = &operands->blocks[operands->homes[i]];
    block->size_bytes =
        belay_max(block->size_bytes, belay_dtype_bytes(item->dtype, (int64_t)fmin(reach, 0x1p50)));
  }
}

// ---- Handles

static void *address_of(const fuzz_operands *operands, int32_t index) {
  if (operands->call->items[index].fill == FUZZ_NOTHING) return NULL;
  const int32_t home = operands->homes[index];
  if (operands->blocks[home].device) return operands->blocks[home].device;
  // No process has memory this high.
  return (void *)((uintptr_t)(64 + home) << 54);  // NOLINT(performance-no-int-to-ptr)
}

static bool is_same_view(const fuzz_item *a, const fuzz_item *b) {
  return a->dtype == b->dtype && a->layout == FUZZ_DENSE && b->layout == FUZZ_DENSE &&
         a->offset == b->offset && a->count == b->count &&
         memcmp(a->integers, b->integers, (size_t)a->count * sizeof(int64_t)) == 0;
}

static bool shares_handle(const fuzz_operands *operands, int32_t index) {
  const fuzz_item *items = operands->call->items;
  const int32_t home = operands->homes[index];
  return home != index && is_same_view(&items[home], &items[index]);
}

static const void *make_tensor(const fuzz_operands *operands, int32_t index) {
  const fuzz_item *item = &operands->call->items[index];
  if (shares_handle(operands, index)) return operands->handles[operands->homes[index]];
  // Tiles are padded, so a format that has them must be told where the memory ends.
  const int64_t length = (int64_t)fmin(reach_of(item, operands->strides[index]), 0x1p60);
  return aclCreateTensor(item->integers, (uint64_t)item->count, item->dtype,
                         item->layout == FUZZ_IMPLIED ? NULL : operands->strides[index],
                         item->offset, (aclFormat)item->format, &length, 1,
                         address_of(operands, index));
}

static const void *make_scalar(const fuzz_item *item) {
  uint64_t bits[2] = {(uint64_t)item->integers[0]};
  if (belay_dtype_in(item->dtype, BELAY_CONVERTIBLE))
    FUZZ_MUST(belay_convert(item->integers, fuzz_holds_reals(item) ? ACL_DOUBLE : ACL_INT64, 1,
                            item->dtype, bits));
  return aclCreateScalar(bits, item->dtype);
}

static const void *make_array(const fuzz_item *item) {
  float floats[FUZZ_MAX_VALUES];
  bool bools[FUZZ_MAX_VALUES];
  for (int64_t i = 0; i < item->count; ++i) {
    floats[i] = (float)item->reals[i];
    bools[i] = item->integers[i] != 0;
  }
  const uint64_t count = (uint64_t)item->count;
  void *handle =
      item->kind == BELAY_PARAM_INT_ARRAY     ? (void *)aclCreateIntArray(item->integers, count)
      : item->kind == BELAY_PARAM_FLOAT_ARRAY ? (void *)aclCreateFloatArray(floats, count)
                                              : (void *)aclCreateBoolArray(bools, count);
  // A short array lies inside its handle, where a sanitizer cannot see its end.
  belay_array *array = handle;
  if (array && array->data == array->small) {
    const size_t used = count * (size_t)belay_dtype_size(array->dtype);
    belay_poison((char *)array->small + used, sizeof array->small - used);
  }
  return handle;
}

static const void *make_handle(const fuzz_operands *operands, int32_t index) {
  const fuzz_item *item = &operands->call->items[index];
  const void *const *members = &operands->handles[index + 1];
  const uint64_t count = (uint64_t)fuzz_member_count(operands->call, index);
  switch (item->kind) {
    case BELAY_PARAM_TENSOR: return make_tensor(operands, index);
    case BELAY_PARAM_SCALAR: return make_scalar(item);
    case BELAY_PARAM_TENSOR_LIST:
      return aclCreateTensorList((const aclTensor *const *)members, count);
    case BELAY_PARAM_SCALAR_LIST:
      return aclCreateScalarList((const aclScalar *const *)members, count);
    case BELAY_PARAM_STRING: return strdup(item->string);
    default: return make_array(item);
  }
}

static int destroy_handle(belay_param_kind kind, const void *handle) {
  switch (kind) {
    case BELAY_PARAM_TENSOR: return aclDestroyTensor(handle);
    case BELAY_PARAM_SCALAR: return aclDestroyScalar(handle);
    case BELAY_PARAM_TENSOR_LIST: return aclDestroyTensorList(handle);
    case BELAY_PARAM_SCALAR_LIST: return aclDestroyScalarList(handle);
    case BELAY_PARAM_STRING: free((void *)handle); return 0;
    default: break;
  }
  belay_unpoison((void *)handle, sizeof(belay_array));
  return kind == BELAY_PARAM_INT_ARRAY     ? aclDestroyIntArray(handle)
         : kind == BELAY_PARAM_FLOAT_ARRAY ? aclDestroyFloatArray(handle)
                                           : aclDestroyBoolArray(handle);
}

// A list passes over members that are destroyed already, so lists go last.
static void destroy_handles(fuzz_operands *operands) {
  const fuzz_call *call = operands->call;
  for (int lists = 0; lists < 2; ++lists) {
    for (int32_t i = 0; i < call->count; ++i) {
      const fuzz_item *item = &call->items[i];
      if (!operands->handles[i] || fuzz_is_list(item) != lists) continue;
      if (!fuzz_is_tensor(item) || !shares_handle(operands, i))
        FUZZ_MUST(destroy_handle(item->kind, operands->handles[i]));
      operands->handles[i] = NULL;
    }
  }
}

bool fuzz_operands_describe(fuzz_operands *operands) {
  const fuzz_call *call = operands->call;
  destroy_handles(operands);
  for (int lists = 0; lists < 2; ++lists) {
    for (int32_t i = 0; i < call->count; ++i) {
      const fuzz_item *item = &call->items[i];
      belay_argument argument = {.integer = item->integers[0]};
      if (fuzz_is_list(item) != lists) continue;
      if (item->kind != BELAY_PARAM_INTEGER && item->kind != BELAY_PARAM_REAL) {
        argument.handle = operands->handles[i] = item->is_null ? NULL : make_handle(operands, i);
        if (!argument.handle && !item->is_null) return false;
      }
      if (!item->is_member) operands->arguments[item->param] = argument;
    }
  }
  return true;
}

// ---- Memory

static double value_at(fuzz_dice *dice, fuzz_fill fill, int64_t index, int64_t count) {
  switch (fill) {
    case FUZZ_ZEROS: return 0;
    case FUZZ_ONES: return 1;
    case FUZZ_RISING: return (double)index;
    case FUZZ_FALLING: return (double)(count - index);
    case FUZZ_SMALL: return (double)fuzz_below(dice, 44) / 4 - 4;
    default: return (double)fuzz_below(dice, 64) / 48;
  }
}

static void fill_block(const fuzz_block *block, const fuzz_item *item, fuzz_dice dice) {
  const int64_t size = belay_dtype_size(item->dtype);
  const bool is_raw = item->fill == FUZZ_BITS || !belay_dtype_in(item->dtype, BELAY_CONVERTIBLE);
  const int64_t count = is_raw ? 0 : block->size_bytes / size;
  double *values = malloc((size_t)(count + 1) * sizeof *values);
  for (int64_t i = 0; i < count; ++i) values[i] = value_at(&dice, item->fill, i, count);
  if (count > 0) FUZZ_MUST(belay_convert(values, ACL_DOUBLE, count, item->dtype, block->before));
  free(values);
  for (int64_t i = count * size; i < block->size_bytes; ++i)
    block->before[i] = (uint8_t)test_random_next(&dice);

  const int64_t extremes = item->fill == FUZZ_EXTREME ? belay_min(2 * count, 256)
                           : item->fill == FUZZ_WILD  ? belay_min(1 + count / 16, count)
                                                      : 0;
  for (int64_t i = 0; i < extremes; ++i) {
    const double real = fuzz_extreme_real(&dice);
    const int64_t integer = fuzz_extreme_integer(&dice);
    const bool is_real = belay_dtype_in(item->dtype, BELAY_FLOATS | BELAY_COMPLEXES);
    FUZZ_MUST(belay_convert(is_real ? (const void *)&real : &integer,
                            is_real ? ACL_DOUBLE : ACL_INT64, 1, item->dtype,
                            block->before + fuzz_below(&dice, count) * size));
  }
}

// Where the element that is number `index` in row-major order lies, in elements.
static int64_t position_of(const fuzz_operands *operands, int32_t tensor, int64_t index) {
  const fuzz_item *item = &operands->call->items[tensor];
  int64_t position = item->offset;
  for (int64_t d = item->count - 1; index > 0; index /= item->integers[d--])
    position += index % item->integers[d] * operands->strides[tensor][d];
  return position;
}

static int64_t output_numel(const fuzz_call *call, int32_t index) {
  const fuzz_item *item = &call->items[index];
  const bool is_output =
      fuzz_is_tensor(item) && call->op->params[item->param].flags & BELAY_PARAM_WRITTEN;
  return is_output ? (int64_t)numel_of(item) : 0;
}

static void mark_writable(fuzz_operands *operands, int32_t index) {
  const int64_t bits = belay_dtype_bits(operands->call->items[index].dtype);
  uint8_t *writable = operands->blocks[operands->homes[index]].writable;
  for (int64_t i = output_numel(operands->call, index) - 1; i >= 0; --i) {
    const int64_t position = position_of(operands, index, i);
    for (int64_t byte = position * bits / 8; byte * 8 < (position + 1) * bits; ++byte) {
      operands->outputs_overlap |= writable[byte];
      writable[byte] = 1;
    }
  }
}

static void copy_model(const fuzz_operands *operands, int32_t index) {
  const fuzz_operands *model = operands->model;
  const fuzz_block *block = &operands->blocks[index];
  const int64_t size = belay_dtype_size(operands->call->items[index].dtype);
  for (int64_t i = 0; i * size < block->size_bytes; ++i)
    memcpy(block->before + i * size,
           model->blocks[model->homes[index]].before + position_of(model, index, i) * size,
           (size_t)size);
}

static void allocate_block(fuzz_operands *operands, int32_t index) {
  fuzz_block *block = &operands->blocks[index];
  const size_t size = (size_t)block->size_bytes;
  FUZZ_MUST(aclrtMalloc(&block->device, size, ACL_MEM_MALLOC_HUGE_FIRST));
  block->before = malloc(size);
  block->after = malloc(size);
  block->writable = calloc(size, 1);
  const fuzz_call *call = operands->call;
  if (operands->model)
    copy_model(operands, index);
  else
    fill_block(block, &call->items[index], call->seed + ((uint64_t)index << 32));
  for (int32_t i = index; i < call->count; ++i)
    if (fuzz_is_tensor(&call->items[i]) && operands->homes[i] == index) mark_writable(operands, i);
}

void fuzz_operands_upload(fuzz_operands *operands) {
  for (int32_t i = 0; i < operands->call->count; ++i) {
    const fuzz_block *block = &operands->blocks[i];
    const size_t size = (size_t)block->size_bytes;
    if (size == 0) continue;
    if (!block->device) allocate_block(operands, i);
    FUZZ_MUST(aclrtMemcpy(block->device, size, block->before, size, ACL_MEMCPY_HOST_TO_DEVICE));
  }
}

uint64_t fuzz_operands_check(const fuzz_operands *operands) {
  const fuzz_call *call = operands->call;
  uint64_t digest = 0;
  for (int32_t i = 0; i < call->count; ++i) {
    const fuzz_block *block = &operands->blocks[i];
    const size_t size = (size_t)block->size_bytes;
    if (size == 0) continue;
    uint8_t *after = block->after;
    FUZZ_MUST(aclrtMemcpy(after, size, block->device, size, ACL_MEMCPY_DEVICE_TO_HOST));
    const bool has_changed = memcmp(after, block->before, size) != 0;
    for (size_t byte = 0; has_changed && byte < size; ++byte)
      if (after[byte] != block->before[byte] && !block->writable[byte])
        fuzz_finding("byte %zu of the memory of %s was written, but is in no output", byte,
                     call->op->params[call->items[i].param].name);
    digest = XXH64(after, size, digest);
  }
  return digest;
}

static bool agree(double a, double b, double tolerance) {
  if (tolerance == 0) return a == b || (isnan(a) && isnan(b));
  return !(fabs(a - b) > tolerance * (1 + fabs(a))) || isinf(a) || isinf(b);
}

void fuzz_operands_compare(const fuzz_operands *operands, double tolerance) {
  const fuzz_operands *model = operands->model;
  // Its weight ends up in tiles, whatever strides it had.
  const bool is_retiled = strcmp(operands->call->op->name, "aclnnTransMatmulWeight") == 0;
  for (int32_t k = 0; k < operands->call->count; ++k) {
    const fuzz_item *item = &operands->call->items[k];
    const int64_t size = belay_dtype_size(item->dtype);
    const int64_t numel = output_numel(operands->call, k);
    for (int64_t i = 0; i < numel; ++i) {
      const int64_t position = is_retiled ? position_of(model, k, 0) + i : position_of(model, k, i);
      const uint8_t *dense = operands->blocks[k].after + i * size;
      const uint8_t *other = model->blocks[model->homes[k]].after + position * size;
      if (memcmp(dense, other, (size_t)size) == 0) continue;
      double a[2] = {0};
      double b[2] = {0};
      const bool is_number = belay_convert(dense, item->dtype, 1, ACL_COMPLEX128, a) == BELAY_OK &&
                             belay_convert(other, item->dtype, 1, ACL_COMPLEX128, b) == BELAY_OK;
      if (!is_number || !agree(a[0], b[0], tolerance) || !agree(a[1], b[1], tolerance))
        fuzz_finding("element %" PRId64
                     " of %s is %.9g, but %.9g if all tensors are dense and apart",
                     i, operands->call->op->params[item->param].name, b[0], a[0]);
    }
  }
}

void fuzz_operands_deinit(fuzz_operands *operands) {
  destroy_handles(operands);
  for (int32_t i = 0; i < operands->call->count; ++i) {
    const fuzz_block *block = &operands->blocks[i];
    if (!block->device) continue;
    FUZZ_MUST(aclrtFree(block->device));
    free(block->before);
    free(block->after);
    free(block->writable);
  }
}
