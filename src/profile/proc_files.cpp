#include "profile/proc_files.h"

#include <fmt/core.h>
#include <sys/uio.h>

#include "base/system_files.h"
#include "base/text.h"
#include "cpu/parsing.h"

namespace rackgauge::profile {

std::optional<TaskStatus> parse_task_status(std::string_view text) {
  TaskStatus status;
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> fields = split(line, '\t');
    if (fields.size() < 2 || fields[1].empty()) continue;
    const auto number = [&](size_t index) { return parse_number<uint32_t>(fields[index]).value_or(0); };
    if (fields[0] == "State:") status.state = fields[1].front();
    if (fields[0] == "Tgid:") status.pid = status.innermost_pid = static_cast<pid_t>(number(1));
    if (fields[0] == "NStgid:") status.innermost_pid = static_cast<pid_t>(number(fields.size() - 1));
    if (fields[0] == "PPid:") status.parent = static_cast<pid_t>(number(1));
    // The last of the four is the one that owns new files.
    if (fields[0] == "Uid:") status.user = number(fields.size() - 1);
  }
  return status.pid != 0 ? std::optional(status) : std::nullopt;
}

std::optional<TaskStatus> read_task_status(pid_t tid) {
  return parse_task_status(SystemFiles().read_proc(fmt::format("{}/status", tid)));
}

std::string read_maps(pid_t pid) {
  for (const std::string& tid : cpu::names_in(fmt::format("/proc/{}/task", pid))) {
    if (std::string maps = SystemFiles().read_proc(fmt::format("{}/task/{}/maps", pid, tid)); !maps.empty())
      return maps;
  }
  return "";
}

std::vector<cpu::MapRecord> parse_executable_maps(std::string_view text) {
  enum Field { kRange, kPermissions, kOffset, kDevice, kInode, kPath };
  std::vector<cpu::MapRecord> maps;
  // "7f2c4a428000-7f2c4a5bd000 r-xp 00028000 fe:00 1835 /usr/lib/libc.so.6"
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> fields = cpu::split_words(line);
    if (fields.size() < kPath || fields[kPermissions].find('x') == std::string_view::npos) continue;
    const std::vector<std::string_view> range = split(fields[kRange], '-');
    const std::optional<uint64_t> start = cpu::whole_number(range.front(), 16);
    const std::optional<uint64_t> end = cpu::whole_number(range.back(), 16);
    if (!start || !end || *end <= *start) continue;
    maps.push_back({*start, *end - *start, cpu::whole_number(fields[kOffset], 16).value_or(0),
                    cpu::whole_number(fields[kInode]).value_or(0),
                    fields.size() > kPath ? line.substr(fields[kPath].data() - line.data()) : ""});
  }
  return maps;
}

std::optional<Registers> parse_blocked_registers(std::string_view text) {
  // The call's number, its arguments if it is in one, and those two.
  const std::vector<std::string_view> words = cpu::split_words(text);
  if (words.size() < 3) return std::nullopt;
  const uint64_t stack_pointer = cpu::whole_number(words[words.size() - 2]).value_or(0);
  if (stack_pointer == 0) return std::nullopt;
  Registers registers;
  registers.set(kStackPointer, stack_pointer);
  registers.set(kProgramCounter, cpu::whole_number(words.back()).value_or(0));
  return registers;
}

std::optional<BlockedThread> look_at_blocked_thread(pid_t tid, size_t stack_bytes) {
  const std::string path = fmt::format("{0}/task/{0}/syscall", tid);
  const std::string before = SystemFiles().read_proc(path);
  const std::optional<Registers> registers = parse_blocked_registers(before);
  if (!registers) return std::nullopt;
  BlockedThread thread{monotonic_ns(), *registers, std::vector<std::byte>(stack_bytes)};
  const iovec ours{thread.stack.data(), stack_bytes};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is in the other process.
  const iovec theirs{reinterpret_cast<void*>(registers->get(kStackPointer).value_or(0)), stack_bytes};
  thread.stack.resize(std::max<ssize_t>(process_vm_readv(tid, &ours, 1, &theirs, 1, 0), 0));
  // If it has moved on, the copy is of another stack.
  if (SystemFiles().read_proc(path) != before) return std::nullopt;
  return thread;
}

}  // namespace rackgauge::profile
