#include "capture/remedies.h"

#include <unistd.h>

#include "base/safe_text.h"
#include "rgp/clocks.h"

namespace rackgauge::capture {
namespace {

// One argument for sh, which names the same file and is not taken for a flag.
std::string path_argument(std::string path) {
  if (path.starts_with('-')) path.insert(0, "./");
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("_-+:,./@").find(letter) != std::string_view::npos;
  };
  if (!path.empty() && std::ranges::all_of(path, is_plain)) return path;
  if (terminal_text(path) == path) return sh_quoted(path);
  // Neither a terminal nor JSON would keep the bytes of an unprintable name, so printf makes them.
  std::string escaped;
  for (const unsigned char letter : path)
    escaped += is_plain(letter) ? std::string(1, static_cast<char>(letter)) : fmt::format("\\{:03o}", letter);
  return fmt::format(R"x("$(printf '{}')")x", escaped);
}

// Beside the capture, or in the working folder if nothing can be written there.
std::string output_name(const std::string& file, std::string_view ending) {
  std::filesystem::path path = file;
  if (path.extension() == ".rgp") path.replace_extension();
  const std::string folder = path.parent_path();
  const bool is_a_device = file.starts_with("/proc/") || folder == "/dev" || folder == "/dev/fd";
  if (is_a_device || access(folder.c_str(), W_OK) != 0) path = path.filename();
  return path.native() + std::string(ending);
}

// `repair` writes nothing if an error would remain, as one does if the file is cut before the end of its asic-info.
bool defeats_repair(const rgp::Problem& problem, const rgp::RepairAdvice* repair) {
  constexpr uint64_t kHeaderAndShortestAsicInfo = 56 + 720;
  const bool loses_the_rest = problem.rule == rgp::rules::kTruncated.name || problem.rule == rgp::rules::kBadChunk.name;
  if (loses_the_rest && problem.offset < kHeaderAndShortestAsicInfo) return true;
  return problem.severity == rgp::Severity::kError && repair == nullptr;
}

// The first known clock wins.
void take_clock(const std::string& offered, std::string& clock) {
  if (!offered.empty() && (clock.empty() || clock == rgp::kUnknownHz)) clock = offered;
}

}  // namespace

std::string command_on(std::string_view verb, const std::string& file) {
  return fmt::format("rackgauge rgp {} {}", verb, path_argument(file));
}

std::string command_on(std::string_view verb, const std::string& file, std::string_view ending) {
  return fmt::format("{} -o {}", command_on(verb, file), path_argument(output_name(file, ending)));
}

Remedies::Remedies(const std::string& file, const rgp::Problems& problems, std::optional<uint64_t> missing_hz)
    : problems_(problems),
      export_command_(command_on("export", file, ".csv")),
      repair_command_(command_on("repair", file, file.ends_with(".rdf") ? ".repaired.rdf" : ".repaired.rgp")) {
  for (const rgp::Problem& problem : problems.list()) {
    const rgp::RepairAdvice* const repair = problems.repair_for(problem);
    if (defeats_repair(problem, repair)) can_repair_ = false;
    if (repair == nullptr) continue;
    take_clock(repair->shader_clock, shader_clock_);
    take_clock(repair->memory_clock, memory_clock_);
  }
  if (missing_hz && shader_clock_.empty()) shader_clock_ = rgp::clock_argument(*missing_hz);
}

std::string Remedies::repair_command(bool asks_for_clocks) const {
  const auto flag = [&](std::string_view name, const std::string& clock) {
    const bool is_left_out = clock.empty() || (clock == rgp::kUnknownHz && !asks_for_clocks);
    return is_left_out ? "" : fmt::format(" --{}-clock {}", name, clock);
  };
  return repair_command_ + flag("shader", shader_clock_) + flag("memory", memory_clock_);
}

std::string Remedies::of(const rgp::Problem& problem) const {
  if (problem.rule == rgp::rules::kTooManyEvents.name) return "this lists them all: " + export_command_;
  const rgp::RepairAdvice* const repair = problems_.repair_for(problem);
  if (repair == nullptr) return problem.remedy;
  if (!can_repair_) return fmt::format("this file cannot be repaired, so {}", rgp::rules::kCopyAgain);
  if ((shader_clock_ == rgp::kUnknownHz && !repair->shader_clock.empty()) ||
      (memory_clock_ == rgp::kUnknownHz && !repair->memory_clock.empty()))
    return fmt::format("replace {} with the true clock: {}", rgp::kUnknownHz, repair_command(true));
  return repair->preamble.empty() ? repair_command(false)
                                  : fmt::format("{}: {}", repair->preamble, repair_command(false));
}

}  // namespace rackgauge::capture
