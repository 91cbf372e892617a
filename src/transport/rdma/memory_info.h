// What each end tells the other about its buffers, once it is connected.
#pragma once

#include "base/json/fields.h"
#include "transport/rdma/arena.h"

namespace rackgauge::rdma {

// Each member but `simulated` is a fact of the link by that name. Those that do not apply are empty or 0.
struct MemoryInfo {
  static MemoryInfo of(const Arena& arena, const SystemFiles& files);
  // An empty blob is that of a perftest server, which does not tell.
  static MemoryInfo parse(std::string_view blob);
  std::string to_string() const;

  // Throws unless this is the memory that was asked of the peer. A drop-in server takes its own flags' memory.
  void check_is(const memory::Location& asked) const;
  void add_to(LinkFacts& facts, const std::string& prefix) const;

  std::string memory;  // "host" or "cuda:0". A GPU has its number here, however it was named.
  std::string gpu_name;
  std::string gpu_pci;
  std::string device_pci;        // The adapter's function that reads and writes the GPU's memory.
  std::string gpu_distance;      // From that function: PIX, PXB, PHB, NODE, SYS or unknown.
  std::string gpu_acs;           // On the switch ports between the two, if there are any: on, off or unknown.
  std::string gpu_acs_ports;     // Those that redirect, with spaces between them.
  std::string gpu_registration;  // peermem, dmabuf, dmabuf-pcie or data-direct; on URMA, address.
  uint64_t gpu_buffer_bytes = 0;
  std::string gpu_buffer_address;
  bool simulated = false;
  RACKGAUGE_FIELDS(memory, gpu_name, gpu_pci, device_pci, gpu_distance, gpu_acs, gpu_acs_ports, gpu_registration,
                   gpu_buffer_bytes, gpu_buffer_address, simulated)
};

}  // namespace rackgauge::rdma
