#include "view/text/node.h"
#include "view/text/print.h"

namespace rackgauge {
namespace {

void print_with_error(const auto& result, Terminal& terminal) {
  print(result, terminal);
  if (result.status == Status::kOk) return;
  terminal.warning(result.error ? "the run ended with: " + result.error->message
                                : fmt::format("the run's status is {}", name_of(kStatuses, result.status)));
}

template <typename... Results>
bool print_any_of(const SavedFile& file, Terminal& terminal) {
  return ((file.kind() == Results::kName && (print_with_error(file.read<Results>(), terminal), true)) || ...);
}

// A file may come from anyone, so only line ends, tabs and a Style's colours get through to the terminal.
Sink harmless(const Sink& sink, Style style) {
  return [&sink, style](std::string_view text) {
    std::string safe;
    while (!text.empty()) {
      const size_t digits_end = text.find_first_not_of("0123456789", 2);
      const bool is_colour =
          style.colour && text.starts_with("\x1b[") && digits_end < text.size() && text[digits_end] == 'm';
      const bool is_kept = is_colour || text.front() == '\n' || text.front() == '\t';
      const std::string_view piece = text.substr(0, is_colour ? digits_end + 1
                                                    : is_kept ? 1
                                                              : text.find_first_of("\n\t\x1b", 1));
      safe += is_kept ? std::string(piece) : terminal_text(piece);
      text.remove_prefix(piece.size());
    }
    sink(safe);
  };
}

}  // namespace

void print_saved(const SavedFile& file, const Terminal& terminal, ScanReader read_scan) {
  Terminal guarded{harmless(terminal.print, terminal.style), terminal.style,
                   harmless(terminal.warn, terminal.warning_style), terminal.warning_style};
  if (file.kind() == AgentSample::kName) {
    const std::string warning = file.for_each_line<AgentSample>([&](const AgentSample& line) { print(line, guarded); });
    if (!warning.empty()) guarded.warning(warning);
    return;
  }
  if (file.is_scan()) return print_with_error(read_scan(file), guarded);
  if (print_any_of<BenchResult, LinkResult, compare::CompareResult, NodeResult, DoctorResult, CpuResult, EventsResult,
                   MetricsResult, StatResult, ProfileResult, TraceListResult, TracePytorchResult, TraceRgpResult,
                   RgpInfoResult, RgpCheckResult, RgpRepairResult, RgpExportResult, RgpPackResult, RgpDispatchesResult,
                   RgpWavesResult, RgpIsaResult, TimelineResult>(file, guarded))
    return;
  throw file.error("is of another kind: " + file.description(),
                   file.kind() == SavedFile::kCapture        ? "'rackgauge rgp info' reads it"
                   : file.kind() == SavedFile::kPytorchTrace ? "'rackgauge timeline' reads it"
                                                             : "upgrade rackgauge to the version that wrote it");
}

}  // namespace rackgauge
