#include "bench/culprits/process_table.h"

#include "base/safe_text.h"
#include "base/text.h"
#include "cpu/parsing.h"

namespace rackgauge {
namespace {

constexpr size_t kMostProcesses = 65'536;
constexpr size_t kMostExitedProcesses = 8192;
constexpr Nanos kYouth = kSecond;
constexpr uint64_t kManyChildren = 8;
// A reused pid can close a loop of parents.
constexpr int kMostGenerations = 16;

}  // namespace

std::string ProcessTable::read_name(pid_t pid) const {
  return files_ ? terminal_text(files_->read_proc(std::to_string(pid) + "/comm")) : "";
}

void ProcessTable::read_all() {
  if (!files_) return;
  for (const std::string& entry : cpu::names_in(files_->procfs)) {
    const std::optional<pid_t> pid = parse_number<pid_t>(entry);
    if (!pid || processes_.size() >= kMostProcesses) continue;
    if (std::string name = read_name(*pid); !name.empty()) processes_[*pid] = {std::move(name)};
  }
}

ProcessTable::Process& ProcessTable::find_or_read(pid_t pid) {
  const auto [entry, is_new] = processes_.try_emplace(pid);
  if (is_new) entry->second.name = read_name(pid);
  return entry->second;
}

void ProcessTable::note_exit(pid_t pid) {
  const auto process = processes_.find(pid);
  if (process == processes_.end()) return;
  process->second.has_exited = true;
  exited_.push_back(pid);
  if (exited_.size() <= kMostExitedProcesses) return;
  // Its pid may have gone to a new process.
  const auto oldest = processes_.find(exited_.front());
  if (oldest != processes_.end() && oldest->second.has_exited) processes_.erase(oldest);
  exited_.pop_front();
}

void ProcessTable::take(const cpu::Record& record) {
  // The entries of processes whose exits were lost would pile up.
  if (processes_.size() > kMostProcesses) processes_.clear();
  if (const auto* named = std::get_if<cpu::NameRecord>(&record.body)) {
    if (named->pid > 0 && named->pid == named->tid) processes_[named->pid].name = terminal_text(named->name);
    return;
  }
  const auto* task = std::get_if<cpu::TaskRecord>(&record.body);
  if (task == nullptr || task->pid <= 0 || task->pid != task->tid) return;
  if (task->is_exit) return note_exit(task->pid);
  Process& parent = find_or_read(task->parent_pid);
  ++parent.children;
  processes_[task->pid] = {parent.name, task->parent_pid, record.time};
}

ProcessIdentity ProcessTable::identify(pid_t pid, Nanos now) {
  if (processes_.size() > kMostProcesses) processes_.clear();
  ProcessIdentity identity{find_or_read(pid).name, pid};
  for (int generation = 0; generation < kMostGenerations; ++generation) {
    const Process& process = find_or_read(identity.owner);
    if (process.parent <= 0 || now - process.born >= kYouth || process.children >= kManyChildren) break;
    identity.owner = process.parent;
  }
  return identity;
}

}  // namespace rackgauge
