// Names for generated code, which a runtime writes to /tmp/perf-PID.map: a start and a size in hexadecimal, and a name.
#pragma once

#include "base/fd.h"
#include "profile/stack_table.h"
#include "profile/symbols/range_map.h"

namespace rackgauge::profile {

// Adds each whole line, and returns how many bytes those took. Lines of another form are passed over.
size_t parse_perf_map(std::string_view text, RangeMap<std::string>& names);

class PerfMap {
 public:
  // A file that was last written before `born_unix` is an earlier process's.
  PerfMap(pid_t pid, Nanos born_unix);

  // A placeholder if the file does not name the address yet.
  uint32_t function(uint64_t address, StackTable& table);
  // Resolves the placeholders, for runtimes that write their map late or as they exit.
  void finish(StackTable& table);

 private:
  void open();
  // Until the file is complete, a line without an end may be half written.
  void read_new_lines(bool is_complete);
  std::optional<uint32_t> look_up(uint64_t address, StackTable& table) const;

  pid_t pid_;
  Nanos born_unix_;
  std::string path_;  // As the process sees it.
  uid_t owner_;
  Fd file_;
  off_t parsed_bytes_ = 0;
  RangeMap<std::string> names_;
  std::unordered_map<uint64_t, uint32_t> placeholders_;
};

}  // namespace rackgauge::profile
