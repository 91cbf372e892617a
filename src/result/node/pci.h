// The part of a node's PCI tree that holds its GPUs and adapters.
#pragma once

#include <optional>

#include "base/json/fields.h"
#include "base/names.h"
#include "result/node/counters.h"

namespace rackgauge::node {

enum class PciRole { kOther, kBridge, kGpu, kAdapter, kNvSwitch };

inline constexpr auto kPciRoles = std::to_array<Named<PciRole>>({{"other", PciRole::kOther},
                                                                 {"bridge", PciRole::kBridge},
                                                                 {"gpu", PciRole::kGpu},
                                                                 {"adapter", PciRole::kAdapter},
                                                                 {"nvswitch", PciRole::kNvSwitch}});
constexpr const auto& names_of(PciRole) { return kPciRoles; }

inline constexpr std::string_view kNvidiaVendor = "10de";
inline constexpr std::string_view kAmdVendor = "1002";

// A PCIe link's speed and width, or the most that one of its ends can do. Virtual functions, and many devices of
// virtual machines, give neither.
struct LinkMode {
  bool operator==(const LinkMode&) const = default;
  bool is_known() const { return gt_per_s > 0 && lanes > 0U; }
  // Each way, after the line code and before the packets' headers. 0 if it is not known.
  double gigabits() const;

  std::optional<double> gt_per_s;
  std::optional<unsigned> lanes;
  RACKGAUGE_FIELDS(gt_per_s, lanes)
};

// 1 for 2.5 GT/s, 2 for 5, 3 for 8, and one more for each doubling.
unsigned pcie_generation(double gt_per_s);

// "Gen5 x16"; empty if it is not known.
std::string link_words(const LinkMode& mode);

struct PciFunction {
  std::string_view vendor() const { return std::string_view(id).substr(0, id.find(':')); }

  std::string pci;          // Its address: "0000:19:00.0".
  std::string parent;       // The address of the bridge above it. Empty at the root.
  std::string host_bridge;  // "pci0000:15".
  PciRole role = PciRole::kOther;
  bool is_infiniband = false;  // By its class. An adapter of Ethernet's class may have InfiniBand ports too.
  std::string id;              // Vendor and device: "10de:2330".
  std::string driver;
  std::optional<int> numa_node;
  LinkMode link;
  LinkMode most;
  bool is_suspended = false;          // Reading its link would wake it, so the link is left unknown.
  bool answers = true;                // A function that has fallen off the bus reads as all ones.
  bool is_empty = false;              // A bridge with nothing below it.
  std::string first_child;            // For an empty bridge, the address that a device below it would have.
  std::optional<bool> acs_redirects;  // Of a bridge. Only root can read it.
  std::string iommu_domain;           // "identity", "DMA" or "DMA-FQ". Empty without an IOMMU.
  Counters aer;
  RACKGAUGE_FIELDS(pci, or_null(parent), host_bridge, open_ended(role), if_set(is_infiniband), id, or_null(driver),
                   numa_node, link, most, if_set(is_suspended), answers, if_set(is_empty), if_set(first_child),
                   acs_redirects, or_null(iommu_domain), aer)
};

// A GPU, and the way to its adapter.
struct Gpu {
  std::string pci;
  std::string model;            // Empty unless its driver was asked.
  std::string nearest_adapter;  // An RDMA adapter's name.
  std::string distance;         // To that adapter: PIX, PXB, PHB, NODE or SYS.
  std::optional<int> numa_node;
  LinkMode link;  // The narrowest between it and the root.
  RACKGAUGE_FIELDS(pci, or_null(model), or_null(nearest_adapter), or_null(distance), numa_node, link)
};

}  // namespace rackgauge::node
