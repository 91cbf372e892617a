#pragma once

#include "bench/plan.h"
#include "compat/format.h"

namespace rackgauge::compat {

struct RateLimit {
  double ops_per_s(uint64_t size) const { return counts_bytes ? per_s / static_cast<double>(size) : per_s; }

  double per_s;  // Of each thread.
  bool counts_bytes;
};

// One end of a test: a plan of `bench`, and what only the tools that we stand in for have.
struct DropInPlan {
  bool is_server() const { return bench.peer.host.empty(); }
  // Of this end's own adapter.
  LinkSpec link_spec() const {
    LinkSpec spec = bench.workload.link_spec();
    spec.device = bench.device;
    return spec;
  }

  Plan bench;
  std::string test;                 // "write_bw".
  bool sizes_are_defaults = false;  // So they may be cut to what the adapter takes.
  std::optional<RateLimit> rate_limit;
  uint64_t rows_per_size = 1;  // More in an endless run, which keeps only the latest.

  unsigned peers = 1;  // A client's servers, on consecutive ports; or a server's clients, which start together.
  PeerKind stock_server = PeerKind::kRackgauge;  // Which of perftest's own servers may answer in place of ours.
  std::string local_address;                     // To listen on or connect from; empty for any.
  std::string local_address_flag = "--bind_ip";  // As it was typed.
  bool control_over_fabric = false;

  Format format;
  Row::Convention convention;
  std::vector<std::string> notices;
};

}  // namespace rackgauge::compat
