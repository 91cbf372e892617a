// What `doctor` found.
#pragma once

#include "result/envelope.h"

namespace rackgauge {

struct CheckResult {
  enum class State { kUnknown, kOk, kWarning, kFailed };  // kUnknown only if a saved file does not say.

  std::string name;
  State state = State::kUnknown;
  std::string detail;
  std::string remedy;
  RACKGAUGE_FIELDS(name, state, detail, or_null(remedy))
};

inline constexpr auto kCheckStates =
    std::to_array<Named<CheckResult::State>>({{"ok", CheckResult::State::kOk},
                                              {"warning", CheckResult::State::kWarning},
                                              {"failed", CheckResult::State::kFailed}});
constexpr const auto& names_of(CheckResult::State) { return kCheckStates; }

struct DoctorResult : Envelope {
  static constexpr std::string_view kName = "doctor";

  // A check that failed makes the status kFailed, without an `error`.
  void add(CheckResult check) {
    if (check.state == CheckResult::State::kFailed) status = Status::kFailed;
    checks.push_back(std::move(check));
  }

  std::vector<CheckResult> checks;
  RACKGAUGE_FIELDS(inherited<Envelope>(*this), checks)
};

}  // namespace rackgauge
