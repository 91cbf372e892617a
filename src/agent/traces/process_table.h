// The PyTorch processes that poll the agent, and the trace that each has been asked for.
#pragma once

#include <sys/types.h>

#include <map>

#include "result/agent.h"

namespace rackgauge::agent {

struct Poll {
  std::string address;
  pid_t pid = 0;  // As the kernel tells us; 0 if the process is not in our pid namespace or below it.
  uid_t uid = 0;
  int64_t job = 0;
  std::vector<int32_t> lineage;  // As the process sees them: its own pid first, then its ancestors'.
  bool is_idle = false;
};

// As the control socket sends it: with the progress of its trace, and with no nulls.
struct Process : PytorchProcess {
  bool was_busy = false;   // At some poll since it took its last request.
  int64_t idle_polls = 0;  // In a row, since then.
  RACKGAUGE_FIELDS(pid, own_pid, uid, job, state, waiting_id, trace_id, was_busy, idle_polls)
};

struct Selection {
  std::vector<int64_t> pids;  // Of processes or their ancestors. Empty for all.
  std::optional<int64_t> job;
  std::optional<uid_t> owner;
  size_t limit = SIZE_MAX;
  bool by_own_pids = false;  // As each process reports them, in its pid namespace. Else they are of ours.
};

struct Triggered {
  std::vector<Process> matched;
  std::vector<Process> started;
  size_t busy = 0;
};

class ProcessTable {
 public:
  // Notes a poll. Returns the config that waits for the process, if it is idle. The config stays until
  // mark_delivered().
  std::string poll(const Poll& poll, Nanos now);
  void mark_delivered(const std::string& address);

  std::vector<Process> select(const Selection& selection, Nanos now);
  // Throws if the config is too long.
  Triggered trigger(const Selection& selection, const std::string& config, Nanos now);
  void withdraw(std::optional<uid_t> owner, const std::vector<std::string>& trace_ids);

 private:
  struct Entry {
    Process summary() const;

    Poll poll;
    Nanos seen = 0;
    std::string config;
    std::string waiting_id;
    std::string trace_id;
    bool was_busy = false;
    int64_t idle_polls = 0;
  };

  void remove_dead(Nanos now);
  // In the order of their pids.
  std::vector<Entry*> choose(const Selection& selection, Nanos now);

  std::map<std::string, Entry> entries_;
  std::map<uid_t, size_t> entries_of_user_;
  Nanos next_sweep_ = 0;
  uint64_t next_trace_id_ = unix_ns() / kMicrosecond;
};

}  // namespace rackgauge::agent
