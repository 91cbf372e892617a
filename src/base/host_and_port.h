#pragma once

#include "base/options.h"

namespace rackgauge {

struct HostAndPort {
  std::string host;
  std::optional<uint16_t> port;
};

namespace parsers {

// "node7", "node7:18601", "::1" or "[::1]:18601".
Parser<HostAndPort> host_and_port(uint16_t lowest_port);

}  // namespace parsers

// Sets `port`, which is --port's, to the one that came with `host_option`, if any did. Throws a usage error if there
// are two that differ.
void merge_port(std::optional<uint16_t>& port, std::optional<uint16_t> with_host, std::string_view host_option);

}  // namespace rackgauge
