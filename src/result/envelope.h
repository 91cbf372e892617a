// What every result has. A result is a plain struct that derives from Envelope, names its schema in `kName`, and lists
// its fields with RACKGAUGE_FIELDS.
#pragma once

#include "base/host_info.h"
#include "base/names.h"

namespace rackgauge {

enum class Status { kOk, kFailed, kInterrupted };

inline constexpr auto kStatuses = std::to_array<Named<Status>>(
    {{"ok", Status::kOk}, {"failed", Status::kFailed}, {"interrupted", Status::kInterrupted}});
constexpr const auto& names_of(Status) { return kStatuses; }

// How far a run had come.
enum class Phase {
  // Between two ends.
  kConnect,
  kHandshake,
  kSetup,
  kStepStart,
  kWarmUp,
  kMeasurement,
  kStepEnd,
  // Of a mesh.
  kStartUp,
  kScan,
  kRetests,
  kShutDown
};

inline constexpr auto kPhases = std::to_array<Named<Phase>>({{"connect", Phase::kConnect},
                                                             {"handshake", Phase::kHandshake},
                                                             {"setup", Phase::kSetup},
                                                             {"step start", Phase::kStepStart},
                                                             {"warm-up", Phase::kWarmUp},
                                                             {"measurement", Phase::kMeasurement},
                                                             {"step end", Phase::kStepEnd},
                                                             {"start-up", Phase::kStartUp},
                                                             {"scan", Phase::kScan},
                                                             {"retests", Phase::kRetests},
                                                             {"shut-down", Phase::kShutDown}});
constexpr const auto& names_of(Phase) { return kPhases; }

// An Error, as a result keeps it.
struct Failure {
  std::string message;
  std::string hint;
  ErrorCode code = ErrorCode::kOther;
  std::optional<Phase> phase;
  RACKGAUGE_FIELDS(message, hint, open_ended(code), if_set(phase))
};

struct Envelope {
  // Sets `status` and `error`. The first failure is the cause, so a later one changes nothing.
  void fail(const Error& cause, std::optional<Phase> phase = {}) {
    if (error) return;
    status = cause.kind() == ErrorKind::kInterrupted ? Status::kInterrupted : Status::kFailed;
    error = {cause.what(), cause.hint(), cause.code(), phase};
  }

  std::string schema;
  Status status = Status::kOk;  // A missed limit is still kOk. kFailed without an `error` is a damaged input.
  std::optional<Failure> error;
  std::string version;
  std::vector<std::string> command;  // As it was typed.
  HostInfo host;
  RACKGAUGE_FIELDS(schema, status, error, version, command, host)
};

// "rackgauge.bench/1".
inline std::string schema_of(std::string_view result_name) { return fmt::format("rackgauge.{}/1", result_name); }

}  // namespace rackgauge
