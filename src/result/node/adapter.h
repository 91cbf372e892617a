// A node's network adapters and their ports.
#pragma once

#include "base/port_state.h"
#include "result/node/pci.h"

namespace rackgauge::node {

struct AdapterPort {
  bool is_up() const { return state == PortState::kUp; }

  unsigned number = 1;
  std::optional<PortState> state;
  std::string link_layer;  // "InfiniBand" or "Ethernet".
  std::optional<uint64_t> bits_per_s;
  std::string mode;  // InfiniBand's lanes and generation: "4X NDR".
  bool has_carried_traffic = false;
  std::string interface;
  std::string bond;                        // The bond of which an interface without RDMA is a member.
  std::optional<uint64_t> mtu_bytes;       // The interface's.
  std::optional<unsigned> pfc_priorities;  // A bit for each priority with priority flow control.
  std::optional<unsigned> ecn_priorities;  // The same for ECN, which only NVIDIA's own driver shows.
  Counters errors;
  RACKGAUGE_FIELDS(number, state, link_layer, bits_per_s, or_null(mode), has_carried_traffic, or_null(interface),
                   if_set(bond), mtu_bytes, pfc_priorities, ecn_priorities, errors)
};

// An RDMA adapter, or the interface of a fast Ethernet adapter that has no RDMA.
struct Adapter {
  // Of its fastest port; 0 if none is up.
  uint64_t bits_per_s() const;

  std::string name;  // "mlx5_0", or "eth2".
  std::string pci;   // Empty for a software device, such as Soft-RoCE.
  bool has_rdma = true;
  std::string board_id;
  std::string firmware;
  std::string guid;
  LinkMode link;  // The narrowest PCIe link between it and the root.
  std::vector<AdapterPort> ports;
  RACKGAUGE_FIELDS(name, or_null(pci), has_rdma, or_null(board_id), or_null(firmware), or_null(guid), link, ports)
};

}  // namespace rackgauge::node
