// Modules, and the attributes of their functions.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "driver/driver.h"

static bool allocate_variable(void *self, size_t size_bytes, sim_span *out_span) {
  CUmodule module = self;
  if (sim_memory_allocate(sim_current_context(), SIM_VARIABLE_STORAGE, size_bytes, out_span))
    return false;
  *SIM_APPEND(module->variables) = out_span->address;
  return true;
}

void sim_module_release(CUmodule module) {
  if (--module->references) return;
  sim_program_deinit(&module->program);
  free(module->functions);
  free(module->variables.items);
  free(module);
}

static void unload(CUmodule module) {
  module->unloaded = true;
  for (size_t i = 0; i < module->variables.count; ++i)
    sim_memory_free(module->variables.items[i], SIM_VARIABLE_STORAGE);
  sim_module_release(module);
}

// What the driver's compiler would refuse.
static CUresult check_limits(const sim_program *program, char *out_message) {
  if (program->architecture > sim_driver.capability) {
    snprintf(out_message, SIM_MESSAGE_BYTES, "the PTX is for sm_%d, but the device is sm_%d",
             program->architecture, sim_driver.capability);
    return CUDA_ERROR_INVALID_PTX;
  }
  for (size_t i = 0; i < program->kernels.count; ++i) {
    const sim_kernel *kernel = &program->kernels.items[i];
    if (kernel->parameter_bytes <= SIM_PARAMETER_BYTES &&
        kernel->static_shared_bytes <= SIM_SHARED_BYTES)
      continue;
    snprintf(
        out_message, SIM_MESSAGE_BYTES,
        "%s has %u bytes of parameters and %u of static shared memory; the limits are %d and %d",
        kernel->name, kernel->parameter_bytes, kernel->static_shared_bytes, SIM_PARAMETER_BYTES,
        SIM_SHARED_BYTES);
    return CUDA_ERROR_INVALID_PTX;
  }
  return CUDA_SUCCESS;
}

static CUresult load(const char *image, CUmodule *out_module) {
  SIM_REQUIRE(out_module && image);
  if (!strncmp(image, "\177ELF", 4) || !strncmp(image, "\x50\xed\x55\xba", 4))
    return sim_refuse(CUDA_ERROR_NO_BINARY_FOR_GPU, "the simulator runs PTX, and no machine code");
  if (!strstr(image, ".version"))
    return sim_refuse(CUDA_ERROR_INVALID_IMAGE, "the image is not PTX");
  CUmodule module = sim_allocate(sizeof *module);
  module->references = 1;
  char message[SIM_MESSAGE_BYTES];
  const sim_device_memory memory = {.self = module, .allocate = allocate_variable};
  CUresult status = sim_program_init(&module->program, image, &memory, message);
  if (!status) status = check_limits(&module->program, message);
  if (status) {
    unload(module);
    return sim_refuse(status, "%s", message);
  }

  sim_handle_open(&module->handle, SIM_MODULE, sim_current_context());
  module->functions = sim_allocate(module->program.kernels.count * sizeof *module->functions);
  for (size_t i = 0; i < module->program.kernels.count; ++i) {
    CUfunction function = &module->functions[i];
    function->module = module;
    function->kernel = &module->program.kernels.items[i];
    function->max_dynamic_shared_bytes = SIM_SHARED_BYTES - function->kernel->static_shared_bytes;
    sim_handle_open(&function->handle, SIM_KERNEL_HANDLE, sim_current_context());
  }
  *out_module = module;
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  SIM_ENTER(SIM_CONTEXT);
  return load(image, module);
}

// Of the options, only the error log means anything without a compiler.
CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned int numOptions,
                            CUjit_option *options, void **optionValues) {
  SIM_ENTER(SIM_CONTEXT);
  SIM_REQUIRE(!numOptions || (options && optionValues));
  const CUresult status = load(image, module);
  char *log = NULL;
  void **log_bytes = NULL;
  for (unsigned i = 0; i < numOptions; ++i) {
    if (options[i] == CU_JIT_ERROR_LOG_BUFFER) log = optionValues[i];
    if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) log_bytes = &optionValues[i];
  }
  if (log && log_bytes && *log_bytes) {
    snprintf(log, (uint32_t)(uintptr_t)*log_bytes, "%s", status ? cuda_sim_last_message() : "");
    *log_bytes = (void *)strlen(log);
  }
  return status;
}

