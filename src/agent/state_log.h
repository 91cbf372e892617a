#pragma once

#include <map>

#include "agent/sample_batch.h"

namespace rackgauge::agent {

// Decides which samples the log gets a line for.
class StateLog {
 public:
  // True for a source's first sample, and for each change of its state. Within one state, as when one GPU of eight is
  // lost, true when errors begin, end or change their reason, but at most once a minute.
  bool should_log(const sources::Sample& sample) {
    const auto [found, is_new] = sources_.try_emplace(sample.source);
    Logged& logged = found->second;
    const bool has_errors = std::exchange(logged.errors, sample.costs.errors) < sample.costs.errors;
    const std::string_view error_reason = has_errors ? std::string_view(sample.reason) : "";
    if (!is_new && logged.state == sample.state) {
      if (error_reason == logged.error_reason || sample.monotonic_ns < logged.quiet_until) return false;
      logged.quiet_until = sample.monotonic_ns + kMinute;
    }
    logged.state = sample.state;
    logged.error_reason = error_reason;
    return true;
  }

 private:
  struct Logged {
    SourceState state = SourceState::kOk;
    std::string error_reason;
    uint64_t errors = 0;
    Nanos quiet_until = 0;
  };

  std::map<std::string_view, Logged> sources_;
};

}  // namespace rackgauge::agent
