// The records of a perf event's ring, as linux/perf_event.h lays them out. Their spans and views point into the bytes
// that were parsed.
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <optional>
#include <span>
#include <string_view>
#include <variant>

#include "base/time.h"

namespace rackgauge::cpu {

// PERF_FORMAT_LOST, of Linux 6.0, which older headers lack.
inline constexpr uint64_t kFormatLost = 1U << 4;

// What the event's sample_type did not ask for is 0 or empty.
struct SampleRecord {
  uint64_t period = 0;
  // Each member's total, with PERF_FORMAT_GROUP. With kFormatLost, its lost records follow each.
  std::span<const uint64_t> group_words;
  std::span<const uint64_t> callchain;  // Leaf first, with PERF_CONTEXT_* markers.
  std::span<const std::byte> raw;       // A tracepoint's fields.
  uint64_t registers_abi = PERF_SAMPLE_REGS_ABI_NONE;
  std::span<const uint64_t> user_registers;  // One for each bit of sample_regs_user. A kernel thread has none.
  std::span<const std::byte> user_stack;     // From the stack pointer up, as far as it could be read.
};

// The record's thread left its CPU, or came onto it.
struct SwitchRecord {
  bool is_out = false;
  bool was_preempted = false;  // It left while it could still run.
  // The thread that follows, or that came before. Only an event on a whole CPU tells it; 0 is the idle task.
  pid_t other_pid = -1;
  pid_t other_tid = -1;
};

// The record's process mapped executable memory.
struct MapRecord {
  uint64_t start = 0;
  uint64_t length = 0;
  uint64_t file_offset = 0;
  uint64_t inode = 0;
  std::string_view path;
};

// A thread got a name.
struct NameRecord {
  pid_t pid = 0;
  pid_t tid = 0;
  std::string_view name;
  bool is_exec = false;  // Its process has lost its maps too.
};

// A thread began or ended.
struct TaskRecord {
  bool is_exit = false;
  pid_t pid = 0;
  pid_t parent_pid = 0;
  pid_t tid = 0;
  pid_t parent_tid = 0;
};

// The ring was full.
struct LostRecord {
  uint64_t records = 0;
};

// Samples came faster than kernel.perf_event_max_sample_rate, so the kernel paused the event, or it now goes on.
struct ThrottleRecord {
  bool begins = false;
};

struct Record {
  // The thread that was running. 0 is the idle task, or a thread outside our PID namespace; -1 is one that is exiting.
  pid_t pid = 0;
  pid_t tid = 0;
  Nanos time = 0;
  std::variant<SampleRecord, SwitchRecord, MapRecord, NameRecord, TaskRecord, LostRecord, ThrottleRecord> body;
};

// `attributes` are those of open_recording_event(), and `bytes` are aligned to 8. Nothing for a record of another type,
// or one that is cut short. sample_type may have TID, TIME, PERIOD, READ, CALLCHAIN, RAW, REGS_USER and
// STACK_USER.
std::optional<Record> parse_record(std::span<const std::byte> bytes, const perf_event_attr& attributes);

}  // namespace rackgauge::cpu
