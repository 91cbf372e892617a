// This directory needs rdma-core's headers to build, and is left out without them.
#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>
#include <rdma/rsocket.h>

#include <memory>

#include "base/error.h"
#include "base/shared_library.h"

namespace rackgauge::verbs {

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a member's name.
#define FUNCTION(prefix, name) decltype(&::prefix##name) name = file.require(#prefix #name)

// Posting and polling are inline functions that call the driver, so they are not here.
struct Verbs {
  static const Verbs& load() {
    static const Verbs verbs;
    return verbs;
  }

  SharedLibrary file{"libibverbs.so.1", "install libibverbs1 and ibverbs-providers, of rdma-core 32 or later"};
  FUNCTION(ibv_, get_device_list);
  FUNCTION(ibv_, free_device_list);
  FUNCTION(ibv_, open_device);
  FUNCTION(ibv_, close_device);
  FUNCTION(ibv_, query_device);
  FUNCTION(ibv_, query_port);
  FUNCTION(_ibv_, query_gid_ex);
  FUNCTION(ibv_, query_pkey);
  FUNCTION(ibv_, alloc_pd);
  FUNCTION(ibv_, dealloc_pd);
  FUNCTION(ibv_, reg_mr_iova2);
  // Null before rdma-core 34.
  ibv_mr* (*reg_dmabuf_mr)(ibv_pd* domain, uint64_t offset, size_t length, uint64_t address, int fd,
                           int access) = file.optional("ibv_reg_dmabuf_mr");
  FUNCTION(ibv_, dereg_mr);
  FUNCTION(ibv_, create_comp_channel);
  FUNCTION(ibv_, destroy_comp_channel);
  FUNCTION(ibv_, create_cq);
  FUNCTION(ibv_, destroy_cq);
  FUNCTION(ibv_, get_cq_event);
  FUNCTION(ibv_, ack_cq_events);
  FUNCTION(ibv_, create_qp);
  FUNCTION(ibv_, modify_qp);
  FUNCTION(ibv_, destroy_qp);
  FUNCTION(ibv_, create_ah);
  FUNCTION(ibv_, destroy_ah);
  FUNCTION(ibv_, wc_status_str);
  FUNCTION(ibv_, port_state_str);
};

struct ConnectionManager {
  static const ConnectionManager& load() {
    static const ConnectionManager manager;
    return manager;
  }

  SharedLibrary file{"librdmacm.so.1", "install librdmacm1"};
  FUNCTION(rdma_, create_event_channel);
  FUNCTION(rdma_, destroy_event_channel);
  FUNCTION(rdma_, get_cm_event);
  FUNCTION(rdma_, ack_cm_event);
  FUNCTION(rdma_, event_str);
  FUNCTION(rdma_, create_id);
  FUNCTION(rdma_, destroy_id);
  FUNCTION(rdma_, set_option);
  FUNCTION(rdma_, bind_addr);
  FUNCTION(rdma_, listen);
  FUNCTION(rdma_, get_src_port);
  FUNCTION(rdma_, resolve_addr);
  FUNCTION(rdma_, resolve_route);
  FUNCTION(rdma_, init_qp_attr);
  FUNCTION(rdma_, connect);
  FUNCTION(rdma_, accept);
  FUNCTION(rdma_, establish);
  FUNCTION(, rsocket);
  FUNCTION(, rbind);
  FUNCTION(, rlisten);
  FUNCTION(, raccept);
  FUNCTION(, rconnect);
  FUNCTION(, rfcntl);
  FUNCTION(, rpoll);
  FUNCTION(, rsend);
  FUNCTION(, rrecv);
  FUNCTION(, rclose);
};

#undef FUNCTION

template <typename Object>
using Owned = std::unique_ptr<Object, int (*)(Object*)>;

inline constexpr const char* kDriverHint = "see dmesg, and 'rackgauge doctor'";
inline constexpr const char* kManagerHint = "load the rdma_ucm module, and use IP addresses of the RDMA interfaces";

template <typename Object>
Owned<Object> own(Object* object, int (*destroy)(Object*), std::string_view action) {
  if (object == nullptr) throw errno_error(action, kDriverHint);
  return {object, destroy};
}

}  // namespace rackgauge::verbs
