// Blocks and physical memory that several processes use. An export moves a block's pages into a
// shared file, where they stay; an import is a new block with that file's pages.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "device/observer.h"
#include "runtime/api.h"
#include "runtime/handle.h"
#include "runtime/memory.h"
#include "runtime/stream.h"

enum { KEY_BYTES = 65 };

// What a key spells.
typedef struct key_parts {
  uint64_t token;
  uint64_t offset_bytes;
} key_parts;

typedef struct import {
  struct import *next;
  key_parts key;
  void *address;  // of its block
} import;

static import *imports;  // under the runtime's lock

static belay_status check_device(void) {
  BELAY_TRY(belay_runtime_start());
  if (belay_runtime.backend->share) return BELAY_OK;
  return belay_fail(BELAY_RT_UNSUPPORTED, "the %s device cannot share memory between processes",
                    belay_runtime.backend->name);
}

// Exporting and importing.

typedef struct move {
  belay_memory_block *block;
  belay_shared_file *file;  // until the block has taken it over
  bool is_export;
} move;

// Needs the lock. Another thread may have been first.
static belay_status move_pages(void *context) {
  move *self = context;
  belay_memory_block *block = self->block;
  if (block->file) return BELAY_OK;
  void *address = block->mapped_address ? block->mapped_address : block->memory.address;
  BELAY_TRY(belay_runtime.backend->share(&block->memory, address, self->file->descriptor,
                                         self->is_export));
  block->file = self->file;
  self->file = NULL;
  return BELAY_OK;
}

// Takes over `file`, also on failure.
static belay_status share(belay_memory_block *block, belay_shared_file *file, bool is_export) {
  belay_runtime_lock();
  const belay_memory seen = block->mapped_address ? belay_block_as_mapped(block) : block->memory;
  belay_runtime_unlock();
  if (seen.kind == BELAY_MEMORY_DEVICE) BELAY_OBSERVE(BELAY_ACTIVITY_SHARE, .memory = &seen);
  move self = {block, file, is_export};
  belay_status status = BELAY_OK;
  if (is_export) {
    status = belay_streams_hold(move_pages, &self);
  } else {
    belay_runtime_lock();
    status = move_pages(&self);
    belay_runtime_unlock();
  }
  belay_shared_file_close(self.file);
  return status;
}

static belay_status export_block(belay_memory_block *block, belay_shared_kind kind, uint64_t flags,
                                 uint64_t *out_token) {
  BELAY_TRY(BELAY_IN_RANGE(flags, 0, 1));
  belay_runtime_lock();
  const bool is_shared = block->file != NULL;
  belay_runtime_unlock();
  belay_shared_file *file = NULL;
  if (!is_shared) BELAY_TRY(belay_shared_file_create(kind, block->memory.size_bytes, &file));
  if (!is_shared) BELAY_TRY(share(block, file, true));
  belay_shared_notes *notes = block->file->notes;
  if (!belay_shared_token_is_own(notes->token))
    return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                      "the memory is another process's, so only that one can export it");
  if (flags != 0) notes->admits_all = true;
  ++notes->export_count;
  *out_token = notes->token;
  return BELAY_OK;
}

static belay_status check_admitted(const belay_shared_notes *notes, const char *name) {
  if (notes->export_count <= 0)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT, "%s has been closed by its exporter", name);
  const int own_id = getpid();
  bool is_admitted = notes->admits_all || belay_shared_token_is_own(notes->token);
  for (int i = 0; i < BELAY_MAX_ADMITTED && !is_admitted; ++i)
    is_admitted = notes->admitted[i] == own_id;
  if (is_admitted) return BELAY_OK;
  return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                    "the exporter of %s must admit process %d, or disable the validation of ids",
                    name, own_id);
}

static belay_status import_block(belay_shared_kind kind, const char *name, key_parts key,
                                 int32_t device_id, belay_memory_block **out_block) {
  belay_shared_file *file = NULL;
  BELAY_TRY(belay_shared_file_open(kind, name, key.token, &file));
  const belay_memory request = {
      kind == BELAY_SHARED_BLOCK ? BELAY_MEMORY_DEVICE : BELAY_MEMORY_PHYSICAL,
      .size_bytes = file->notes->size_bytes};
  belay_status status = check_admitted(file->notes, name);
  if (status == BELAY_OK && key.offset_bytes >= request.size_bytes)
    status = belay_fail(BELAY_RT_INVALID_ARGUMENT, "%s has been changed since its export", name);
  if (status == BELAY_OK) status = belay_block_create(request, device_id, out_block);
  if (status != BELAY_OK) {
    belay_shared_file_close(file);
    return status;
  }
  status = share(*out_block, file, false);
  if (status != BELAY_OK && kind == BELAY_SHARED_BLOCK)
    (void)belay_block_free(name, (*out_block)->memory.address, BELAY_MEMORY_DEVICE);
  else if (status != BELAY_OK)
    belay_ref_release(&(*out_block)->ref);
  return status;
}

