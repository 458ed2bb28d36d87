#include "device/cuda/script.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

// Slices at odd offsets could ask for a script each. Past this many, they are made and dropped.
enum { MAX_SCRIPTS = 64 };

static uint8_t low_bits_of(const void *address) { return (uintptr_t)address & 15; }

static bool fits(const belay_cuda_script *script, const belay_gpu *gpu,
                 const belay_launch *launch) {
  for (int32_t i = 0; i < launch->program->buffer_count; ++i)
    if (script->low_bits[i] != low_bits_of(launch->buffers[i])) return false;
  return script->gpu == gpu;
}

static void destroy_script(belay_ref *ref) {
  belay_cuda_script *script = (belay_cuda_script *)ref;
  for (const belay_cuda_cleanup *each = script->cleanups; each; each = each->next)
    each->destroy(each->object);
  if (script->is_kept) belay_ref_release((belay_ref *)script->earlier);
  belay_bytes_deinit(&script->steps);
  belay_arena_deinit(&script->arena);
  free(script);
}

static belay_status fill(belay_cuda_script *script, const belay_launch *launch) {
  const int32_t count = launch->program->buffer_count;
  uint8_t *low_bits = belay_arena_allocate(&script->arena, (size_t)count, 1);
  if (!low_bits) return BELAY_OUT_OF_MEMORY;
  for (int32_t i = 0; i < count; ++i) low_bits[i] = low_bits_of(launch->buffers[i]);
  script->low_bits = low_bits;
  return belay_cuda_lower(launch->program, script);
}

static void offer(belay_program *program, belay_cuda_script *script) {
  belay_ref *latest = program->lowered;
  do {
    script->earlier = (belay_cuda_script *)latest;
    script->earlier_count = latest ? script->earlier->earlier_count + 1 : 0;
    script->is_kept = script->earlier_count < MAX_SCRIPTS;
  } while (script->is_kept &&
           !atomic_compare_exchange_weak(&program->lowered, &latest, &script->ref));
}

belay_status belay_cuda_script_for(belay_gpu *gpu, const belay_launch *launch,
                                   belay_cuda_script **out_script) {
  belay_cuda_script *script = (belay_cuda_script *)launch->program->lowered;
  while (script && !fits(script, gpu, launch)) script = script->earlier;
  if (BELAY_UNLIKELY(!script)) {
    script = calloc(1, sizeof *script);
    if (!script) return belay_fail(BELAY_OUT_OF_MEMORY, "out of host memory for a GPU's steps");
    belay_ref_init(&script->ref, destroy_script);
    script->gpu = gpu;
    const belay_status status = fill(script, launch);
    if (status != BELAY_OK) {
      destroy_script(&script->ref);
      return status;
    }
    offer(launch->program, script);
  }
  *out_script = script;
  return BELAY_OK;
}

CUstream belay_cuda_stream(const belay_cuda_run *run) { return run->stream; }

void *belay_cuda_address(const belay_cuda_run *run, const void *proxy) {
  if (!proxy) return NULL;
  const int32_t buffer = belay_cuda_proxy_buffer(proxy);
  const void *base = buffer == run->buffer_count ? run->scratch : run->buffers[buffer];
  return (void *)((uintptr_t)base - low_bits_of(base) + (uintptr_t)belay_cuda_proxy_offset(proxy));
}

belay_status belay_cuda_step_start(const belay_cuda_step *step, const belay_cuda_run *run) {
  if (!step->function) return step->call(step->context, run);
  alignas(16) char arguments[BELAY_CUDA_MAX_ARGUMENT_BYTES];
  memcpy(arguments, step->arguments, step->argument_bytes);
  for (size_t i = 0; i < step->patch_count; ++i) {
    const belay_cuda_patch *patch = &step->patches[i];
    const void *address = belay_cuda_address(run, patch->proxy);
    const void *source = patch->kind == BELAY_PATCH_ADDRESS  ? (const void *)&address
                         : patch->kind == BELAY_PATCH_VALUES ? address
                                                             : &run->guard;
    memcpy(arguments + patch->offset_bytes, source, (size_t)patch->size_bytes);
  }
  const belay_cuda_grid *grid = &step->grid;
  return BELAY_CU(cuLaunchKernel, step->function, (unsigned)grid->blocks[0],
                  (unsigned)grid->blocks[1], (unsigned)grid->blocks[2], (unsigned)grid->threads, 1,
                  1, (unsigned)grid->shared_bytes, run->stream, (void *[]){arguments}, NULL);
}
