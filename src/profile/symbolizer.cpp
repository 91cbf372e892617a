#include "profile/symbolizer.h"

#include "base/system_files.h"
#include "profile/proc_files.h"

namespace rackgauge::profile {

class Symbolizer::ProcessCode final : public CodeMap {
 public:
  ProcessCode(pid_t pid, Process& process, StackTable& table) : pid_(pid), process_(process), table_(table) {}

  bool holds_code(uint64_t address) const override { return process_.mappings.find(address) != nullptr; }

  CodeSite site(uint64_t address) override {
    const CodeMapping* mapping = process_.mappings.find(address);
    if (mapping == nullptr) {
      process_.needs_reading = process_.next_reading.expired();
      return {table_.function(std::nullopt, "", FrameKind::kUser)};
    }
    if (mapping->file) return mapping->file->site(address - mapping->file_start, table_);
    if (!process_.perf_map) process_.perf_map.emplace(pid_, process_.born_unix);
    return {process_.perf_map->function(address, table_)};
  }

 private:
  pid_t pid_;
  Process& process_;
  StackTable& table_;
};

Symbolizer::Process& Symbolizer::process(pid_t pid) {
  const auto [entry, is_new] = processes_.try_emplace(pid);
  Process& process = entry->second;
  if (std::exchange(process.needs_reading, false) || is_new) {
    process.next_reading = Process().next_reading;
    const std::string maps = read_maps(pid);
    for (const cpu::MapRecord& map : parse_executable_maps(maps)) add_mapping(pid, process, map);
  }
  return process;
}

void Symbolizer::add_mapping(pid_t pid, Process& process, const cpu::MapRecord& map) {
  process.mappings.insert(map.start, map.length,
                          {map.start - map.file_offset, objects_.open(map, pid, process.parent)});
}

void Symbolizer::fork(pid_t pid, pid_t parent) {
  exit(pid);
  // The records come within moments of the fork, and a perf map's age is judged with more slack than that.
  Process child{.parent = parent, .born_unix = unix_ns(), .mappings = process(parent).mappings};
  processes_[pid] = std::move(child);
}

void Symbolizer::exec(pid_t pid) {
  Process& process = processes_[pid];
  if (process.perf_map) process.perf_map->finish(table_);
  process = {.parent = process.parent, .born_unix = process.born_unix};
}

void Symbolizer::map(pid_t pid, const cpu::MapRecord& map) { add_mapping(pid, process(pid), map); }

void Symbolizer::exit(pid_t pid) {
  const auto ended = processes_.extract(pid);
  if (!ended) return;
  if (std::optional<PerfMap>& perf_map = ended.mapped().perf_map) perf_map->finish(table_);
}

void Symbolizer::finish() {
  while (!processes_.empty()) exit(processes_.begin()->first);
}

void Symbolizer::add_kernel_frames(std::span<const uint64_t> callchain) {
  for (const uint64_t entry : callchain) {
    if (entry >= static_cast<uint64_t>(PERF_CONTEXT_MAX)) continue;
    // All but the first are return addresses.
    const uint64_t address = entry - (frames_.empty() ? 0 : 1);
    if (!kernel_symbols_) kernel_symbols_ = SymbolTable::from_kallsyms(SystemFiles().read_proc("kallsyms"));
    const auto [known, is_new] = kernel_functions_.try_emplace(address);
    if (is_new) {
      known->second =
          table_.function(table_.object({.path = "[kernel]"}), kernel_symbols_->find(address), FrameKind::kKernel);
    }
    // Without names, one frame says all that there is to say.
    if (frames_.empty() || !kernel_symbols_->empty()) frames_.push_back(known->second);
  }
}

bool Symbolizer::add_user_frames(pid_t pid, const Registers& registers, std::span<const std::byte> stack) {
  ProcessCode code(pid, process(pid), table_);
  return unwind(registers, stack, code, frames_);
}

Trace Symbolizer::end_trace(bool is_whole) {
  if (!is_whole) frames_.push_back(table_.marker("[truncated]"));
  const Trace trace{table_.trace(frames_), is_whole};
  frames_.clear();
  return trace;
}

Trace Symbolizer::trace(pid_t pid, const cpu::SampleRecord& sample) {
  add_kernel_frames(sample.callchain);
  // A thread of the kernel has no user mode, and nor has one that is exiting.
  if (sample.user_registers.empty()) return end_trace(!frames_.empty());
  const Registers registers = Registers::from_sample(sample.user_registers);
  if (sample.registers_abi == PERF_SAMPLE_REGS_ABI_64)
    return end_trace(add_user_frames(pid, registers, sample.user_stack));
  // A 32-bit program numbers its registers otherwise, so only its leaf is known.
  add_user_frames(pid, registers, {});
  return end_trace(false);
}

Trace Symbolizer::trace_of_kernel(const cpu::SampleRecord& sample) {
  add_kernel_frames(sample.callchain);
  if (frames_.empty() || !sample.user_stack.empty()) frames_.push_back(table_.marker("[user mode]"));
  return end_trace(true);
}

Trace Symbolizer::trace(pid_t pid, const Registers& registers, std::span<const std::byte> stack) {
  return end_trace(add_user_frames(pid, registers, stack));
}

}  // namespace rackgauge::profile
