// What is known of a path without loading it, and the payload that its rate can carry.
#pragma once

#include "result/bench/result.h"
#include "result/path_mtu.h"

namespace rackgauge {

// The interface or adapter by which one end reaches the other.
struct EndPort {
  std::string device;                  // Empty if there is none.
  std::optional<uint64_t> bits_per_s;  // Only hardware has a rate.
  RACKGAUGE_FIELDS(or_null(device), bits_per_s)
};

// One packet of the largest size.
struct PacketFraming {
  uint64_t payload_bytes = 0;
  uint64_t line_bytes = 0;  // All that the line spends on it.
  RACKGAUGE_FIELDS(payload_bytes, line_bytes)
};

struct LinkPath {
  std::optional<uint64_t> fact_number(std::string_view name) const;
  std::string fact_text(std::string_view name) const;

  // A direction is a black hole if its own probes say so, or those that could not tell the directions apart.
  bool is_black_hole(RunEnd from) const;
  // Of IP packets over TCP, and of payloads on a fabric, as each is usually given.
  std::optional<uint64_t> mtu_bytes() const;
  // None if there are no packets, or their size is not known.
  std::optional<uint64_t> packet_payload_bytes() const;
  // None if the headers are not known either.
  std::optional<PacketFraming> framing() const;

  std::string transport;
  bool crosses_network = false;
  bool uses_tcp = false;
  LinkEntries facts;  // What the transport found or chose.
  BothEnds<EndPort> ports;
  std::vector<PacketSizes> probes;
  std::string probe_failure;  // Why some are missing.
  uint64_t header_bytes = 0;  // Of IP and TCP, with the options that each packet has.
  RACKGAUGE_FIELDS(transport, crosses_network, uses_tcp, facts, ports, probes, if_set(probe_failure),
                   if_set(header_bytes))
};

// The source of a line rate that --expect gave.
inline constexpr const char* kExpectedRate = "expect";

struct LineRate {
  bool is_expected() const { return source == kExpectedRate; }

  double bits_per_s = 0;
  std::string source;                    // kExpectedRate, or the end whose port it is.
  std::optional<PacketFraming> framing;  // Without it, every bit counts as payload.
  double payload_bytes_per_s = 0;
  RACKGAUGE_FIELDS(bits_per_s, source, framing, payload_bytes_per_s)
};

// The expected rate, or else that of the slower port. None if there is neither.
std::optional<LineRate> line_rate_of(const LinkPath& path, std::optional<double> expected_bits_per_s);

}  // namespace rackgauge
