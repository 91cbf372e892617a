#pragma once

#include "inventory/port.h"
#include "transport/rdma/queue_layout.h"
#include "transport/urma/bond.h"

namespace rackgauge::urma {

Mode chosen_mode(const TransportOptions& options);
Order chosen_order(const TransportOptions& options);
PathType chosen_path_type(const TransportOptions& options);

std::string format_eid(const Eid& eid);
// Written like an IPv6 or IPv4 address.
std::optional<Eid> parse_eid(const std::string& text);

// What liburma says about a device.
class Device {
 public:
  Device(std::shared_ptr<const Library> library, DeviceHandle* handle);
  // The device that `spec` names or prefers; else a bond, if one suits the options; else the first with a port that is
  // up.
  static Device choose(const LinkSpec& spec);

  const Library& library() const { return *library_; }
  std::string name() const { return handle_->name.data(); }
  bool is_bonding() const { return inventory::is_ub_bond(name()); }
  bool is_ub() const { return handle_->type == kUbDevice; }
  const DeviceLimits& limits() const { return limits_; }
  std::vector<EidEntry> eids() const;
  // Nothing unless this is a bond.
  std::optional<Bonding> bonding(const TransportOptions& options) const;
  // What the traffic runs on. A bond at the level of I/O dies uses CTP, whichever type it is asked for.
  PathType path_type(const TransportOptions& options) const;

  // Queries the device on each call. Empty if the library's ABI does not say where the ports are.
  std::vector<PortState> ports() const;
  bool is_down() const;
  // Of the active ports, in bytes.
  std::optional<uint64_t> smallest_mtu() const;
  uint64_t largest_message(const LinkSpec& spec) const;
  // For the requests of this layout: the most pieces in one, and the longest that can be inline.
  uint32_t max_sge(const rdma::QueueLayout& layout) const;
  uint32_t max_inline(const rdma::QueueLayout& layout) const;
  uint8_t priority_for(const TransportOptions& options) const;

  // Throws, with the remedy, if the device cannot do what `spec` asks.
  void check_usable(const LinkSpec& spec) const;
  Owned<Context> open(const LinkSpec& spec) const;

 private:
  std::vector<std::byte> attributes() const;

  std::shared_ptr<const Library> library_;
  DeviceHandle* handle_;
  DeviceLimits limits_{};
};

std::vector<HardwareNote> describe_hardware();

// For --tp-aware and --uboe: gets a transport path to `remote`, sets it up, and swaps handles with the peer.
ActivePath agree_on_path(const Library& urma, Context* context, const TransportOptions& options, const Eid& local,
                         const Eid& remote, Peer& peer);

}  // namespace rackgauge::urma
