#pragma once

#include <optional>

#include "base/error.h"
#include "result/judgement.h"

namespace rackgauge::cli {

enum ExitStatus : int {
  kExitDone = 0,
  kExitFailed = 1,
  kExitUsage = 2,
  kExitLimitMissed = 3,
  kExitInconclusive = 4,
  kExitInterrupted = 130
};

inline ExitStatus exit_status_of(std::optional<Outcome> outcome) {
  if (outcome == Outcome::kFail) return kExitLimitMissed;
  return outcome == Outcome::kInconclusive ? kExitInconclusive : kExitDone;
}

inline ExitStatus exit_status_of(const Error& error) {
  if (error.kind() == ErrorKind::kUsage) return kExitUsage;
  return error.kind() == ErrorKind::kInterrupted ? kExitInterrupted : kExitFailed;
}

}  // namespace rackgauge::cli
