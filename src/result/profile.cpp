#include "result/profile.h"

namespace rackgauge {
namespace {

// "cpu/cycles/u" and "cycles:u" are both cycles.
std::optional<size_t> position_of_event(const ProfileResult& profile, std::initializer_list<std::string_view> names) {
  for (size_t index = 0; index < profile.events.size(); ++index) {
    const std::string name = to_lower(profile.events[index].name);
    const std::vector<std::string_view> parts = split(name, '/');
    const std::string_view bare = parts.size() > 1 ? parts[1] : split(name, ':').front();
    if (!profile.events[index].unavailable && std::ranges::count(names, bare) > 0) return index;
  }
  return std::nullopt;
}

}  // namespace

void ProfileResult::check_references() const {
  const auto require = [](bool holds, std::string_view what) {
    if (!holds) throw Error(fmt::format("the profile is damaged: {}", what), "record the profile again");
  };
  for (const Function& function : functions)
    require(!function.object || *function.object < objects.size(), "a function's object is missing");
  for (const Stack& stack : stacks) {
    require(std::ranges::all_of(stack.frames, [&](uint32_t frame) { return frame < functions.size(); }),
            "a stack's function is missing");
    require(stack.counts.size() == (stack.state == ThreadState::kRunning ? events.size() : 0) && stack.wait_ns >= 0,
            "a stack's figures do not fit its state");
  }
  for (const Thread& thread : threads) {
    for (const Slice& slice : thread.slices)
      require(!slice.stack || *slice.stack < stacks.size(), "a slice's stack is missing");
  }
}

TopFunctions top_functions(const ProfileResult& profile, bool off_cpu) {
  TopFunctions top;
  top.rows.resize(profile.functions.size());
  std::vector<const ProfileResult::Stack*> last_seen_in(profile.functions.size());
  for (const ProfileResult::Stack& stack : profile.stacks) {
    if ((stack.state != ThreadState::kRunning) != off_cpu) continue;
    const uint64_t weight = ProfileResult::weight_of(stack);
    top.weight += weight;
    if (stack.frames.empty()) continue;
    uint32_t leaf = off_cpu ? stack.frames.front() : stack.frames.back();
    for (const uint32_t frame : stack.frames) {
      if (off_cpu && profile.functions[frame].kind != FrameKind::kKernel) leaf = frame;
      if (std::exchange(last_seen_in[frame], &stack) == &stack) continue;
      top.rows[frame].function = frame;
      top.rows[frame].total += weight;
      if (stack.state == ThreadState::kRunnable) top.rows[frame].runnable += weight;
    }
    FunctionTotals& row = top.rows[leaf];
    row.self += weight;
    row.counts.resize(stack.counts.size());
    std::ranges::transform(row.counts, stack.counts, row.counts.begin(), std::plus());
  }
  std::erase_if(top.rows, [&](const FunctionTotals& row) {
    // Every wait ends in the scheduler, so the kernel's frames would fill the top of the list.
    return row.total == 0 || (off_cpu && row.self == 0 && profile.functions[row.function].kind == FrameKind::kKernel);
  });
  std::ranges::stable_sort(top.rows, std::greater(), [&](const FunctionTotals& row) {
    return off_cpu ? std::pair(row.total, row.self) : std::pair(row.self, row.total);
  });
  return top;
}

std::optional<double> ipc_of(const ProfileResult& profile, std::span<const uint64_t> counts) {
  const std::optional<size_t> cycles = position_of_event(
      profile, {"cycles", "cpu-cycles", "cpu_cycles", "cpu_clk_unhalted.thread", "ls_not_halted_cyc"});
  const std::optional<size_t> instructions =
      position_of_event(profile, {"instructions", "inst_retired", "inst_retired.any", "ex_ret_instr"});
  if (!cycles || !instructions || counts.size() != profile.events.size() || counts[*cycles] == 0) return std::nullopt;
  return static_cast<double>(counts[*instructions]) / static_cast<double>(counts[*cycles]);
}

}  // namespace rackgauge
