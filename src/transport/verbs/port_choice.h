// Which port each end takes when the user has not named one. It is worked out from sysfs, since opening an adapter is
// slow and takes some of its resources. This file needs no library.
#pragma once

#include "base/address.h"
#include "base/json/fields.h"
#include "inventory/pci_route.h"

namespace rackgauge::verbs {

// A port that one end is willing to use.
struct PortOffer {
  bool is(const PortOffer& other) const { return device == other.device && number == other.number; }

  std::string device;
  uint8_t number = 0;
  bool ethernet = false;
  uint64_t bits_per_s = 0;
  // Of its RoCE GIDs that are not link-local. A GID has no mask, so these are the usual ones: /24 and /64.
  std::vector<std::string> subnets;
  bool carries_control = false;  // The control connection has one of its IP addresses.
  RACKGAUGE_FIELDS(device, number, ethernet, bits_per_s, subnets, carries_control)
};

struct PortOffers {
  // An empty blob is that of a perftest server, which has no offers.
  static PortOffers parse(std::string_view blob);
  std::string to_string() const;

  std::vector<PortOffer> ports;
  RACKGAUGE_FIELDS(ports)
};

struct Candidate {
  PortOffer offer;
  bool is_active = false;
  std::optional<Error> obstacle;  // Why its adapter cannot be used at all.
  std::optional<inventory::PciDistance> gpu_distance;
};

// One for each of the adapter's ports. `control` is our address on the path to the other end.
std::vector<Candidate> read_candidates(const inventory::Entry& adapter, const std::optional<Address>& control);

struct PortWishes {
  std::string preferred_device;
  bool first = false;  // As perftest chooses.
};

// What this end can decide alone. It keeps the usable ports, of those the nearest to the GPU, and of those the ones
// that are wished for. It is never empty if there is a candidate, so it may hold only ports that cannot be used.
PortOffers shortlist(std::vector<Candidate> candidates, const PortWishes& wishes);

// Our port of the best pair. Both ends find the same pair, and neither list may be empty.
const PortOffer& choose_port(const PortOffers& ours, const PortOffers& theirs, bool we_initiate);

// The ports other than `chosen`, each with what counted for or against it: "mlx5_1:1 (down), mlx5_2:1 (25 Gbit/s)".
std::string describe_others(const std::vector<Candidate>& candidates, const PortOffer& chosen);

}  // namespace rackgauge::verbs