static belay_status open_own(belay_shared_kind kind, const char *name, uint64_t token,
                             belay_shared_file **out_file) {
  if (belay_shared_token_is_own(token)) return belay_shared_file_open(kind, name, token, out_file);
  return belay_fail(BELAY_RT_INVALID_ARGUMENT, "%s was not exported by this process", name);
}

static bool admit_one(belay_shared_notes *notes, int id) {
  for (int i = 0; i < BELAY_MAX_ADMITTED; ++i) {
    int found = 0;
    if (atomic_compare_exchange_strong(&notes->admitted[i], &found, id) || found == id) return true;
  }
  return false;
}

static belay_status admit(belay_shared_kind kind, const char *name, uint64_t token,
                          const int32_t *pid, size_t count) {
  BELAY_TRY(BELAY_NOT_NULL(pid));
  BELAY_TRY(belay_check_range("the count of ids", (int64_t)count, 1, BELAY_MAX_ADMITTED));
  for (size_t i = 0; i < count; ++i) BELAY_TRY(BELAY_IN_RANGE(pid[i], 1, INT32_MAX));
  belay_shared_file *file = NULL;
  BELAY_TRY(open_own(kind, name, token, &file));
  bool has_room = true;
  for (size_t i = 0; i < count && has_room; ++i) has_room = admit_one(file->notes, pid[i]);
  belay_shared_file_close(file);
  return has_room ? BELAY_OK
                  : belay_fail((belay_status)ACL_ERROR_RT_OVER_LIMIT,
                               "%s admits %d processes already", name, BELAY_MAX_ADMITTED);
}

aclError aclrtDeviceGetBareTgid(int32_t *pid) {
  BELAY_API_TRY(BELAY_NOT_NULL(pid));
  *pid = getpid();
  return ACL_SUCCESS;
}

// Keys.

static belay_status read_key(const char *key, key_parts *out_parts) {
  enum { DIGITS = 16 };
  static const char digits[] = "0123456789abcdef";
  BELAY_TRY(BELAY_NOT_NULL(key));
  if (strspn(key, digits) != DIGITS || key[DIGITS] != '+' ||
      strspn(key + DIGITS + 1, digits) != DIGITS || key[2 * DIGITS + 1] != '\0')
    return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                      "key is \"%.64s\", but must be from aclrtIpcMemGetExportKey", key);
  *out_parts = (key_parts){strtoull(key, NULL, 16), strtoull(key + DIGITS + 1, NULL, 16)};
  return BELAY_OK;
}

aclError aclrtIpcMemGetExportKey(void *devPtr, size_t size, char *key, size_t len, uint64_t flags) {
  BELAY_API_TRY(BELAY_NOT_NULL(key));
  BELAY_API_TRY(BELAY_IN_RANGE(len, KEY_BYTES, INT64_MAX));
  BELAY_API_TRY(BELAY_IN_RANGE(size, 1, INT64_MAX));
  BELAY_API_TRY(check_device());
  BELAY_API_TRY(belay_block_check_range("devPtr", devPtr, size));
  belay_runtime_lock();
  belay_memory_block *block = belay_block_find(devPtr);
  belay_runtime_unlock();
  if (!block || block->memory.kind != BELAY_MEMORY_DEVICE)
    return BELAY_API_FAIL(BELAY_RT_INVALID_ARGUMENT, "devPtr is %p, but must be from aclrtMalloc",
                          devPtr);
  uint64_t token = 0;
  BELAY_API_TRY(export_block(block, BELAY_SHARED_BLOCK, flags, &token));
  memset(key, 0, KEY_BYTES);
  (void)snprintf(key, KEY_BYTES, "%016" PRIx64 "+%016tx", token,
                 (char *)devPtr - (char *)block->memory.address);
  return ACL_SUCCESS;
}

