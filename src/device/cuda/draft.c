// Describing one kernel: its source and its arguments, which grow side by side.
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/overlap.h"
#include "base/table.h"
#include "device/cuda/builder.h"
#include "device/cuda/modules.h"

// Larger host values are uploaded.
enum { MAX_VALUE_BYTES = 1024, MAX_GRID_SIDE = 65535 };

// As in prelude.cuh.
typedef struct divider {
  int64_t size;
  uint64_t magic;
  int64_t shift;
} divider;

// ---- Text

// Leaves a terminator after the text, which is not counted.
static void print(belay_cuda_builder *b, belay_bytes *text, const char *format, va_list values) {
  va_list again;
  va_copy(again, values);
  const size_t size_bytes = (size_t)vsnprintf(NULL, 0, format, values) + 1;
  if (belay_cuda_append(b, text, NULL, size_bytes)) {
    (void)vsnprintf((char *)text->data + text->size - size_bytes, size_bytes, format, again);
    --text->size;
  }
  va_end(again);
}

void belay_cuda_write(belay_cuda_builder *b, const char *format, ...) {
  va_list values;
  va_start(values, format);
  print(b, &b->draft.source, format, values);
  va_end(values);
}

bool belay_cuda_has_written(const belay_cuda_builder *b, const char *text) {
  return b->draft.source.size > 0 && strstr(b->draft.source.data, text);
}

void belay_cuda_constant(belay_cuda_builder *b, const char *name, int value) {
  belay_cuda_write(b, "constexpr int %s = %d;\n", name, value);
}

const char *belay_cuda_type_name(aclDataType dtype) {
  static const char *const known[] = {
      [ACL_FLOAT] = "float",     [ACL_FLOAT16] = "half",    [ACL_BF16] = "bfloat",
      [ACL_DOUBLE] = "double",   [ACL_INT8] = "int8_t",     [ACL_UINT8] = "uint8_t",
      [ACL_INT16] = "int16_t",   [ACL_UINT16] = "uint16_t", [ACL_INT32] = "int32_t",
      [ACL_UINT32] = "uint32_t", [ACL_INT64] = "int64_t",   [ACL_UINT64] = "uint64_t",
      [ACL_BOOL] = "truth"};
  if ((unsigned)dtype < BELAY_COUNT_OF(known) && known[dtype]) return known[dtype];
  switch (belay_dtype_size(dtype)) {
    case 16: return "opaque<16>";
    case 8: return "opaque<8>";
    case 4: return "opaque<4>";
    case 2: return "uint16_t";
    default: return "uint8_t";
  }
}

void belay_cuda_type(belay_cuda_builder *b, const char *name, aclDataType dtype) {
  belay_cuda_write(b, "typedef %s %s;\n", belay_cuda_type_name(dtype), name);
}

// ---- Arguments

// Every member starts at a multiple of 8 bytes, or of 16 if `is_wide`. Gives its offset.
BELAY_PRINTF(5, 6)
static size_t add_member(belay_cuda_builder *b, const void *data, size_t size_bytes, bool is_wide,
                         const char *format, ...) {
  belay_bytes *arguments = &b->draft.arguments;
  const char *start = is_wide ? "  alignas(16) " : "  alignas(8) ";
  belay_cuda_append(b, arguments, NULL, -arguments->size & (is_wide ? 15 : 7));
  const size_t offset_bytes = arguments->size;
  belay_cuda_append(b, arguments, data, size_bytes);
  belay_cuda_append(b, &b->draft.members, start, strlen(start));
  va_list values;
  va_start(values, format);
  print(b, &b->draft.members, format, values);
  va_end(values);
  return offset_bytes;
}

static void add_patch(belay_cuda_builder *b, belay_cuda_patch_kind kind, size_t offset_bytes,
                      size_t size_bytes, const void *proxy) {
  const belay_cuda_patch patch = {kind, (int16_t)offset_bytes, (int16_t)size_bytes, proxy};
  belay_cuda_append(b, &b->draft.patches, &patch, sizeof patch);
}

