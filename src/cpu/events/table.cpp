#include "cpu/events/table.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/safe_text.h"
#include "base/text.h"
#include "cpu/parsing.h"

namespace rackgauge::cpu {

Error Problem::to_error() const {
  return Error(terminal_text(fmt::format("{}: {:.200}{}{}", file, entry, entry.empty() ? "" : ": ", message)),
               kTableRemedy);
}

std::string_view Table::flaw_in(std::string_view text) const {
  if (flaws.empty()) return {};
  std::string names = to_lower(text);
  std::ranges::replace_if(
      names, [](char letter) { return std::string_view("():/,@").find(letter) != std::string_view::npos; }, ' ');
  for (const std::string_view name : split_words(names)) {
    if (const auto found = flaws.find(std::string(name)); found != flaws.end()) return found->second;
  }
  return {};
}

MetricType Table::type(std::string_view metric) const {
  return counter_metrics.contains(to_lower(metric)) ? MetricType::kCounter : MetricType::kGauge;
}

std::optional<Better> Table::direction(std::string_view name) const {
  const auto found = directions.find(to_lower(name.substr(0, name.find(':'))));
  return found == directions.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace rackgauge::cpu