CUresult cuModuleUnload(CUmodule hmod) {
  SIM_ENTER(SIM_CONTEXT);
  SIM_TRY(sim_handle_check(hmod, SIM_MODULE));
  sim_handle_close(&hmod->handle);
  for (size_t i = 0; i < hmod->program.kernels.count; ++i)
    sim_handle_close(&hmod->functions[i].handle);
  sim_context_drain(hmod->handle.context);
  unload(hmod);
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name) {
  SIM_ENTER(SIM_CONTEXT);
  SIM_REQUIRE(hfunc && name);
  SIM_TRY(sim_handle_check(hmod, SIM_MODULE));
  for (size_t i = 0; i < hmod->program.kernels.count; ++i) {
    if (strcmp(hmod->functions[i].kernel->name, name) != 0) continue;
    *hfunc = &hmod->functions[i];
    return CUDA_SUCCESS;
  }
  return sim_refuse(CUDA_ERROR_NOT_FOUND, "the module has no kernel %s", name);
}

uint32_t sim_max_threads(const sim_kernel *kernel) {
  return kernel->max_threads ? belay_min(kernel->max_threads, SIM_THREADS_PER_BLOCK)
                             : SIM_THREADS_PER_BLOCK;
}

CUresult cuFuncGetAttribute(int *pi, CUfunction_attribute attrib, CUfunction hfunc) {
  SIM_ENTER(SIM_CONTEXT);
  SIM_REQUIRE(pi);
  SIM_TRY(sim_handle_check(hfunc, SIM_KERNEL_HANDLE));
  switch (attrib) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: *pi = sim_max_threads(hfunc->kernel); break;
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: *pi = hfunc->kernel->static_shared_bytes; break;
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: *pi = hfunc->kernel->local_bytes; break;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION: *pi = hfunc->module->program.architecture; break;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      *pi = hfunc->max_dynamic_shared_bytes;
      break;
    default: return sim_refuse(CUDA_ERROR_INVALID_VALUE, "attribute %d is not simulated", attrib);
  }
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value) {
  SIM_ENTER(SIM_CONTEXT);
  SIM_TRY(sim_handle_check(hfunc, SIM_KERNEL_HANDLE));
  if (attrib == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) {  // a hint
    SIM_REQUIRE(value >= -1 && value <= 100);
    return CUDA_SUCCESS;
  }
  SIM_REQUIRE(attrib == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  const int limit = SIM_SHARED_OPT_IN_BYTES - hfunc->kernel->static_shared_bytes;
  if (value < 0 || value > limit)
    return sim_refuse(CUDA_ERROR_INVALID_VALUE, "value is %d, but must be from 0 to %d", value,
                      limit);
  hfunc->max_dynamic_shared_bytes = value;
  return CUDA_SUCCESS;
}

// Registers do not count, as PTX does not say how many a kernel needs.
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *numBlocks, CUfunction func, int blockSize,
                                                     size_t dynamicSMemSize) {
  SIM_ENTER(SIM_CONTEXT);
  SIM_REQUIRE(numBlocks && blockSize > 0);
  SIM_TRY(sim_handle_check(func, SIM_KERNEL_HANDLE));
  *numBlocks = 0;
  if ((uint32_t)blockSize > sim_max_threads(func->kernel) ||
      dynamicSMemSize > func->max_dynamic_shared_bytes)
    return CUDA_SUCCESS;
  const int64_t shared_bytes = belay_round_up(
      func->kernel->static_shared_bytes + dynamicSMemSize + SIM_SHARED_RESERVED_BYTES, 128);
  *numBlocks = belay_min(SIM_BLOCKS_PER_MULTIPROCESSOR,
                         belay_min(SIM_THREADS_PER_MULTIPROCESSOR / belay_round_up(blockSize, 32),
                                   SIM_SHARED_PER_MULTIPROCESSOR_BYTES / shared_bytes));
  return CUDA_SUCCESS;
}
