// Kernels that a program loads from a file, and launches with arguments that it appends one by one.
// The file is a shared library, which has a function `belay_call_<kernel>` for each.
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "base/fork.h"
#include "base/table.h"
#include "belay/aicore_launch.h"
#include "runtime/api.h"

typedef enum kind { BINARY, FUNCTION, ARGUMENTS } kind;

// What a handle points to. The binary's arena has all of its others.
typedef struct object {
  kind kind;
  struct object *binary;
  struct object *next;  // of the same binary
  void *library;
  belay_arena arena;
  const belay_core_call *model;  // has the sizes of the arguments, but no values
  belay_core_argument *arguments;
  int32_t argument_count;
  bool is_final;
} object;

static belay_spinlock lock;
static belay_table objects;  // by address

BELAY_HOLD_OVER_FORK(BELAY_RANK_LEAF, kernel_binaries, &lock)

#define LOCKED(expression) (belay_spinlock_acquire(&lock), unlock(expression))

static belay_status unlock(belay_status status) {
  belay_spinlock_release(&lock);
  return status;
}

static belay_status out_of_memory(void) {
  return belay_fail(BELAY_OUT_OF_MEMORY, "out of host memory for a handle");
}

// ---- These need the lock

static belay_status find(const void *handle, kind wanted, object **out_object) {
  static const char *const names[][2] = {{"binHandle", "aclrtBinaryLoadFromFile"},
                                         {"funcHandle", "aclrtBinaryGetFunction"},
                                         {"argsHandle", "aclrtKernelArgsInit"}};
  *out_object = belay_table_get(&objects, (uintptr_t)handle);
  if (*out_object && (*out_object)->kind == wanted) return BELAY_OK;
  belay_message_set("%s is %p, but must be from %s, of a binary that is still loaded",
                    names[wanted][0], handle, names[wanted][1]);
  return BELAY_RT_INVALID_ARGUMENT;
}

static belay_status publish(object *made, void **out_handle) {
  if (!made || !belay_table_put(&objects, (uintptr_t)made, made)) return out_of_memory();
  *out_handle = made;
  return BELAY_OK;
}

static belay_status add(object value, void **out_handle) {
  value.next = value.binary->next;
  object *made = belay_arena_copy(&value.binary->arena, &value, 1, sizeof value);
  if (made) value.binary->next = made;
  return publish(made, out_handle);
}

static belay_status unload(const void *handle) {
  object *binary = NULL;
  BELAY_TRY(find(handle, BINARY, &binary));
  for (object *each = binary; each; each = each->next)
    (void)belay_table_take(&objects, (uintptr_t)each);
  belay_arena_deinit(&binary->arena);
  free(binary);
  return BELAY_OK;
}

static belay_status library_of(const void *handle, void **out_library) {
  object *binary = NULL;
  BELAY_TRY(find(handle, BINARY, &binary));
  *out_library = binary->library;
  return BELAY_OK;
}

static belay_status add_function(const void *handle, const belay_core_call *model,
                                 void **out_handle) {
  object *binary = NULL;
  BELAY_TRY(find(handle, BINARY, &binary));
  return add((object){FUNCTION, binary, .model = model}, out_handle);
}

static belay_status add_arguments(const void *handle, void **out_handle) {
  object *function = NULL;
  BELAY_TRY(find(handle, FUNCTION, &function));
  const belay_core_call *model = function->model;
  belay_core_argument *arguments = belay_arena_copy(&function->binary->arena, model->arguments,
                                                    model->argument_count + 1, sizeof *arguments);
  if (!arguments) return out_of_memory();
  return add((object){ARGUMENTS, function->binary, .model = model, .arguments = arguments},
             out_handle);
}

static belay_status append(const void *handle, const void *value, size_t size_bytes,
                           void **out_parameter) {
  object *list = NULL;
  BELAY_TRY(find(handle, ARGUMENTS, &list));
  const char *name = list->model->kernel->name;
  if (list->argument_count == list->model->argument_count)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT, "%s has its %d arguments already", name,
                      list->argument_count);
  belay_core_argument *argument = &list->arguments[list->argument_count];
  if (size_bytes != argument->size_bytes)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT, "paramSize is %zu, but parameter %d of %s has %u",
                      size_bytes, list->argument_count + 1, name, argument->size_bytes);
  argument->value = belay_arena_copy(&list->binary->arena, value, 1, size_bytes);
  if (!argument->value) return out_of_memory();
  ++list->argument_count;
  *out_parameter = argument;
  return BELAY_OK;
}

