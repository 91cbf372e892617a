#pragma once

#include "transport/transport.h"
#include "transport/verbs/linked/library.h"
#include "transport/verbs/peer_info.h"
#include "transport/verbs/port_choice.h"

namespace rackgauge::verbs {

// The adapters that libibverbs lists, in its order. None is opened.
class DeviceList {
 public:
  // All, or the one of that name. Throws if there is none.
  explicit DeviceList(const std::string& device);

  const std::vector<ibv_device*>& entries() const { return entries_; }

 private:
  std::unique_ptr<ibv_device*, void (*)(ibv_device**)> list_{nullptr, nullptr};
  std::vector<ibv_device*> entries_;
};

// One port of an open adapter.
class Port {
 public:
  // The best port that `spec` allows, as port_choice.h ranks them. Throws if it is not usable.
  static Port choose(const LinkSpec& spec, const std::optional<Address>& control);
  // The same, but with regard to the ports that the other end has.
  static Port agree(const LinkSpec& spec, Role role, Peer& peer);
  static Port open(const PortOffer& offer);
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
  void check_active() const;
  // Why its fabric is not supported, if it is not.
  std::optional<Error> obstacle() const;
  // The ports that agree() did not take.
  const std::string& passed_over() const { return passed_over_; }
  // What reads and writes GPU memory for it: the adapter itself, or its Data Direct function.
  inventory::Entry dma_function(const LinkSpec& spec) const;
  PortInfo describe(const TransportOptions& options, const std::optional<Address>& control) const;
  uint64_t largest_message(const TransportOptions& options) const;

 private:
  Port(std::shared_ptr<ibv_context> context, const ibv_device_attr& limits, uint8_t number)
      : context_(std::move(context)), device_(context_->device->name), limits_(limits), number_(number) {}

  uint16_t partition_key(const TransportOptions& options) const;

  std::shared_ptr<ibv_context> context_;
  std::string device_;
  std::string passed_over_;
  ibv_device_attr limits_;
  uint8_t number_;
};

inline uint32_t mtu_bytes(ibv_mtu mtu) { return 128U << mtu; }

}  // namespace rackgauge::verbs
