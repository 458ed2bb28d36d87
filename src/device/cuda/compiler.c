#include "device/cuda/compiler.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/log.h"
#include "device/cuda/nvrtc.h"

enum { MAX_ARCHITECTURES = 64, FIRST_WITH_MINIMAL = 1204 };

static struct { BELAY_NVRTC_FUNCTIONS(BELAY_LIBRARY_MEMBER) } nvrtc;

static const char *const files[] = {"libnvrtc.so.13", "libnvrtc.so.12", NULL};

static belay_library library = {
    .title = "NVRTC",
    .remedy = "Install the CUDA toolkit, 12.0 or later, and set CUDA_HOME or LD_LIBRARY_PATH",
    .symbols = (const char *const[]){BELAY_NVRTC_FUNCTIONS(BELAY_LIBRARY_SYMBOL) NULL},
    .table = &nvrtc,
};

static int version;  // 1204 for 12.4
static int architectures[MAX_ARCHITECTURES];
static int architecture_count;

static belay_status check(nvrtcResult result) {
  if (result == NVRTC_SUCCESS) return BELAY_OK;
  return belay_fail(BELAY_RT_INTERNAL, "NVRTC gave %s", nvrtc.nvrtcGetErrorString(result));
}

belay_status belay_cuda_compiler_load(int driver_version) {
  library.files = belay_cuda_files_for(driver_version, files);
  BELAY_TRY(belay_cuda_load(&library));
  int major = 0;
  int minor = 0;
  BELAY_TRY(check(nvrtc.nvrtcVersion(&major, &minor)));
  version = 100 * major + minor;
  // NVRTC 13 asks for this by name alone, and would miss it outside the dynamic linker's path.
  char builtins[64];
  (void)snprintf(builtins, sizeof builtins, "libnvrtc-builtins.so.%d.%d", major, minor);
  belay_library_load_beside((void (*)(void))nvrtc.nvrtcVersion, builtins);
  BELAY_TRY(check(nvrtc.nvrtcGetNumSupportedArchs(&architecture_count)));
  if (architecture_count > MAX_ARCHITECTURES)
    return belay_fail(BELAY_RT_INTERNAL, "NVRTC lists %d architectures, but belay has room for %d",
                      architecture_count, MAX_ARCHITECTURES);
  return check(nvrtc.nvrtcGetSupportedArchs(architectures));
}

typedef struct options {
  char architecture[32];
  const char *list[8];
  int count;
  bool makes_ptx;
} options;

static void choose_options(int32_t capability, options *out) {
  int best = 0;
  for (int i = 0; i < architecture_count; ++i)
    if (architectures[i] <= capability && architectures[i] > best) best = architectures[i];
  // Contraction is off for the same reason as on the CPU: fusing must change no bit.
  *out = (options){.list = {out->architecture, "--std=c++17", "--fmad=false", "-default-device",
                            "--disable-warnings", "--minimal"},
                   .count = version >= FIRST_WITH_MINIMAL ? 6 : 5,
                   .makes_ptx = best != capability};
  (void)snprintf(out->architecture, sizeof out->architecture, "-arch=%s_%d",
                 out->makes_ptx ? "compute" : "sm", best);
}

static uint64_t digest_of(const char *name) {
  const size_t length = strcspn(name, "\"");
  for (int i = 0; i < belay_cuda_file_count; ++i)
    if (strncmp(belay_cuda_file_names[i], name, length) == 0 && !belay_cuda_file_names[i][length])
      return belay_cuda_file_digests[i];
  return 0;
}

belay_cuda_key belay_cuda_key_of(const char *source, int32_t capability) {
  static const char directive[] = "#include \"";
  options chosen;
  choose_options(capability, &chosen);
  uint64_t seed = (uint64_t)version;
  for (int i = 0; i < chosen.count; ++i)
    seed = XXH3_64bits_withSeed(chosen.list[i], strlen(chosen.list[i]), seed);
  for (const char *at = source; (at = strstr(at, directive)) != NULL;) {
    at += sizeof directive - 1;
    const uint64_t digest = digest_of(at);
    seed = XXH3_64bits_withSeed(&digest, sizeof digest, seed);
  }
  const XXH128_hash_t hash = XXH3_128bits_withSeed(source, strlen(source), seed);
  belay_cuda_key key;
  (void)snprintf(key.text, sizeof key.text, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
  return key;
}

static belay_status explain(nvrtcProgram program, const char *source) {
  size_t size_bytes = 0;
  BELAY_TRY(check(nvrtc.nvrtcGetProgramLogSize(program, &size_bytes)));
  char *log = calloc(1, size_bytes + 1);
  if (log) (void)nvrtc.nvrtcGetProgramLog(program, log);
  belay_log(ACL_DEBUG, "the source of the kernel was:\n%s", source);
  belay_message_set("NVRTC could not compile a kernel: %s", log ? log : "out of host memory");
  free(log);
  return BELAY_RT_INTERNAL;
}

static belay_status build(nvrtcProgram program, const char *source, const options *chosen,
                          belay_bytes *image) {
  if (nvrtc.nvrtcCompileProgram(program, chosen->count, chosen->list) != NVRTC_SUCCESS)
    return explain(program, source);
  size_t size_bytes = 0;
  BELAY_TRY(check(
      (chosen->makes_ptx ? nvrtc.nvrtcGetPTXSize : nvrtc.nvrtcGetCUBINSize)(program, &size_bytes)));
  char *bytes = belay_bytes_extend(image, size_bytes);
  if (!bytes) return BELAY_OUT_OF_MEMORY;
  return check((chosen->makes_ptx ? nvrtc.nvrtcGetPTX : nvrtc.nvrtcGetCUBIN)(program, bytes));
}

belay_status belay_cuda_compile(const char *source, int32_t capability, belay_bytes *out_image) {
  options chosen;
  choose_options(capability, &chosen);
  nvrtcProgram program = NULL;
  BELAY_TRY(check(nvrtc.nvrtcCreateProgram(&program, source, "kernel.cu", belay_cuda_file_count,
                                           belay_cuda_file_texts, belay_cuda_file_names)));
  belay_bytes image = {0};
  const belay_status status = build(program, source, &chosen, &image);
  (void)nvrtc.nvrtcDestroyProgram(&program);
  if (status == BELAY_OK)
    *out_image = image;
  else
    belay_bytes_deinit(&image);
  return status;
}
