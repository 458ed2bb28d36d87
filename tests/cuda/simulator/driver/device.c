// Initialisation, settings and the properties of devices.
#include <stdio.h>
#include <stdlib.h>

#include "driver/driver.h"

static CUresult read_setting(const char *name, double low, double high, double *value) {
  const char *text = getenv(name);
  if (!text || !*text) return CUDA_SUCCESS;
  char *end;
  *value = strtod(text, &end);
  if (!*end && *value >= low && *value <= high) return CUDA_SUCCESS;
  sim_driver.verbose = true;
  return sim_refuse(CUDA_ERROR_INVALID_VALUE, "%s is \"%s\", but must be a number from %g to %g",
                    name, text, low, high);
}

static void before_fork(void) { pthread_mutex_lock(&sim_driver.lock); }
static void in_parent(void) { pthread_mutex_unlock(&sim_driver.lock); }

// A child cannot use its parent's driver, nor start another.
static void in_child(void) {
  sim_driver.initialized = false;
  sim_driver.forked = true;
  pthread_mutex_unlock(&sim_driver.lock);
}

CUresult cuInit(unsigned int Flags) {
  SIM_ENTER(SIM_NOTHING);
  SIM_REQUIRE(Flags == 0);
  if (sim_driver.forked)
    return sim_refuse(CUDA_ERROR_NOT_INITIALIZED, "the process was forked after cuInit");
  if (sim_driver.initialized) return CUDA_SUCCESS;

  double devices = 2, capability = 9.9, multiprocessors = 4, memory_mb = 8192, delay_us = 2000;
  double races = 1, verbose = 0;
  SIM_TRY(read_setting("CUDA_SIM_DEVICES", 0, SIM_MAX_DEVICES, &devices));
  SIM_TRY(read_setting("CUDA_SIM_CAPABILITY", 1, 99, &capability));
  SIM_TRY(read_setting("CUDA_SIM_MULTIPROCESSORS", 1, 1024, &multiprocessors));
  SIM_TRY(read_setting("CUDA_SIM_MEMORY_MB", 1, 1 << 20, &memory_mb));
  SIM_TRY(read_setting("CUDA_SIM_DELAY_US", 0, 1e9, &delay_us));
  SIM_TRY(read_setting("CUDA_SIM_RACECHECK", 0, 1, &races));
  SIM_TRY(read_setting("CUDA_SIM_VERBOSE", 0, 1, &verbose));
  sim_driver.device_count = (int)devices;
  sim_driver.capability = (int)(10.01 * capability);
  sim_driver.multiprocessors = (int)multiprocessors;
  sim_driver.memory_bytes = (size_t)memory_mb << 20;
  sim_driver.delay_ns = (uint64_t)delay_us * 1000;
  sim_driver.check_races = races != 0;
  sim_driver.verbose = verbose != 0;
  if (!sim_driver.device_count) return sim_refuse(CUDA_ERROR_NO_DEVICE, "CUDA_SIM_DEVICES is 0");

  for (int i = 0; i < sim_driver.device_count; ++i) sim_driver.contexts[i].device = i;
  pthread_atfork(before_fork, in_parent, in_child);
  sim_driver.initialized = true;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *driverVersion) {
  SIM_ENTER(SIM_NOTHING);
  SIM_REQUIRE(driverVersion);
  *driverVersion = CUDA_VERSION;
  return CUDA_SUCCESS;
}

// NVRTC asks for private tables, for its cache. It copes with a refusal, but crashes if the
// function is missing.
CUresult cuGetExportTable(const void **ppExportTable, const CUuuid *pExportTableId) {
  (void)ppExportTable, (void)pExportTableId;
  SIM_ENTER(SIM_NOTHING);
  return sim_refuse(CUDA_ERROR_NOT_SUPPORTED, "the driver's private tables are not simulated");
}

CUresult sim_check_device(CUdevice device) {
  if (device >= 0 && device < sim_driver.device_count) return CUDA_SUCCESS;
  return sim_refuse(CUDA_ERROR_INVALID_DEVICE, "the device is %d, but there are %d", device,
                    sim_driver.device_count);
}

