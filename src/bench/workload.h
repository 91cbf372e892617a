#pragma once

#include <cstdint>

#include "load/waiting.h"
#include "transport/transport.h"

namespace rackgauge {

inline constexpr Nanos kDefaultTimeout = 5 * kSecond;

// The part of a run that both ends need. It is all the configuration that a server gets: each member travels as the
// option that sets it (plan_options.cpp).
struct Workload {
  const Transport* transport = nullptr;
  Op op = Op::kEcho;
  uint64_t max_size = 0;
  unsigned threads = 1;
  uint32_t depth = 0;  // 0 leaves the choice to complete().
  bool verify = false;
  WaitMode wait = WaitMode::kSpin;
  Nanos timeout = kDefaultTimeout;
  bool bidirectional = false;  // The server offers the same load back, over connections of its own.
  TransportOptions tuning;
  std::string metrics;  // Of each end's CPU, with commas between.

  CompletionSource completion_source() const { return transport->completion_source(link_spec()); }
  // Workers that answer, in one direction.
  unsigned responders() const { return completion_source() == CompletionSource::kPeerWorker ? threads : 0; }
  // Each end lists first those of the direction from client to server.
  unsigned client_workers() const { return threads + (bidirectional ? responders() : 0); }
  unsigned server_workers() const { return responders() + (bidirectional ? threads : 0); }
  // Of one end.
  uint64_t buffer_bytes() const;
  // About all that each end takes for the run.
  uint64_t client_memory() const;
  uint64_t server_memory() const;
  LinkSpec link_spec() const;

  // These throw a usage error, which names the flag, for values that do not fit together. Each value's own range is its
  // option's to check.
  void check() const;
  void check_size(uint64_t size) const;
};

}  // namespace rackgauge
