#include "bench/culprits/interrupt_counts.h"

#include <fmt/format.h>

#include <map>

#include "base/safe_text.h"
#include "sources/scan.h"

namespace rackgauge {
namespace {

struct InterruptLine {
  uint32_t count;
  std::string_view description;
};

// The first line names a column for each online CPU. Each other has a label and a colon, a count for each column, and
// then words. Lines with fewer counts, such as ERR, are of no CPU.
std::map<std::string_view, InterruptLine> interrupt_lines(std::string_view text, unsigned cpu) {
  std::string_view heading = sources::take_line(text);
  const std::string wanted = fmt::format("CPU{}", cpu);
  std::optional<size_t> own_column;
  size_t columns = 0;
  for (std::string_view word; !(word = sources::take_word(heading)).empty(); ++columns) {
    if (word == wanted) own_column = columns;
  }
  std::map<std::string_view, InterruptLine> lines;
  while (own_column && !text.empty()) {
    std::string_view line = sources::take_line(text);
    const std::string_view label = trim(sources::take_until(line, ':'));
    std::optional<uint64_t> count;
    std::string_view word;
    for (size_t column = 0; column < columns && !(word = sources::take_word(line)).empty(); ++column) {
      if (column == own_column) count = parse_number<uint64_t>(word);
    }
    if (count && !word.empty()) lines[label] = {static_cast<uint32_t>(*count), trim(line)};
  }
  return lines;
}

// A device's line ends in the names of its handlers, which two spaces part from the controller's words.
std::string interrupt_name(std::string_view label, std::string_view description) {
  if (description.empty()) return std::string(label);
  if (!parse_number<unsigned>(label)) return fmt::format("{} ({})", label, description);
  const size_t gap = description.rfind("  ");
  return fmt::format("{} (IRQ {})", gap == std::string_view::npos ? description : description.substr(gap + 2), label);
}

}  // namespace

std::vector<InterruptCount> interrupts_between(std::string_view before, std::string_view after, unsigned cpu) {
  const auto earlier = interrupt_lines(before, cpu);
  std::vector<InterruptCount> counts;
  if (earlier.empty()) return counts;
  for (const auto& [label, line] : interrupt_lines(after, cpu)) {
    const auto first = earlier.find(label);
    // The kernel's counters have 32 bits and wrap. One that seems to have gone most of the way round was reset.
    const uint32_t gain = line.count - (first == earlier.end() ? 0 : first->second.count);
    if (gain == 0 || gain > INT32_MAX) continue;
    counts.push_back({std::string(label), terminal_text(interrupt_name(label, line.description)), 1.0 * gain});
  }
  std::ranges::stable_sort(counts, std::greater(), &InterruptCount::count);
  return counts;
}

}  // namespace rackgauge