CUresult cuDeviceGetCount(int *count) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_REQUIRE(count);
  *count = sim_driver.device_count;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_REQUIRE(device);
  SIM_TRY(sim_check_device(ordinal));
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_REQUIRE(name && len > 0);
  SIM_TRY(sim_check_device(dev));
  snprintf(name, len, "Simulated GPU");
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice dev) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_REQUIRE(bytes);
  SIM_TRY(sim_check_device(dev));
  *bytes = sim_driver.memory_bytes;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_REQUIRE(pi);
  SIM_TRY(sim_check_device(dev));
#define ROW(name, value) \
  case CU_DEVICE_ATTRIBUTE_##name: *pi = (value); return CUDA_SUCCESS;
  switch (attrib) {
    ROW(COMPUTE_CAPABILITY_MAJOR, sim_driver.capability / 10)
    ROW(COMPUTE_CAPABILITY_MINOR, sim_driver.capability % 10)
    ROW(MULTIPROCESSOR_COUNT, sim_driver.multiprocessors)
    ROW(WARP_SIZE, 32)
    ROW(MAX_THREADS_PER_BLOCK, SIM_THREADS_PER_BLOCK)
    ROW(MAX_THREADS_PER_MULTIPROCESSOR, SIM_THREADS_PER_MULTIPROCESSOR)
    ROW(MAX_BLOCKS_PER_MULTIPROCESSOR, SIM_BLOCKS_PER_MULTIPROCESSOR)
    ROW(MAX_BLOCK_DIM_X, SIM_THREADS_PER_BLOCK)
    ROW(MAX_BLOCK_DIM_Y, SIM_THREADS_PER_BLOCK)
    ROW(MAX_BLOCK_DIM_Z, SIM_MAX_BLOCK_Z)
    ROW(MAX_GRID_DIM_X, INT32_MAX)
    ROW(MAX_GRID_DIM_Y, SIM_MAX_GRID_YZ)
    ROW(MAX_GRID_DIM_Z, SIM_MAX_GRID_YZ)
    ROW(MAX_SHARED_MEMORY_PER_BLOCK, SIM_SHARED_BYTES)
    ROW(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, SIM_SHARED_OPT_IN_BYTES)
    ROW(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, SIM_SHARED_PER_MULTIPROCESSOR_BYTES)
    ROW(RESERVED_SHARED_MEMORY_PER_BLOCK, SIM_SHARED_RESERVED_BYTES)
    ROW(MAX_REGISTERS_PER_BLOCK, 1 << 16)
    ROW(MAX_REGISTERS_PER_MULTIPROCESSOR, 1 << 16)
    ROW(TOTAL_CONSTANT_MEMORY, 1 << 16)
    ROW(L2_CACHE_SIZE, 50 << 20)
    ROW(MAX_PITCH, SIM_MAX_PITCH)
    ROW(UNIFIED_ADDRESSING, 1)
    ROW(CAN_MAP_HOST_MEMORY, 1)
    ROW(CONCURRENT_KERNELS, 1)
    ROW(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1)
    ROW(INTEGRATED, 0)
    ROW(MANAGED_MEMORY, 0)
    ROW(PAGEABLE_MEMORY_ACCESS, 0)
    ROW(COOPERATIVE_LAUNCH, 0)
    ROW(MEMORY_POOLS_SUPPORTED, 0)
    default: return sim_refuse(CUDA_ERROR_INVALID_VALUE, "attribute %d is not simulated", attrib);
  }
}

CUresult cuDeviceCanAccessPeer(int *canAccessPeer, CUdevice dev, CUdevice peerDev) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_REQUIRE(canAccessPeer);
  SIM_TRY(sim_check_device(dev));
  SIM_TRY(sim_check_device(peerDev));
  *canAccessPeer = dev != peerDev;
  return CUDA_SUCCESS;
}
