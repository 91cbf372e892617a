#pragma once

#include "transport/transport.h"
#include "transport/verbs/linked/library.h"
#include "transport/verbs/peer_info.h"

namespace rackgauge::verbs {

// One port of an open adapter.
class Port {
 public:
  // The port that `spec` names; else an active one, and by preference the one that has the address `control`. Throws if
  // it is not usable.
  static Port choose(const LinkSpec& spec, const std::optional<Address>& control);
  // Every port of every adapter, or of one.
  static std::vector<Port> all(const std::string& device = {});

  ibv_context* context() const { return context_.get(); }
  const std::string& device() const { return device_; }
  uint8_t number() const { return number_; }
  const ibv_device_attr& limits() const { return limits_; }
  // These two query the adapter on each call.
  ibv_port_attr attributes() const;
  std::vector<Gid> gids(const std::optional<Address>& control) const;

  bool is_active() const { return attributes().state >= IBV_PORT_ACTIVE; }
  PortInfo describe(const TransportOptions& options, const std::optional<Address>& control) const;
  uint64_t largest_message(const TransportOptions& options) const;

 private:
  Port(std::shared_ptr<ibv_context> context, const ibv_device_attr& limits, uint8_t number)
      : context_(std::move(context)), device_(context_->device->name), limits_(limits), number_(number) {}

  std::shared_ptr<ibv_context> context_;
  std::string device_;
  ibv_device_attr limits_;
  uint8_t number_;
};

inline uint32_t mtu_bytes(ibv_mtu mtu) { return 128U << mtu; }

}  // namespace rackgauge::verbs
