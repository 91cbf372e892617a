// What /proc tells of tasks that were there before the profile began, or that the kernel will not sample for us.
#pragma once

#include <vector>

#include "cpu/sample/records.h"
#include "profile/unwind/registers.h"

namespace rackgauge::profile {

struct TaskStatus {
  pid_t pid = 0;            // Of its process.
  pid_t innermost_pid = 0;  // The same, as its own PID namespace numbers it.
  pid_t parent = 0;
  uid_t user = 0;
  char state = 0;  // 'R' if it runs or could, 'Z' if it has ended.
};

std::optional<TaskStatus> parse_task_status(std::string_view text);
// Nothing if there is no such thread.
std::optional<TaskStatus> read_task_status(pid_t tid);

// The text of /proc/PID/maps; or of another thread's, if the first has ended.
std::string read_maps(pid_t pid);
// Its executable mappings. Their paths point into `text`.
std::vector<cpu::MapRecord> parse_executable_maps(std::string_view text);

// The stack pointer and program counter of /proc/PID/syscall. Nothing if the thread runs, or is the kernel's own.
std::optional<Registers> parse_blocked_registers(std::string_view text);

struct BlockedThread {
  Nanos time = 0;  // When it was seen.
  Registers registers;
  std::vector<std::byte> stack;
};

// Looks at a thread without stopping it. Nothing unless it is blocked, and we have the right to trace it.
std::optional<BlockedThread> look_at_blocked_thread(pid_t tid, size_t stack_bytes);

}  // namespace rackgauge::profile
