#pragma once

#include <optional>

#include "agent/sampler.h"
#include "base/address.h"

namespace rackgauge::agent {

// One that the user did not ask for is only warned about if it cannot be had.
template <typename Value>
struct Endpoint {
  Value value;
  bool is_required = false;
};

struct RecordingPlan {
  std::string label;  // Of its output, in /metrics and the log.
  std::string file;   // "-" is standard output.
};

// What is empty is off.
struct Plan {
  sources::Settings settings;
  std::vector<Scheduled> schedule;
  Endpoint<std::vector<Address>> metrics;
  Endpoint<std::string> socket;
  bool kineto = true;
  std::string kineto_folder;
  std::vector<Address> dynolog;
  std::vector<RecordingPlan> recordings;
  bool dynolog_keys = false;
  std::string otlp_url;
  std::vector<std::string> otlp_headers;
  size_t queue_rounds = 0;
  std::optional<uint64_t> history_bytes;  // Else by the number of series.
};

// Until SIGTERM, SIGINT or SIGHUP; returns which. `log` must stay usable afterwards.
int run_agent(const Plan& plan, const Log& log);

// Two rounds, a moment apart, so that the second has what is measured over an interval.
std::array<Round, 2> sample_once(const Plan& plan);

}  // namespace rackgauge::agent
