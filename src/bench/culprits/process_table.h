// The names and parents of a host's processes, kept for a while after they have exited.
#pragma once

#include <deque>
#include <unordered_map>

#include "base/system_files.h"
#include "cpu/sample/records.h"

namespace rackgauge {

struct ProcessIdentity {
  std::string name;  // Empty if it is not known.
  // The process itself, unless it is young. Then it is the nearest ancestor that is old or has started many others, so
  // that a series of short processes has one owner.
  pid_t owner = 0;
};

class ProcessTable {
 public:
  // Without `files`, only records give names.
  explicit ProcessTable(std::optional<SystemFiles> files) : files_(std::move(files)) {}

  // Reads the name of every process in /proc. One that exits later leaves no record of its name.
  void read_all();
  // Takes a fork, an exit or a new name, in order of time.
  void take(const cpu::Record& record);
  ProcessIdentity identify(pid_t pid, Nanos now);

 private:
  struct Process {
    std::string name;
    pid_t parent = 0;  // 0 unless its fork was seen.
    Nanos born = 0;
    uint64_t children = 0;
    bool has_exited = false;
  };

  Process& find_or_read(pid_t pid);
  std::string read_name(pid_t pid) const;
  void note_exit(pid_t pid);

  std::optional<SystemFiles> files_;
  std::unordered_map<pid_t, Process> processes_;
  std::deque<pid_t> exited_;  // Oldest first.
};

}  // namespace rackgauge