void belay_cuda_pointer(belay_cuda_builder *b, const char *name, const char *type,
                        const void *proxy) {
  const size_t offset_bytes = add_member(b, NULL, sizeof proxy, false, "%s *%s;\n", type, name);
  if (proxy) add_patch(b, BELAY_PATCH_ADDRESS, offset_bytes, sizeof proxy, proxy);
}

void belay_cuda_operand(belay_cuda_builder *b, const char *name, const belay_view *view) {
  const bool is_present = view && belay_view_present(view);
  const char *type = belay_cuda_type_name(is_present ? view->dtype : ACL_FLOAT);
  belay_cuda_write(b, "typedef %s %s_t;\nconstexpr bool has_%s = %d;\n", type, name, name,
                   is_present);
  if (!is_present) {
    belay_cuda_pointer(b, name, type, NULL);
    return;
  }
  const belay_extent extent = belay_view_extent(view);
  if (!belay_cuda_is_on_host(view->data) || extent.begin < 0 || extent.end > MAX_VALUE_BYTES) {
    belay_cuda_pointer(b, name, type, belay_cuda_on_device(b, view).data);
    return;
  }
  // Few sizes, so that few kernels are compiled.
  const size_t room_bytes = extent.end <= 16 ? 16 : extent.end <= 128 ? 128 : MAX_VALUE_BYTES;
  const size_t offset_bytes = add_member(b, NULL, room_bytes, true, "%s %s[%zu / sizeof(%s)];\n",
                                         type, name, room_bytes, type);
  if (extent.end > 0)
    add_patch(b, BELAY_PATCH_VALUES, offset_bytes, (size_t)extent.end, view->data);
}

void belay_cuda_integer(belay_cuda_builder *b, const char *name, int64_t value) {
  add_member(b, &value, sizeof value, false, "int64_t %s;\n", name);
}

void belay_cuda_double(belay_cuda_builder *b, const char *name, double value) {
  add_member(b, &value, sizeof value, false, "double %s;\n", name);
}

void belay_cuda_float(belay_cuda_builder *b, const char *name, float value) {
  add_member(b, &value, sizeof value, false, "float %s;\n", name);
}

// Granlund and Montgomery's multiplier, without its leading 1. It is exact below 2^63.
static divider divider_for(int64_t size) {
  const uint64_t divisor = (uint64_t)belay_max(1, size);
  const int shift = divisor == 1 ? 0 : 64 - __builtin_clzll(divisor - 1);
  const __uint128_t excess = (UINT64_C(1) << shift) - divisor;
  return (divider){size, (uint64_t)((excess << 64) / divisor) + 1, shift};
}

void belay_cuda_divider(belay_cuda_builder *b, const char *name, int64_t divisor) {
  const divider value = divider_for(divisor);
  add_member(b, &value, sizeof value, false, "divider %s;\n", name);
}

void belay_cuda_integers(belay_cuda_builder *b, const char *name, const int64_t *values,
                         int32_t count) {
  add_member(b, count > 0 ? values : NULL, (size_t)belay_max(1, count) * sizeof *values, false,
             "integers<%d> %s;\n", count, name);
}

void belay_cuda_shape(belay_cuda_builder *b, const char *name, const int64_t *dims, int32_t rank) {
  add_member(b, NULL, 0, false, "shape<%d> %s;\n", rank, name);
  for (int32_t d = 0; d < belay_max(1, rank); ++d) {
    const divider value = divider_for(d < rank ? dims[d] : 1);
    belay_cuda_append(b, &b->draft.arguments, &value, sizeof value);
  }
}

// ---- Faults

static void add_guard(belay_cuda_builder *b) {
  if (b->draft.has_guard) return;
  b->draft.has_guard = true;
  const size_t offset_bytes = add_member(b, NULL, sizeof(belay_cuda_guard), false,
                                         "belay_cuda_halt *halt;\n"
                                         "  belay_cuda_fault_record *fault_record;\n"
                                         "  uint64_t launch_number;\n");
  add_patch(b, BELAY_PATCH_GUARD, offset_bytes, sizeof(belay_cuda_guard), NULL);
}

