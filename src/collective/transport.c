#include "collective/transport.h"

#include <glob.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/settings.h"
#include "collective/errors.h"
#include "collective/ucx.h"

enum { API_MAJOR = 1, API_MINOR = 12, DEVICES_BYTES = 1024 };

struct belay_transport {
  ucp_context_h context;
  ucp_worker_h worker;
  int descriptor;
  ucp_ep_h endpoints[];
};

static belay_status status_of(const char *function, ucs_status_t code) {
  if (code == UCS_OK) return BELAY_OK;
  return belay_fail(BELAY_HCCL(NETWORK), "UCX failed in %s: %s (UCX_LOG_LEVEL=info says more)",
                    function, belay_ucx.ucs_status_string(code));
}

#define UCX(function, ...) status_of(#function, belay_ucx.function(__VA_ARGS__))

// ---- Setting up

// Adds the ports of RDMA devices as UCX names them, such as "mlx5_0:1". False if there is none.
static bool add_rdma_ports(char devices[DEVICES_BYTES]) {
  glob_t found = {0};
  const bool has_any = glob("/sys/class/infiniband/*/ports/*", 0, NULL, &found) == 0;
  for (size_t i = 0; has_any && i < found.gl_pathc; ++i) {
    const char *device = found.gl_pathv[i] + strlen("/sys/class/infiniband/");
    belay_text_append(devices, DEVICES_BYTES, ",%.*s:%s", (int)strcspn(device, "/"), device,
                      strrchr(device, '/') + 1);
  }
  globfree(&found);
  return has_any;
}

static belay_status suggest(ucp_config_t *config, const char *variable, const char *value) {
  if (belay_setting_is_set(variable)) return BELAY_OK;
  return UCX(ucp_config_modify, config, variable + strlen("UCX_"), value);
}

// System V segments need no room in /dev/shm, which is small in containers. UCX's TCP ports ask for
// no token, so it must not open them on every interface. The cache of registrations needs the
// patches to mmap that it was loaded without.
static belay_status configure(ucp_config_t *config, const char *interface, bool is_loopback) {
  char devices[DEVICES_BYTES] = "";
  belay_text_append(devices, sizeof devices, "%s", interface);
  const bool has_rdma = !is_loopback && add_rdma_ports(devices);
  BELAY_TRY(suggest(config, "UCX_TLS", has_rdma ? "sysv,tcp,ib" : "sysv,tcp"));
  BELAY_TRY(suggest(config, "UCX_NET_DEVICES", devices));
  BELAY_TRY(suggest(config, "UCX_RCACHE_ENABLE", "n"));
  // In a rendezvous one process reads another's memory, and UCX aborts it if that one has died.
  return UCX(ucp_config_modify, config, "RNDV_THRESH", "inf");
}

static belay_status open_worker(belay_transport *transport, const char *interface,
                                bool is_loopback) {
  const ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                               .features = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP};
  const ucp_worker_params_t worker_params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                             .thread_mode = UCS_THREAD_MODE_SERIALIZED};
  ucp_config_t *config = NULL;
  BELAY_TRY(UCX(ucp_config_read, NULL, NULL, &config));
  belay_status status = configure(config, interface, is_loopback);
  if (status == BELAY_OK)
    status = UCX(ucp_init_version, API_MAJOR, API_MINOR, &params, config, &transport->context);
  belay_ucx.ucp_config_release(config);
  BELAY_TRY(status);
  BELAY_TRY(UCX(ucp_worker_create, transport->context, &worker_params, &transport->worker));
  return UCX(ucp_worker_get_efd, transport->worker, &transport->descriptor);
}

belay_status belay_transport_create(int32_t rank_count, const char *interface, bool is_loopback,
                                    belay_transport **out_transport) {
  BELAY_TRY(belay_ucx_load());
  belay_transport *transport = calloc(1, sizeof *transport + (size_t)rank_count * sizeof(ucp_ep_h));
  if (!transport) return belay_hccl_no_memory();
  const belay_status status = open_worker(transport, interface, is_loopback);
  if (status == BELAY_OK)
    *out_transport = transport;
  else
    belay_transport_destroy(transport);
  return status;
}

void belay_transport_destroy(belay_transport *transport) {
  if (!transport) return;
  if (transport->worker) belay_ucx.ucp_worker_destroy(transport->worker);
  if (transport->context) belay_ucx.ucp_cleanup(transport->context);
  free(transport);
}

