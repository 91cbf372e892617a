#pragma once

#include <map>

#include "agent/round.h"

namespace rackgauge::agent {

// Decides which samples the log gets a line for.
class StateLog {
 public:
  // True for a source's first sample, and for each change of its state. Within one state, as when one GPU of eight is
  // lost, true when errors begin, end or change their reason, but at most once a minute.
  bool is_news(const sources::Sample& sample) {
    const auto [found, is_new] = sources_.try_emplace(sample.source);
    Logged& logged = found->second;
    const bool has_errors = std::exchange(logged.errors, sample.costs.errors) < sample.costs.errors;
    const std::string_view trouble = has_errors ? std::string_view(sample.reason) : "";
    if (!is_new && logged.state == sample.state) {
      if (trouble == logged.trouble || sample.monotonic_ns < logged.quiet_until) return false;
      logged.quiet_until = sample.monotonic_ns + kMinute;
    }
    logged.state = sample.state;
    logged.trouble = trouble;
    return true;
  }

 private:
  struct Logged {
    sources::State state = sources::State::kOk;
    std::string trouble;
    uint64_t errors = 0;
    Nanos quiet_until = 0;
  };

  std::map<std::string_view, Logged> sources_;
};

}  // namespace rackgauge::agent
