#include "mesh/launch/launcher_output.h"

#include <algorithm>
#include <array>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "mesh/launch/announcements.h"

namespace rackgauge::mesh {
namespace {

constexpr size_t kLongestLauncherLine = 64 * kKiB;
constexpr size_t kMostNoticeBytes = 4 * kKiB;

// Open MPI puts a notice between rules of dashes, on standard error, or before any rank has started, on either
// stream. Hydra draws three rules, on standard output, and starts each line between them with '='.
bool is_open_mpi_rule(std::string_view line) {
  constexpr size_t kShortestRule = 50;
  return line.size() >= kShortestRule && line.find_first_not_of('-') == std::string_view::npos;
}

bool is_unframed_notice(std::string_view line) {
  constexpr auto kStarts =
      std::to_array<std::string_view>({"==========", "=   ", "[mpiexec@", "[proxy:", "YOUR APPLICATION TERMINATED",
                                       "This typically refers to", "Please see the FAQ"});
  constexpr auto kParts = std::to_array<std::string_view>({" sent help message ", "_base_help_aggregate"});
  return std::ranges::any_of(kStarts, [&](std::string_view start) { return line.starts_with(start); }) ||
         (line.starts_with('[') && std::ranges::any_of(kParts, [&](std::string_view part) {
            return line.find(part) != std::string_view::npos;
          }));
}

}  // namespace

std::string LauncherOutput::add(Stream stream, std::string_view piece) {
  std::string& line = streams_[static_cast<size_t>(stream)].line;
  std::string text;
  while (!piece.empty()) {
    const size_t length =
        std::min(std::min(piece.find('\n'), piece.size() - 1) + 1, kLongestLauncherLine - line.size());
    line += piece.substr(0, length);
    piece.remove_prefix(length);
    if (line.ends_with('\n') || line.size() == kLongestLauncherLine) text += sort_line(stream);
  }
  return text;
}

std::string LauncherOutput::finish(Stream stream) { return sort_line(stream); }

std::string LauncherOutput::sort_line(Stream stream) {
  StreamState& state = streams_[static_cast<size_t>(stream)];
  std::string line = std::exchange(state.line, {});
  std::erase(line, '\0');  // Open MPI 5 ends some notices with one.
  // Another rank's unfinished line may stand before the mark.
  if (const size_t mark = line.find(kAnnouncementMark); mark != std::string::npos) {
    read_announcement(std::string_view(line).substr(mark + kAnnouncementMark.size()));
    return line.substr(0, mark);
  }
  const std::string_view bare = std::string_view(line).substr(0, line.find('\n'));
  if ((stream == Stream::kErrors || !has_started_ || state.is_in_frame) && is_open_mpi_rule(bare)) {
    state.is_in_frame = !state.is_in_frame;
    return {};
  }
  // A rank's error is never held back, even if a frame was left open.
  const bool is_ours = bare.starts_with("rackgauge: ") || bare.starts_with("hint: ");
  if (is_ours || (!state.is_in_frame && !is_unframed_notice(bare))) return line;
  if (notices_.size() < kMostNoticeBytes && bare.find_first_not_of("= ") != std::string_view::npos)
    notices_ += terminal_text(bare.substr(0, kMostNoticeBytes)) + '\n';
  return {};
}

void LauncherOutput::read_announcement(std::string_view words) {
  const std::vector<std::string_view> parts = split(trim(words), ' ');
  has_started_ = has_sign_of_life_ = true;
  const std::optional<uint8_t> status = parts.size() == 2 ? parse_number<uint8_t>(parts[1]) : std::nullopt;
  if (!status || status_of_rank_0_) return;
  if (parts[0] == "0") {
    status_of_rank_0_ = status;
  } else if (!earlier_failure_ && (*status == 1 || *status == 2)) {
    earlier_failure_ = status;
  }
}

}  // namespace rackgauge::mesh