static belay_status finalize(const void *handle) {
  object *list = NULL;
  BELAY_TRY(find(handle, ARGUMENTS, &list));
  list->is_final = list->argument_count == list->model->argument_count;
  if (list->is_final) return BELAY_OK;
  return belay_fail(BELAY_RT_INVALID_ARGUMENT, "argsHandle has %d arguments, but %s takes %d",
                    list->argument_count, list->model->kernel->name, list->model->argument_count);
}

static belay_status call_of(const void *function_handle, const void *arguments_handle,
                            belay_core_call *out_call) {
  object *function = NULL;
  object *list = NULL;
  BELAY_TRY(find(function_handle, FUNCTION, &function));
  BELAY_TRY(find(arguments_handle, ARGUMENTS, &list));
  if (list->model != function->model || !list->is_final)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                      "argsHandle must be one for %s, after aclrtKernelArgsFinalize",
                      function->model->kernel->name);
  *out_call = *list->model;
  out_call->arguments = list->arguments;
  return BELAY_OK;
}

// ---- Entry points

// A library is never closed, since queued and captured launches point into it.
aclError aclrtBinaryLoadFromFile(const char *binPath, aclrtBinaryLoadOptions *options,
                                 aclrtBinHandle *binHandle) {
  BELAY_API_TRY(BELAY_NOT_NULL(binPath));
  BELAY_API_TRY(BELAY_NOT_NULL(binHandle));
  if (options) return BELAY_API_FAIL(BELAY_RT_UNSUPPORTED, "options is given, but must be null");
  char path[PATH_MAX];
  if (!realpath(binPath, path))
    return BELAY_API_FAIL(ACL_ERROR_INVALID_FILE, "binPath is %s: %s", binPath, strerror(errno));
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return BELAY_API_FAIL(ACL_ERROR_INVALID_FILE,
                          "binPath must be from belay's ascendc_fatbin_library: %s", dlerror());
  object *binary = malloc(sizeof *binary);
  if (binary) *binary = (object){BINARY, .library = library};
  const belay_status status = LOCKED(publish(binary, binHandle));
  if (status != BELAY_OK) free(binary);
  return BELAY_API_RESULT(status);
}

aclError aclrtBinaryUnLoad(aclrtBinHandle binHandle) {
  return BELAY_API_RESULT(LOCKED(unload(binHandle)));
}

aclError aclrtBinaryGetFunction(aclrtBinHandle binHandle, const char *kernelName,
                                aclrtFuncHandle *funcHandle) {
  BELAY_API_TRY(BELAY_NOT_NULL(kernelName));
  BELAY_API_TRY(BELAY_NOT_NULL(funcHandle));
  void *library = NULL;
  BELAY_API_TRY(LOCKED(library_of(binHandle, &library)));
  char symbol[PATH_MAX];
  (void)snprintf(symbol, sizeof symbol, "belay_call_%s", kernelName);
  const belay_core_call *(*describe)(void) = NULL;
  *(void **)&describe = dlsym(library, symbol);
  if (!describe)
    return BELAY_API_FAIL(BELAY_RT_INVALID_ARGUMENT,
                          "kernelName is %s, but the binary has no such kernel", kernelName);
  const belay_core_call *model = describe();
  return BELAY_API_RESULT(LOCKED(add_function(binHandle, model, funcHandle)));
}

aclError aclrtKernelArgsInit(aclrtFuncHandle funcHandle, aclrtArgsHandle *argsHandle) {
  BELAY_API_TRY(BELAY_NOT_NULL(argsHandle));
  return BELAY_API_RESULT(LOCKED(add_arguments(funcHandle, argsHandle)));
}

aclError aclrtKernelArgsAppend(aclrtArgsHandle argsHandle, void *param, size_t paramSize,
                               aclrtParamHandle *paramHandle) {
  BELAY_API_TRY(BELAY_NOT_NULL(param));
  BELAY_API_TRY(BELAY_NOT_NULL(paramHandle));
  return BELAY_API_RESULT(LOCKED(append(argsHandle, param, paramSize, paramHandle)));
}

aclError aclrtKernelArgsFinalize(aclrtArgsHandle argsHandle) {
  return BELAY_API_RESULT(LOCKED(finalize(argsHandle)));
}

aclError aclrtLaunchKernelWithConfig(aclrtFuncHandle funcHandle, uint32_t blockDim,
                                     aclrtStream stream, aclrtLaunchKernelCfg *cfg,
                                     aclrtArgsHandle argsHandle, void *reserve) {
  if (cfg || reserve)
    return BELAY_API_FAIL(BELAY_RT_UNSUPPORTED, "%s is given, but must be null",
                          cfg ? "cfg" : "reserve");
  belay_core_call call;
  BELAY_API_TRY(LOCKED(call_of(funcHandle, argsHandle, &call)));
  call.block_count = blockDim;
  return belay_core_launch(&call, stream);
}