aclError aclrtIpcMemSetImportPid(const char *key, int32_t *pid, size_t num) {
  key_parts parts;
  BELAY_API_TRY(read_key(key, &parts));
  return BELAY_API_RESULT(admit(BELAY_SHARED_BLOCK, "key", parts.token, pid, num));
}

aclError aclrtIpcMemImportByKey(void **devPtr, const char *key, uint64_t flags) {
  key_parts parts;
  belay_context *context = NULL;
  BELAY_API_TRY(BELAY_NOT_NULL(devPtr));
  BELAY_API_TRY(read_key(key, &parts));
  BELAY_API_TRY(BELAY_IN_RANGE(flags, 0, ACL_RT_IPC_MEM_IMPORT_FLAG_ENABLE_PEER_ACCESS));
  BELAY_API_TRY(check_device());
  BELAY_API_TRY(belay_context_current(&context));
  import *added = malloc(sizeof *added);
  if (!added) return BELAY_API_FAIL(BELAY_OUT_OF_MEMORY, "cannot allocate the record of an import");
  belay_memory_block *block = NULL;
  const belay_status status =
      import_block(BELAY_SHARED_BLOCK, "key", parts, context->device_id, &block);
  if (status != BELAY_OK) {
    free(added);
    return BELAY_API_RESULT(status);
  }
  *devPtr = (char *)block->memory.address + parts.offset_bytes;
  belay_runtime_lock();
  *added = (import){imports, parts, block->memory.address};
  imports = added;
  belay_runtime_unlock();
  return ACL_SUCCESS;
}

aclError aclrtIpcMemClose(const char *key) {
  key_parts parts;
  BELAY_API_TRY(read_key(key, &parts));
  belay_runtime_lock();
  import **link = &imports;
  while (*link && memcmp(&(*link)->key, &parts, sizeof parts) != 0) link = &(*link)->next;
  import *found = *link;
  if (found) *link = found->next;
  belay_runtime_unlock();
  if (found) {
    const belay_status status = belay_block_free("the import", found->address, BELAY_MEMORY_DEVICE);
    free(found);
    return BELAY_API_RESULT(status);
  }
  belay_shared_file *file = NULL;
  BELAY_API_TRY(open_own(BELAY_SHARED_BLOCK, "key, which is not imported,", parts.token, &file));
  const bool is_open = file->notes->export_count > 0;
  file->notes->export_count -= is_open;
  belay_shared_file_close(file);
  return is_open ? ACL_SUCCESS : BELAY_API_FAIL(BELAY_RT_INVALID_ARGUMENT, "key is closed already");
}

// Physical memory.

aclError aclrtMemExportToShareableHandle(aclrtDrvMemHandle handle, aclrtMemHandleType handleType,
                                         uint64_t flags, uint64_t *shareableHandle) {
  belay_memory_block *block = NULL;
  BELAY_API_TRY(BELAY_HANDLE_FIND(handle, BELAY_HANDLE_PHYSICAL_MEMORY, &block));
  BELAY_API_TRY(BELAY_IN_RANGE(handleType, ACL_MEM_HANDLE_TYPE_NONE, ACL_MEM_HANDLE_TYPE_NONE));
  BELAY_API_TRY(BELAY_NOT_NULL(shareableHandle));
  BELAY_API_TRY(check_device());
  return BELAY_API_RESULT(export_block(block, BELAY_SHARED_PHYSICAL, flags, shareableHandle));
}

aclError aclrtMemSetPidToShareableHandle(uint64_t shareableHandle, int32_t *pid, size_t pidNum) {
  return BELAY_API_RESULT(
      admit(BELAY_SHARED_PHYSICAL, "shareableHandle", shareableHandle, pid, pidNum));
}

aclError aclrtMemImportFromShareableHandle(uint64_t shareableHandle, int32_t deviceId,
                                           aclrtDrvMemHandle *handle) {
  BELAY_API_TRY(BELAY_NOT_NULL(handle));
  BELAY_API_TRY(check_device());
  BELAY_API_TRY(belay_runtime_check_device("deviceId", deviceId));
  belay_memory_block *block = NULL;
  BELAY_API_TRY(import_block(BELAY_SHARED_PHYSICAL, "shareableHandle",
                             (key_parts){shareableHandle, 0}, deviceId, &block));
  return BELAY_API_RESULT(belay_block_give_handle(block, handle));
}
