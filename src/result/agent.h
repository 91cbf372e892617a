// rackgauge.agent/1: a line of the agent's recording or history, or the document of `agent --once`.
#pragma once

#include "base/json/value.h"
#include "base/time.h"
#include "result/envelope.h"

namespace rackgauge {

// A source that gives no series reports the last of these states that applies.
enum class SourceState : uint8_t {
  kOk,
  kAbsent,     // The machine has nothing of the kind.
  kForbidden,  // This user may not read it.
  kFailed,
  kStale,  // It does not answer.
};

inline constexpr auto kSourceStates = std::to_array<Named<SourceState>>({{"ok", SourceState::kOk},
                                                                         {"absent", SourceState::kAbsent},
                                                                         {"forbidden", SourceState::kForbidden},
                                                                         {"failed", SourceState::kFailed},
                                                                         {"stale", SourceState::kStale}});
constexpr const auto& names_of(SourceState) { return kSourceStates; }

struct SourceSample {
  std::string name;
  std::optional<SourceState> state;
  std::string reason;  // Why it is not ok; or, if it is, the first thing that could not be read.
  Nanos monotonic_ns = 0;
  // Only `agent --once` gives these two.
  std::optional<uint64_t> errors;
  std::optional<Nanos> duration_ns;
  Dictionary<double> values;  // By series, as in `name{label="value"}`. A null in the file reads as NaN.
  RACKGAUGE_FIELDS(name, state, or_null(reason), or_null(monotonic_ns), if_set(errors), if_set(duration_ns), values)
};

// Of the envelope, a recorded line has only `schema`, `status`, and the host's name and boot id. A time of 0 is
// unknown.
struct AgentSample : Envelope {
  static constexpr std::string_view kName = "agent";

  Nanos unix_ns = 0;
  Nanos monotonic_ns = 0;
  Dictionary<JsonValue> dynolog_keys;
  std::vector<SourceSample> sources;
  RACKGAUGE_FIELDS(inherited<Envelope>(*this), or_null(unix_ns), or_null(monotonic_ns), flattened(dynolog_keys),
                   sources)
};

// The family's name: a series' key without its labels.
constexpr std::string_view metric_name(std::string_view series) { return series.substr(0, series.find('{')); }

// Whether a recorded series only grows, so that its rate is what to show. A recording stores no types, since they would
// double its size, so every reader uses this rule. Counters end in _total, except those that keep node_exporter's names
// for /proc/vmstat and /proc/net. A driver's ethtool statistics may be either, and are taken for gauges.
constexpr bool is_counter(std::string_view series) {
  const std::string_view name = metric_name(series);
  return name.ends_with("_total") || name.starts_with("node_vmstat_") ||
         (name.starts_with("node_netstat_") && name != "node_netstat_Tcp_CurrEstab" &&
          name != "node_netstat_Ip_Forwarding");
}

// rackgauge.trace-list/1 and trace-pytorch/1. docs/reference/traces.md describes them.
struct ProcessId {
  int64_t pid = 0;      // 0 if it is outside the agent's pid namespace.
  int64_t own_pid = 0;  // As it sees itself, which differs in a container.
  int64_t uid = 0;
  int64_t job = 0;  // Slurm's.
  RACKGAUGE_FIELDS(or_null(pid), own_pid, uid, or_null(job))
};

struct PytorchProcess : ProcessId {
  std::string trace_id;    // Of the last request that it took.
  std::string waiting_id;  // Of the request that it has yet to take.
  std::string state;       // "idle", "waiting" (for its next poll) or "tracing".
  RACKGAUGE_FIELDS(inherited<ProcessId>(*this), or_null(trace_id), or_null(waiting_id), state)
};

struct TraceListResult : Envelope {
  static constexpr std::string_view kName = "trace-list";

  std::vector<PytorchProcess> processes;
  RACKGAUGE_FIELDS(inherited<Envelope>(*this), processes)
};

struct PytorchTrace : ProcessId {
  std::string trace_id;  // Empty if the process was not asked.
  std::string file;      // Empty if none was written.
  uint64_t size_bytes = 0;
  std::string note;    // What is odd about the file.
  std::string reason;  // Why there is none.
  RACKGAUGE_FIELDS(inherited<ProcessId>(*this), or_null(trace_id), or_null(file), or_null(size_bytes), or_null(note),
                   if_set(reason))
};

// Its status is kFailed unless every process wrote a file.
struct TracePytorchResult : Envelope {
  static constexpr std::string_view kName = "trace-pytorch";

  std::vector<PytorchTrace> traces;
  RACKGAUGE_FIELDS(inherited<Envelope>(*this), traces)
};

}  // namespace rackgauge
