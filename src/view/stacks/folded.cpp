#include <map>

#include "base/safe_text.h"
#include "view/stacks/stacks.h"

namespace rackgauge {
namespace {

constexpr std::string_view kNamelessFrame = "[unknown]";

// The format has no escapes. FlameGraph's own scripts turn a name's ';' into ':' too.
std::string folded_frame(std::string_view name) {
  std::string frame = terminal_text(trim(name));
  std::ranges::replace(frame, ';', ':');
  return frame.empty() ? std::string(kNamelessFrame) : frame;
}

}  // namespace

void write_folded(const ProfileResult& profile, const Sink& sink) {
  std::vector<std::string> frames;
  frames.reserve(profile.functions.size());
  for (const ProfileResult::Function& function : profile.functions)
    frames.push_back(folded_frame(function.name) + (function.kind == FrameKind::kKernel ? "_[k]" : ""));

  const bool counts_samples = !profile.off_cpu && !profile.events.empty() && profile.events.front().unit == "ns";
  // Functions of different objects may share a name, so stacks that differ may give one line.
  std::map<std::string, uint64_t> weights;
  for (const ProfileResult::Stack& stack : profile.stacks) {
    if ((stack.state != ThreadState::kRunning) != profile.off_cpu) continue;
    std::string line = folded_frame(stack.thread);
    for (const uint32_t frame : stack.frames) line.append(";").append(frames[frame]);
    if (stack.state == ThreadState::kRunnable)
      line += ";[waiting for a CPU]";
    else if (stack.frames.empty())
      line.append(";").append(kNamelessFrame);
    weights[std::move(line)] += counts_samples ? stack.samples : ProfileResult::weight_of(stack);
  }

  constexpr size_t kPieceBytes = 1 << 16;
  std::string piece;
  for (const auto& [line, sum] : weights) {
    const uint64_t weight = profile.off_cpu ? (sum + 500) / 1000 : sum;
    if (weight > 0) piece += fmt::format("{} {}\n", line, weight);
    if (piece.size() >= kPieceBytes) sink(std::exchange(piece, {}));
  }
  if (!piece.empty()) sink(piece);
}

}  // namespace rackgauge
