// Checks belay's declarations of UCX against UCX's own headers, as it compiles.
#include <ucp/api/ucp.h>

#include "collective/ucx.h"

#define UCX_VALUE(name, value) _Static_assert((int)(name) == (value), #name);
#define UCX_PROTOTYPE(result, name, parameters) \
  _Static_assert(__builtin_types_compatible_p(__typeof__(&(name)), result(*) parameters), #name);
#define UCX_MEMBER(type, member)                                                           \
  _Static_assert(offsetof(belay_##type, member) == offsetof(type##_t, member) &&           \
                     sizeof((belay_##type *)0)->member == sizeof((type##_t *)0)->member && \
                     sizeof(belay_##type) >= sizeof(type##_t),                             \
                 #type "." #member)

BELAY_UCX_CONSTANTS(UCX_VALUE)
BELAY_UCX_FUNCTIONS(UCX_PROTOTYPE)
_Static_assert(sizeof(ucs_status_t) == sizeof(int8_t), "ucs_status_t");
UCX_MEMBER(ucp_params, field_mask);
UCX_MEMBER(ucp_params, features);
UCX_MEMBER(ucp_worker_params, field_mask);
UCX_MEMBER(ucp_worker_params, thread_mode);
UCX_MEMBER(ucp_ep_params, field_mask);
UCX_MEMBER(ucp_ep_params, address);
UCX_MEMBER(ucp_ep_params, err_mode);
UCX_MEMBER(ucp_ep_params, err_handler.cb);
UCX_MEMBER(ucp_request_param, op_attr_mask);
UCX_MEMBER(ucp_tag_recv_info, length);
