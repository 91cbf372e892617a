// The PyTorch processes that poll the agent, and the trace that each has been asked for.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/time.h"

namespace rackgauge::agent {

struct Poll {
  std::string address;
  pid_t pid = 0;  // As the kernel tells us; 0 if the process is not in our pid namespace or below it.
  uid_t uid = 0;
  int64_t job = 0;
  std::vector<int32_t> lineage;  // As the process sees them: its own pid first, then its ancestors'.
  bool is_idle = false;
};

struct Process {
  int64_t pid = 0;
  int64_t own_pid = 0;  // They differ in a container.
  int64_t uid = 0;
  int64_t job = 0;
  std::string state;       // "idle", "waiting" (for its next poll) or "tracing".
  std::string waiting_id;  // Of the request that it has yet to take.
  std::string trace_id;    // Of the last that it took.
  bool was_busy = false;   // At some poll since then.
  int64_t idle_polls = 0;  // In a row, since then.
};

struct Selection {
  std::set<int64_t> pids;  // Of processes or their ancestors. Empty for all.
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
  // Returns the config that waits for it, if it can take one. That waits on until handed_over().
  std::string poll(const Poll& poll, Nanos now);
  void handed_over(const std::string& address);

  std::vector<Process> select(const Selection& selection, Nanos now);
  // Throws if the config is too long.
  Triggered trigger(const Selection& selection, const std::string& config, Nanos now);
  void withdraw(std::optional<uid_t> owner, const std::set<std::string>& trace_ids);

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

  void forget_the_dead(Nanos now);
  // In the order of their pids.
  std::vector<Entry*> choose(const Selection& selection, Nanos now);

  std::map<std::string, Entry> entries_;
  std::map<uid_t, size_t> entries_of_user_;
  Nanos next_sweep_ = 0;
  uint64_t next_trace_id_ = unix_ns() / kMicrosecond;
};

}  // namespace rackgauge::agent