belay_status belay_transport_address(belay_transport *transport, void *out_address,
                                     size_t capacity_bytes, uint32_t *out_size_bytes) {
  ucp_address_t *address = NULL;
  size_t size_bytes = 0;
  BELAY_TRY(UCX(ucp_worker_get_address, transport->worker, &address, &size_bytes));
  if (size_bytes <= capacity_bytes) memcpy(out_address, address, size_bytes);
  belay_ucx.ucp_worker_release_address(transport->worker, address);
  if (size_bytes > capacity_bytes)
    return belay_fail(BELAY_HCCL(NETWORK),
                      "UCX's address has %zu bytes, but must have at most %zu; name fewer devices "
                      "in UCX_NET_DEVICES",
                      size_bytes, capacity_bytes);
  *out_size_bytes = (uint32_t)size_bytes;
  return BELAY_OK;
}

// The sends that are affected fail too, and the rank's own connection says more.
static void ignore_error(void *argument, ucp_ep_h endpoint, ucs_status_t status) {
  (void)argument;
  (void)endpoint;
  (void)status;
}

// Handling errors rules out shared memory, so only remote ranks get it.
belay_status belay_transport_connect(belay_transport *transport, int32_t rank, const void *address,
                                     bool is_remote) {
  const uint64_t handling = UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
  const ucp_ep_params_t params = {
      .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | (is_remote ? handling : 0),
      .address = address,
      .err_mode = UCP_ERR_HANDLING_MODE_PEER,
      .err_handler = {.cb = ignore_error}};
  return UCX(ucp_ep_create, transport->worker, &params, &transport->endpoints[rank]);
}

// ---- Transfers

static const ucp_request_param_t plain = {0};

// UCX gives null for success, a small negative number for a failure, or else a request.
static belay_transfer transfer_of(void *result, int64_t size_bytes, bool is_receive) {
  belay_transfer transfer = {result, size_bytes, is_receive, UCS_INPROGRESS};
  if (!result || (uintptr_t)result >= (uintptr_t)UCS_ERR_LAST) {
    transfer.request = NULL;
    transfer.code = (int8_t)(intptr_t)result;
  }
  return transfer;
}

belay_transfer belay_transport_send(belay_transport *transport, int32_t rank, uint64_t tag,
                                    const void *data, int64_t size_bytes) {
  return transfer_of(
      belay_ucx.ucp_tag_send_nbx(transport->endpoints[rank], data, (size_t)size_bytes, tag, &plain),
      size_bytes, false);
}

belay_transfer belay_transport_receive(belay_transport *transport, uint64_t tag, void *data,
                                       int64_t capacity_bytes) {
  // Only a request tells the length.
  static const ucp_request_param_t with_request = {.op_attr_mask = UCP_OP_ATTR_FLAG_NO_IMM_CMPL};
  return transfer_of(belay_ucx.ucp_tag_recv_nbx(transport->worker, data, (size_t)capacity_bytes,
                                                tag, UINT64_MAX, &with_request),
                     capacity_bytes, true);
}

belay_transfer_state belay_transfer_check(belay_transfer *transfer) {
  if (transfer->request) {
    ucp_tag_recv_info_t info = {.length = (size_t)transfer->size_bytes};
    transfer->code = transfer->is_receive
                         ? belay_ucx.ucp_tag_recv_request_test(transfer->request, &info)
                         : belay_ucx.ucp_request_check_status(transfer->request);
    if (transfer->code == UCS_INPROGRESS) return BELAY_TRANSFER_PENDING;
    belay_ucx.ucp_request_free(transfer->request);
    transfer->request = NULL;
    transfer->size_bytes = (int64_t)info.length;
  }
  return transfer->code == UCS_OK ? BELAY_TRANSFER_DONE : BELAY_TRANSFER_BROKEN;
}

const char *belay_transfer_error(const belay_transfer *transfer) {
  return belay_ucx.ucs_status_string(transfer->code);
}

void belay_transfer_abandon(belay_transport *transport, belay_transfer *transfer) {
  if (!transfer->request) return;
  if (transfer->is_receive) belay_ucx.ucp_request_cancel(transport->worker, transfer->request);
  belay_ucx.ucp_request_free(transfer->request);
  transfer->request = NULL;
}

bool belay_transport_progress(belay_transport *transport) {
  return belay_ucx.ucp_worker_progress(transport->worker) != 0;
}

int belay_transport_arm(belay_transport *transport) {
  return belay_ucx.ucp_worker_arm(transport->worker) == UCS_OK ? transport->descriptor : -1;
}

void belay_transport_flush(belay_transport *transport, int64_t deadline_ns) {
  belay_transfer flush =
      transfer_of(belay_ucx.ucp_worker_flush_nbx(transport->worker, &plain), 0, false);
  while (belay_transfer_check(&flush) == BELAY_TRANSFER_PENDING && belay_now_ns() < deadline_ns)
    if (!belay_transport_progress(transport)) (void)poll(NULL, 0, 1);
  belay_transfer_abandon(transport, &flush);
}
