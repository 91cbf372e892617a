// The text of `rgp isa`.
#include <ranges>

#include "view/text/print.h"
#include "view/text/text_table.h"

namespace rackgauge {
namespace {

// Long operand lists would push the other columns off the screen.
std::string brief_instruction(std::string_view text) {
  constexpr size_t kWidth = 48;
  return terminal_text(text.size() <= kWidth ? std::string(text) : fmt::format("{}...", text.substr(0, kWidth - 3)));
}

std::string hottest_lines(const RgpIsaKernel& kernel, size_t count, Style style) {
  const std::vector<const RgpIsaLine*> lines = kernel.hottest(count);
  const bool has_source = !std::ranges::all_of(lines, &std::string::empty, &RgpIsaLine::source);
  TextTable table({{"Share", TextTable::kRight},
                   {"Hits", TextTable::kRight},
                   {"Latency", TextTable::kRight},
                   {"Stall", TextTable::kRight},
                   {"Idle", TextTable::kRight},
                   {"Address", TextTable::kRight},
                   {"Instruction"},
                   {"Waits for"},
                   {has_source ? "Source" : ""}},
                  2);
  for (const RgpIsaLine* line : lines) {
    table.add({fmt::format("{:.1f}%", 100 * line->share), fmt::to_string(line->hits),
               fmt::to_string(line->latency_cycles), fmt::to_string(line->stall_cycles),
               fmt::to_string(line->idle_cycles), fmt::format("{:#x}", line->address),
               brief_instruction(line->full_text()), line->wait_text(),
               terminal_text(std::string_view(line->source).substr(line->source.rfind('/') + 1))});
  }
  return table.text(style);
}

}  // namespace

std::string describe_kernel(const RgpIsaKernel& kernel) {
  return fmt::format("{} followed of {} launched{}; {:.0f} cycles a wave; instruction set {}{}",
                     counted(kernel.traced_waves, "wave"), kernel.waves,
                     kernel.left_out_waves == 0 ? "" : fmt::format(", {} left out", kernel.left_out_waves),
                     static_cast<double>(kernel.cycles.value_or(0)) / static_cast<double>(kernel.traced_waves),
                     terminal_text(kernel.instruction_set), kernel.instruction_set_assumed ? " (assumed)" : "");
}

void print(const RgpIsaResult& result, Terminal& terminal) {
  const std::vector<const RgpIsaKernel*> followed = result.followed_kernels();
  for (const RgpIsaKernel* kernel : followed | std::views::take(std::min<uint64_t>(result.top, followed.size()))) {
    terminal.print(fmt::format("{}: {}\n{}\n", terminal.style.bold(terminal_text(kernel->name)),
                               describe_kernel(*kernel), hottest_lines(*kernel, result.top, terminal.style)));
  }
  if (followed.size() > result.top)
    terminal.print(
        fmt::format("--top, --csv and --json give {} more.\n", counted(followed.size() - result.top, "kernel")));
  if (!followed.empty()) {
    if (followed.size() != result.kernels.size())
      terminal.print(fmt::format("No wave was followed in {}.\n",
                                 counted(result.kernels.size() - followed.size(), "other kernel")));
    terminal.print(
        fmt::format("Figures are sums over the followed waves, in shader cycles. Shares count latency and idle cycles "
                    "together.\n{}\n",
                    result.source_only_note()));
  }
  warn_of_problems(result.problems, terminal);
}

}  // namespace rackgauge
