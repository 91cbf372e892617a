// scontrol quotes nothing. It prints the fields that Slurm fills in, then Reason, Comment and Extra, which hold
// whatever someone typed. So nothing after the first of those three is taken for a field.
#include "check/node/schedulers/slurm_node.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"

namespace rackgauge::node {
namespace {

constexpr std::string_view kStateField = "State=";
constexpr std::string_view kReasonField = "Reason=";

// The size of the text if no word starts with `field`.
size_t find_slurm_field(std::string_view shown, std::string_view field) {
  size_t at = shown.find(field);
  while (at != std::string_view::npos && at > 0 && shown[at - 1] != ' ' && shown[at - 1] != '\n')
    at = shown.find(field, at + 1);
  return std::min(at, shown.size());
}

std::string_view take_slurm_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

// Slurm adds "[user@time]" to a reason's first line, and indents the others to stand below it.
std::string read_slurm_reason(std::string_view text) {
  constexpr std::string_view kIndent = "          ";
  std::string_view first = take_slurm_line(text);
  const size_t stamp = first.rfind(" [");
  if (stamp != std::string_view::npos && trim(first).ends_with(']') && first.find('@', stamp) != std::string_view::npos)
    first = first.substr(0, stamp);
  std::string reason(first == "(null)" ? "" : first);
  while (text.starts_with(kIndent)) reason.append("\n").append(take_slurm_line(text).substr(kIndent.size()));
  return reason;
}

bool has_state_starting(std::string_view state, std::string_view start) {
  return std::ranges::any_of(split(state, '+'), [&](std::string_view word) { return word.starts_with(start); });
}

}  // namespace

SlurmNode SlurmNode::parse(std::string_view shown) {
  const size_t reason_at = find_slurm_field(shown, kReasonField);
  const size_t typed_at = std::min({reason_at, find_slurm_field(shown, "Comment="), find_slurm_field(shown, "Extra=")});
  std::string_view state = shown.substr(0, typed_at);
  state.remove_prefix(std::min(find_slurm_field(state, kStateField) + kStateField.size(), state.size()));
  SlurmNode node{.state = std::string(state.substr(0, state.find_first_of(" \n")))};
  if (node.state.empty()) {
    throw Error("'scontrol show node' gave no State",
                "run that command by hand, and unset any variable that changes its format");
  }
  if (reason_at == typed_at && reason_at < shown.size())
    node.reason = read_slurm_reason(shown.substr(reason_at + kReasonField.size()));
  return node;
}

bool SlurmNode::is_drained() const { return has_state_starting(state, "DRAIN"); }

bool SlurmNode::is_out_of_service() const {
  constexpr auto kStarts =
      std::to_array<std::string_view>({"DOWN", "FAIL", "ERROR", "FUTURE", "INVAL", "MAINT", "REBOOT", "POWER"});
  // Older releases mark maintenance, reboots and power saving with a sign after the state.
  constexpr std::string_view kSigns = "$@^#~%!";
  return state.find_first_of(kSigns) != std::string::npos ||
         std::ranges::any_of(kStarts, [&](std::string_view start) { return has_state_starting(state, start); });
}

}  // namespace rackgauge::node
