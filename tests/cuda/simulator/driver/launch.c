// Launches of kernels, of host functions, and of the work of simulated libraries.
#include <stdalign.h>
#include <stdio.h>
#include <string.h>

#include "driver/driver.h"

typedef struct kernel_work {
  sim_work work;
  CUmodule module;
  sim_launch launch;
  alignas(16) char parameters[];
} kernel_work;

static CUresult run_kernel(sim_work *work, sim_context *context,
                           char out_message[SIM_MESSAGE_BYTES]) {
  (void)context;
  const kernel_work *self = (kernel_work *)work;
  if (!self->module->unloaded) return sim_launch_run(&self->launch, out_message);
  snprintf(out_message, SIM_MESSAGE_BYTES, "the module of %s was unloaded",
           self->launch.kernel->name);
  return CUDA_ERROR_LAUNCH_FAILED;
}

static void deinit_kernel(sim_work *work) { sim_module_release(((kernel_work *)work)->module); }

static CUresult check_shape(CUfunction function, const sim_launch *launch) {
  const uint32_t *grid = launch->grid, *block = launch->block;
  const sim_kernel *kernel = function->kernel;
  if (grid[0] - 1 >= INT32_MAX || grid[1] - 1 >= SIM_MAX_GRID_YZ || grid[2] - 1 >= SIM_MAX_GRID_YZ)
    return sim_refuse(CUDA_ERROR_INVALID_VALUE,
                      "the grid of %s is (%u,%u,%u), but must be from (1,1,1) to (%d,%d,%d)",
                      kernel->name, grid[0], grid[1], grid[2], INT32_MAX, SIM_MAX_GRID_YZ,
                      SIM_MAX_GRID_YZ);
  const double threads = (double)block[0] * block[1] * block[2];
  if (threads < 1 || threads > sim_max_threads(kernel) || block[2] > SIM_MAX_BLOCK_Z ||
      (kernel->required_block[0] &&
       memcmp(block, kernel->required_block, sizeof launch->block) != 0))
    return sim_refuse(CUDA_ERROR_INVALID_VALUE,
                      "the block of %s is (%u,%u,%u), but must have 1 to %u threads, at most %d in "
                      "z, and any shape that the kernel requires",
                      kernel->name, block[0], block[1], block[2], sim_max_threads(kernel),
                      SIM_MAX_BLOCK_Z);
  if (launch->dynamic_shared_bytes > function->max_dynamic_shared_bytes)
    return sim_refuse(CUDA_ERROR_INVALID_VALUE,
                      "%s asks for %u bytes of dynamic shared memory, but its attribute allows %u",
                      kernel->name, launch->dynamic_shared_bytes,
                      function->max_dynamic_shared_bytes);
  return CUDA_SUCCESS;
}

static CUresult find_parameter_buffer(const sim_kernel *kernel, void **extra, void **out_buffer) {
  const size_t *size_bytes = NULL;
  for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2) {
    SIM_REQUIRE(*extra == CU_LAUNCH_PARAM_BUFFER_POINTER || *extra == CU_LAUNCH_PARAM_BUFFER_SIZE);
    if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
      *out_buffer = extra[1];
    else
      size_bytes = extra[1];
  }
  const size_t given = *out_buffer && size_bytes ? *size_bytes : 0;
  if (given == kernel->parameter_bytes) return CUDA_SUCCESS;
  return sim_refuse(given > kernel->parameter_bytes ? CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
                                                    : CUDA_ERROR_INVALID_VALUE,
                    "%s has %u bytes of parameters, but was given %zu", kernel->name,
                    kernel->parameter_bytes, given);
}

CUresult cuLaunchKernel(CUfunction f, unsigned int gridDimX, unsigned int gridDimY,
                        unsigned int gridDimZ, unsigned int blockDimX, unsigned int blockDimY,
                        unsigned int blockDimZ, unsigned int sharedMemBytes, CUstream hStream,
                        void **kernelParams, void **extra) {
  static uint64_t launch_count;
  SIM_ENTER(SIM_CONTEXT);
  SIM_TRY(sim_handle_check(f, SIM_KERNEL_HANDLE));
  SIM_TRY(sim_stream_find_current(hStream, &hStream));
  if (f->handle.context != sim_current_context())
    return sim_refuse(CUDA_ERROR_INVALID_HANDLE, "%s was loaded on device %d, which is not current",
                      f->kernel->name, f->handle.context->device);
  const sim_kernel *kernel = f->kernel;
  const sim_launch launch = {.kernel = kernel,
                             .grid = {gridDimX, gridDimY, gridDimZ},
                             .block = {blockDimX, blockDimY, blockDimZ},
                             .dynamic_shared_bytes = sharedMemBytes,
                             .memory = {.self = f->handle.context, .find = sim_memory_find},
                             .backwards = ++launch_count % 2,
                             .check_races = sim_driver.check_races};
  SIM_TRY(check_shape(f, &launch));
  SIM_REQUIRE(!kernelParams || !extra);
  void *buffer = NULL;
  if (!kernelParams) SIM_TRY(find_parameter_buffer(kernel, extra, &buffer));
  for (size_t i = 0; kernelParams && i < kernel->parameters.count; ++i)
    SIM_REQUIRE(kernelParams[i]);

  kernel_work *self = sim_allocate(sizeof *self + kernel->parameter_bytes);
  *self = (kernel_work){{1, false, run_kernel, deinit_kernel}, f->module, launch};
  self->launch.parameters = self->parameters;
  ++f->module->references;
  if (buffer) memcpy(self->parameters, buffer, kernel->parameter_bytes);
  for (size_t i = 0; kernelParams && i < kernel->parameters.count; ++i) {
    const sim_parameter parameter = kernel->parameters.items[i];
    memcpy(self->parameters + parameter.offset, kernelParams[i], parameter.size_bytes);
  }
  return sim_stream_submit(hStream, &self->work);
}

typedef struct callback_work {
  sim_work work;
  CUhostFn host_function;
  void *user_data;
  cuda_sim_work_fn library_function;
  alignas(max_align_t) char arguments[];
} callback_work;

static CUresult run_callback(sim_work *work, sim_context *context,
                             char out_message[SIM_MESSAGE_BYTES]) {
  (void)context;
  const callback_work *self = (callback_work *)work;
  if (self->host_function) {
    self->host_function(self->user_data);
    return CUDA_SUCCESS;
  }
  snprintf(out_message, SIM_MESSAGE_BYTES, "the work of a simulated library failed");
  return self->library_function(self->arguments);
}

CUresult cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void *userData) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_REQUIRE(fn);
  SIM_TRY(sim_stream_find(hStream, &hStream));
  callback_work *self = sim_allocate(sizeof *self);
  *self = (callback_work){{1, true, run_callback, NULL}, fn, userData, NULL};
  return sim_stream_submit(hStream, &self->work);
}

CUresult cuda_sim_launch(CUstream stream, cuda_sim_work_fn run, const void *arguments,
                         size_t size_bytes) {
  SIM_ENTER(SIM_CONTEXT);
  SIM_REQUIRE(run && (arguments || !size_bytes));
  SIM_TRY(sim_stream_find_current(stream, &stream));
  callback_work *self = sim_allocate(sizeof *self + size_bytes);
  *self = (callback_work){{1, false, run_callback, NULL}, NULL, NULL, run};
  if (size_bytes) memcpy(self->arguments, arguments, size_bytes);
  return sim_stream_submit(stream, &self->work);
}
