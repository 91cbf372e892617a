// Follows each process's mappings, and turns its samples into lists of functions.
#pragma once

#include "profile/symbols/object_cache.h"
#include "profile/symbols/perf_map.h"

namespace rackgauge::profile {

struct Trace {
  TraceId id{};
  bool is_whole = false;
};

// A process that no record has introduced is read from /proc when it is first needed.
class Symbolizer {
 public:
  explicit Symbolizer(StackTable& table) : table_(table) {}

  void fork(pid_t pid, pid_t parent);
  void exec(pid_t pid);
  void map(pid_t pid, const cpu::MapRecord& map);
  void exit(pid_t pid);
  // Reads a process now, in case it ends before its samples are looked at.
  void introduce(pid_t pid) { process(pid); }
  void finish();

  Trace trace(pid_t pid, const cpu::SampleRecord& sample);
  // For a thread whose mappings cannot be known: it is exiting, or outside our PID namespace.
  Trace trace_of_kernel(const cpu::SampleRecord& sample);
  Trace trace(pid_t pid, const Registers& registers, std::span<const std::byte> stack);

  bool lacks_kernel_symbols() const { return kernel_symbols_ && kernel_symbols_->empty(); }

 private:
  struct CodeMapping {
    uint64_t file_start;  // The address that the file's first byte would have.
    std::shared_ptr<ObjectFile> file;
  };
  struct Process {
    pid_t parent = 0;
    Nanos born_unix = 0;  // 0 if it was there before.
    // An address in no mapping means that records were lost, or that a thread which is not followed mapped it.
    bool needs_reading = false;
    Deadline next_reading = Deadline::after(100 * kMillisecond);
    RangeMap<CodeMapping> mappings;
    std::optional<PerfMap> perf_map;
  };
  class ProcessCode;

  Process& process(pid_t pid);
  void add_mapping(pid_t pid, Process& process, const cpu::MapRecord& map);
  void add_kernel_frames(std::span<const uint64_t> callchain);
  bool add_user_frames(pid_t pid, const Registers& registers, std::span<const std::byte> stack);
  Trace end_trace(bool is_whole);

  StackTable& table_;
  ObjectCache objects_;
  std::unordered_map<pid_t, Process> processes_;
  std::optional<SymbolTable> kernel_symbols_;
  std::unordered_map<uint64_t, uint32_t> kernel_functions_;
  std::vector<uint32_t> frames_;  // Of the trace that is being made, leaf first.
};

}  // namespace rackgauge::profile
