#pragma once

#include <string>
#include <vector>

#include "base/machine.h"

namespace rackgauge {

struct CheckResult {
  enum class State { kOk, kWarning, kFailed };

  std::string name;
  State state = State::kOk;
  std::string detail;
  std::string remedy;
};

// Tries what the commands need of this machine, including a short run on each transport.
std::vector<CheckResult> check_machine(const Machine& machine, const SystemFiles& files);

// The part of that which `stat` needs.
std::vector<CheckResult> check_counters(const SystemFiles& files);

}  // namespace rackgauge
