// rackgauge.trace-list/1 and trace-pytorch/1. docs/traces.md describes them.
#pragma once

#include "result/envelope.h"

namespace rackgauge {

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
