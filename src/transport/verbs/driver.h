// What needs rdma-core. linked/ defines these; a build without its headers gets absent.cpp.
#pragma once

#include "transport/transport.h"

namespace rackgauge::verbs {

std::unique_ptr<Connection> connect(const LinkSpec& spec, Role role, Peer* peer);
uint64_t probe(const LinkSpec& spec);
std::optional<int> numa_node(const LinkSpec& spec, const std::optional<Address>& control);
std::vector<HardwareNote> describe_hardware();
std::unique_ptr<FabricStream> open_fabric_stream(const FabricAddresses& addresses, Deadline deadline);

}  // namespace rackgauge::verbs