static belay_cuda_fault_site *find_site(belay_cuda_explain_fn *explain, const char *name) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static belay_table sites;
  const size_t name_bytes = strlen(name) + 1;
  const uint64_t hash = belay_hash_word(belay_hash_bytes(0, name, name_bytes), (uintptr_t)explain);
  pthread_mutex_lock(&mutex);
  belay_cuda_fault_site *site = belay_table_get(&sites, hash);
  if (!site && (site = malloc(sizeof *site + name_bytes)) != NULL) {
    site->explain = explain;
    memcpy(site->program_name, name, name_bytes);
    if (!belay_table_put(&sites, hash, site)) {
      free(site);
      site = NULL;
    }
  }
  pthread_mutex_unlock(&mutex);
  return site;
}

void belay_cuda_may_fault(belay_cuda_builder *b, belay_cuda_explain_fn *explain) {
  const belay_cuda_fault_site *site = find_site(explain, b->program->name);
  if (!site) belay_cuda_check(b, belay_fail(BELAY_OUT_OF_MEMORY, "out of host memory"));
  add_guard(b);
  add_member(b, &site, sizeof site, false, "uint64_t fault_site;\n");
  b->script->may_fault = true;
}

// ---- The kernel

void belay_cuda_begin(belay_cuda_builder *b, const char *name, const char *file) {
  belay_cuda_draft *draft = &b->draft;
  draft->name = name;
  draft->file = file;
  draft->source.size = draft->members.size = draft->arguments.size = draft->patches.size = 0;
  draft->has_guard = false;
  draft->is_guarded = b->script->may_fault;
  belay_cuda_write(b, "#include \"device/cuda/kernels/prelude.cuh\"\n");
  if (draft->is_guarded) add_guard(b);
}

static const void *keep_copy(belay_cuda_builder *b, const belay_bytes *bytes) {
  void *copy = bytes->size > 0 ? belay_cuda_keep(b, 1, bytes->size) : NULL;
  return copy ? memcpy(copy, bytes->data, bytes->size) : NULL;
}

void belay_cuda_launch(belay_cuda_builder *b, belay_cuda_grid grid) {
  belay_cuda_draft *draft = &b->draft;
  if (grid.blocks[0] == 0) return;
  grid.blocks[1] = belay_max(1, grid.blocks[1]);
  grid.blocks[2] = belay_max(1, grid.blocks[2]);
  belay_cuda_append(b, &draft->arguments, NULL, -draft->arguments.size & 15);
  if (grid.blocks[0] > INT32_MAX || belay_max(grid.blocks[1], grid.blocks[2]) > MAX_GRID_SIDE ||
      draft->arguments.size > BELAY_CUDA_MAX_ARGUMENT_BYTES)
    belay_cuda_decline(b);
  if (!belay_cuda_check(b, BELAY_OK)) return;

  belay_text name;
  (void)snprintf(name.text, sizeof name.text, "belay_%s", draft->name);
  belay_cuda_write(
      b,
      "struct alignas(16) arguments {\n%.*s};\n"
      "static_assert(sizeof(arguments) == %zu);\n"
      "#define KERNEL_NAME %s\n#define KERNEL_IS_HALTED %s\n#include \"%s\"\n",
      (int)draft->members.size, (const char *)draft->members.data, draft->arguments.size, name.text,
      draft->is_guarded ? "a.halt->launch_number == a.launch_number" : "false", draft->file);
  belay_cuda_step step = {.grid = grid,
                          .arguments = keep_copy(b, &draft->arguments),
                          .argument_bytes = draft->arguments.size,
                          .patches = keep_copy(b, &draft->patches),
                          .patch_count = draft->patches.size / sizeof(belay_cuda_patch)};
  if (belay_cuda_check(b, BELAY_OK))
    belay_cuda_check(
        b, belay_cuda_function(b->script->gpu, name.text, draft->source.data, &step.function));
  belay_cuda_add_step(b, step);
}

void belay_cuda_draft_deinit(belay_cuda_draft *draft) {
  belay_bytes_deinit(&draft->source);
  belay_bytes_deinit(&draft->members);
  belay_bytes_deinit(&draft->arguments);
  belay_bytes_deinit(&draft->patches);
}
