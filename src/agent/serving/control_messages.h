// The JSON on the control socket. A client and an agent of different releases must understand each other.
#pragma once

#include "agent/traces/process_table.h"

namespace rackgauge::agent {

struct ControlRequest {
  std::string fn;  // "processes", "trace", "withdraw" or "history". Each uses only some of the other members.
  std::vector<int64_t> pids;
  std::optional<int64_t> job;
  std::optional<int64_t> limit;
  std::optional<std::string> config;
  std::vector<std::string> trace_ids;
  Nanos from_unix_ns = 0;
  Nanos to_unix_ns = kNever;
  std::vector<std::string> sources;
  RACKGAUGE_FIELDS(fn, pids, job, limit, if_set(config), trace_ids, from_unix_ns, to_unix_ns, sources)
};

// The reply to "history" is followed by a line for each batch of samples, and then an empty line.
struct ControlReply {
  std::string error;
  std::optional<std::vector<Process>> processes;
  std::optional<std::vector<Process>> matched;  // These two answer "trace".
  std::optional<std::vector<Process>> started;
  RACKGAUGE_FIELDS(if_set(error), if_set(processes), if_set(matched), if_set(started))
};

}  // namespace rackgauge::agent
