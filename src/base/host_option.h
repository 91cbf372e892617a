// Hosts as people write them.
#pragma once

#include "base/options.h"

namespace rackgauge {

struct HostAndPort {
  std::string host;
  std::optional<uint16_t> port;
};

namespace parsers {

// "node7", "node7:18601", "::1", "[::1]:18601" or "fe80::1%eth0", with white space round it or a final dot. A URL, a
// prefix length or a user's name is refused, with a hint that gives the host alone.
Parser<HostAndPort> host_and_port(uint16_t lowest_port);

}  // namespace parsers

struct SshTarget {
  HostAndPort server;       // The port is our server's, and not sshd's.
  std::string destination;  // ssh's argument. It never starts with '-'.
};

// What host_and_port() takes, perhaps after "user@"; or ssh's own "ssh://user@host:port".
SshTarget parse_ssh_target(std::string_view typed);

// Sets `port`, which is --port's, to the one that came with `host_option`, if any did. Throws a usage error if there
// are two that differ.
void merge_port(std::optional<uint16_t>& port, std::optional<uint16_t> with_host, std::string_view host_option);

}  // namespace rackgauge
