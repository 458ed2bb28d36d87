#include "collective/staging.h"

#include <stdlib.h>

#include "base/arith.h"
#include "collective/errors.h"
#include "runtime/runtime.h"

enum { ALIGNMENT = 64 };

typedef struct belay_pinned_block {
  const belay_backend *backend;
  belay_memory memory;
} pinned_block;

// An operand as it was given, which is emptied if it needs no copy.
static belay_span *original(const belay_staging *staging, int32_t operand) {
  return &staging->spans[staging->operand_count + operand];
}

static bool is_on_host(void) { return belay_runtime.backend->shares_host_memory; }

belay_status belay_staging_init(belay_staging *staging, const belay_call *call) {
  const int32_t count = call->input_count + call->output_count;
  *staging = (belay_staging){.spans = malloc((2 * (size_t)count + 1) * sizeof(belay_span)),
                             .input_count = call->input_count,
                             .operand_count = count};
  if (!staging->spans) return belay_hccl_no_memory();
  for (int32_t i = 0; i < count; ++i) {
    const belay_view *view =
        i < call->input_count ? &call->inputs[i] : &call->outputs[i - call->input_count];
    staging->spans[i] = (belay_span){view->data, belay_dtype_bytes(view->dtype, view->numel)};
    *original(staging, i) = staging->spans[i];
  }
  return BELAY_OK;
}

void belay_staging_exempt(belay_staging *staging, int32_t input) {
  if (is_on_host()) *original(staging, input) = (belay_span){0};
}

// ---- Overlap

static uintptr_t end_of(belay_span span) {
  return (uintptr_t)span.data + (uintptr_t)span.size_bytes;
}

static int by_start(const void *left, const void *right) {
  const uintptr_t a = (uintptr_t)((const belay_span *)left)->data;
  const uintptr_t b = (uintptr_t)((const belay_span *)right)->data;
  return (a > b) - (a < b);
}

static int by_overlap(const void *left, const void *right) {
  const belay_span a = *(const belay_span *)left;
  const belay_span b = *(const belay_span *)right;
  return ((uintptr_t)a.data >= end_of(b)) - (end_of(a) <= (uintptr_t)b.data);
}

// Sorts the spans and joins those that meet. Gives how many are left, none of them empty.
static size_t merge(belay_span *spans, size_t count) {
  qsort(spans, count, sizeof *spans, by_start);
  size_t kept = 0;
  for (size_t i = 0; i < count; ++i) {
    if (spans[i].size_bytes == 0) continue;
    belay_span *last = kept > 0 ? &spans[kept - 1] : NULL;
    if (last && (uintptr_t)spans[i].data < end_of(*last))
      last->size_bytes =
          belay_max(last->size_bytes, (int64_t)(end_of(spans[i]) - (uintptr_t)last->data));
    else
      spans[kept++] = spans[i];
  }
  return kept;
}

static void keep_only_endangered_inputs(belay_staging *staging) {
  belay_span *written = original(staging, staging->input_count);
  const size_t count = merge(written, (size_t)(staging->operand_count - staging->input_count));
  for (int32_t i = 0; i < staging->operand_count; ++i)
    if (i >= staging->input_count ||
        !bsearch(original(staging, i), written, count, sizeof *written, by_overlap))
      *original(staging, i) = (belay_span){0};
}

// ---- Copies

static void unpin(pinned_block *block) {
  if (block) block->backend->free(&block->memory);
  free(block);
}

void belay_spare_block_deinit(belay_spare_block *spare) { unpin(atomic_exchange(spare, NULL)); }

// A block grows by a half at least, so that a rising need seldom pins.
static belay_status pin(belay_staging *staging, size_t size_bytes, int32_t ordinal,
                        belay_spare_block *spare) {
  staging->pinned = atomic_exchange(spare, NULL);
  const size_t held_bytes = staging->pinned ? staging->pinned->memory.size_bytes : 0;
  if (held_bytes >= size_bytes) return BELAY_OK;
  unpin(staging->pinned);
  staging->pinned = NULL;
  pinned_block *block = malloc(sizeof *block);
  if (!block) return belay_hccl_no_memory();
  *block = (pinned_block){
      belay_runtime.backend,
      {.kind = BELAY_MEMORY_PINNED,
       .ordinal = ordinal,
       .size_bytes = (size_t)belay_max((int64_t)size_bytes, (int64_t)held_bytes * 3 / 2)}};
  const belay_status status = block->backend->allocate(&block->memory);
  if (status == BELAY_OK)
    staging->pinned = block;
  else
    free(block);
  return status;
}

static belay_status transfer(void *to, const void *from, int64_t size_bytes) {
  return belay_runtime.backend->transfer(&(belay_command){
      .kind = BELAY_COMMAND_COPY, .copy = belay_copy_of(to, from, (size_t)size_bytes)});
}

belay_status belay_staging_load(belay_staging *staging, int32_t ordinal, belay_spare_block *spare) {
  if (is_on_host()) keep_only_endangered_inputs(staging);
  size_t size_bytes = 0;
  for (int32_t i = 0; i < staging->operand_count; ++i)
    size_bytes += (size_t)belay_round_up(original(staging, i)->size_bytes, ALIGNMENT);
  if (size_bytes == 0) return BELAY_OK;
  if (is_on_host())
    staging->copies = malloc(size_bytes);
  else
    BELAY_TRY(pin(staging, size_bytes, ordinal, spare));
  char *next = staging->pinned ? staging->pinned->memory.address : staging->copies;
  if (!next) return belay_hccl_no_memory();
  for (int32_t i = 0; i < staging->operand_count; ++i) {
    const belay_span given = *original(staging, i);
    if (given.size_bytes == 0) continue;
    if (i < staging->input_count) BELAY_TRY(transfer(next, given.data, given.size_bytes));
    staging->spans[i].data = next;
    next += belay_round_up(given.size_bytes, ALIGNMENT);
  }
  return BELAY_OK;
}

belay_status belay_staging_store(const belay_staging *staging) {
  for (int32_t i = staging->input_count; i < staging->operand_count; ++i) {
    const belay_span given = *original(staging, i);
    if (given.size_bytes > 0)
      BELAY_TRY(transfer(given.data, staging->spans[i].data, given.size_bytes));
  }
  return BELAY_OK;
}

void belay_staging_deinit(belay_staging *staging, belay_spare_block *spare) {
  if (staging->pinned) unpin(atomic_exchange(spare, staging->pinned));
  free(staging->copies);
  free(staging->spans);
}
