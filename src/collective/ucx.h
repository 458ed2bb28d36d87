// The part of UCX that belay uses, as of version 1.12, so that belay builds without its headers.
// Where they are present, tests/collective/declarations.c checks these against them.
#ifndef BELAY_COLLECTIVE_UCX_H_
#define BELAY_COLLECTIVE_UCX_H_

#include <stddef.h>
#include <stdint.h>

#include "base/library.h"

#define BELAY_UCX_CONSTANTS(X)               \
  X(UCS_OK, 0)                               \
  X(UCS_INPROGRESS, 1)                       \
  X(UCS_ERR_LAST, -100)                      \
  X(UCS_THREAD_MODE_SERIALIZED, 1)           \
  X(UCP_PARAM_FIELD_FEATURES, 1)             \
  X(UCP_FEATURE_TAG, 1)                      \
  X(UCP_FEATURE_WAKEUP, 16)                  \
  X(UCP_WORKER_PARAM_FIELD_THREAD_MODE, 1)   \
  X(UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, 1)    \
  X(UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE, 2) \
  X(UCP_EP_PARAM_FIELD_ERR_HANDLER, 4)       \
  X(UCP_ERR_HANDLING_MODE_PEER, 1)           \
  X(UCP_OP_ATTR_FLAG_NO_IMM_CMPL, 1 << 16)

#ifndef UCP_H_
#define BELAY_UCX_ENUMERATOR(name, value) name = (value),
enum { BELAY_UCX_CONSTANTS(BELAY_UCX_ENUMERATOR) };

typedef int8_t ucs_status_t;
typedef struct ucp_config ucp_config_t;
typedef struct ucp_address ucp_address_t;
typedef struct ucp_context *ucp_context_h;
typedef struct ucp_worker *ucp_worker_h;
typedef struct ucp_ep *ucp_ep_h;
#endif

// UCX reads only the members that a mask names, so each of these has the first few and room for
// the rest.
enum { BELAY_UCX_SPARE_WORDS = 48 };

typedef struct belay_ucp_params {
  uint64_t field_mask;
  uint64_t features;
  uint64_t spare[BELAY_UCX_SPARE_WORDS];
} belay_ucp_params;

typedef struct belay_ucp_worker_params {
  uint64_t field_mask;
  unsigned thread_mode;
  uint64_t spare[BELAY_UCX_SPARE_WORDS];
} belay_ucp_worker_params;

typedef struct belay_ucp_ep_params {
  uint64_t field_mask;
  const ucp_address_t *address;
  unsigned err_mode;
  struct {
    void (*cb)(void *argument, ucp_ep_h endpoint, ucs_status_t status);
    void *arg;
  } err_handler;
  uint64_t spare[BELAY_UCX_SPARE_WORDS];
} belay_ucp_ep_params;

typedef struct belay_ucp_request_param {
  uint32_t op_attr_mask;
  uint64_t spare[BELAY_UCX_SPARE_WORDS];
} belay_ucp_request_param;

typedef struct belay_ucp_tag_recv_info {
  uint64_t sender_tag;
  size_t length;
} belay_ucp_tag_recv_info;

#ifndef UCP_H_
typedef belay_ucp_params ucp_params_t;
typedef belay_ucp_worker_params ucp_worker_params_t;
typedef belay_ucp_ep_params ucp_ep_params_t;
typedef belay_ucp_request_param ucp_request_param_t;
typedef belay_ucp_tag_recv_info ucp_tag_recv_info_t;
#endif

// clang-format off
#define BELAY_UCX_FUNCTIONS(X)                                                                    \
  X(const char *, ucs_status_string, (ucs_status_t))                                              \
  X(ucs_status_t, ucp_config_read, (const char *, const char *, ucp_config_t **))                 \
  X(ucs_status_t, ucp_config_modify, (ucp_config_t *, const char *, const char *))                \
  X(void, ucp_config_release, (ucp_config_t *))                                                   \
  X(ucs_status_t, ucp_init_version, (unsigned, unsigned, const ucp_params_t *,                    \
                                     const ucp_config_t *, ucp_context_h *))                      \
  X(void, ucp_cleanup, (ucp_context_h))                                                           \
  X(ucs_status_t, ucp_worker_create, (ucp_context_h, const ucp_worker_params_t *, ucp_worker_h *))\
  X(void, ucp_worker_destroy, (ucp_worker_h))                                                     \
  X(ucs_status_t, ucp_worker_get_address, (ucp_worker_h, ucp_address_t **, size_t *))             \
  X(void, ucp_worker_release_address, (ucp_worker_h, ucp_address_t *))                            \
  X(ucs_status_t, ucp_worker_get_efd, (ucp_worker_h, int *))                                      \
  X(ucs_status_t, ucp_worker_arm, (ucp_worker_h))                                                 \
  X(unsigned, ucp_worker_progress, (ucp_worker_h))                                                \
  X(void *, ucp_worker_flush_nbx, (ucp_worker_h, const ucp_request_param_t *))                    \
  X(ucs_status_t, ucp_ep_create, (ucp_worker_h, const ucp_ep_params_t *, ucp_ep_h *))             \
  X(void *, ucp_tag_send_nbx, (ucp_ep_h, const void *, size_t, uint64_t,                          \
                               const ucp_request_param_t *))                                      \
  X(void *, ucp_tag_recv_nbx, (ucp_worker_h, void *, size_t, uint64_t, uint64_t,                  \
                               const ucp_request_param_t *))                                      \
  X(ucs_status_t, ucp_request_check_status, (void *))                                             \
  X(ucs_status_t, ucp_tag_recv_request_test, (void *, ucp_tag_recv_info_t *))                     \
  X(void, ucp_request_cancel, (ucp_worker_h, void *))                                             \
  X(void, ucp_request_free, (void *))
// clang-format on

typedef struct belay_ucx_table {
  BELAY_UCX_FUNCTIONS(BELAY_LIBRARY_MEMBER)
} belay_ucx_table;

extern belay_ucx_table belay_ucx;

// Fills in the table, unless that has been done. A failure says what to install. Thread-safe.
belay_status belay_ucx_load(void);

#endif  // BELAY_COLLECTIVE_UCX_H_
