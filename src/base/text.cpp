#include "base/text.h"

#include <fmt/core.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <numeric>
#include <set>

#include "base/safe_text.h"

namespace rackgauge {
namespace {

constexpr size_t kMostSuggestions = 3;
constexpr size_t kLongestName = 256;

// Letters added, dropped, changed or swapped with a neighbour.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> before_last(b.size() + 1);
  std::vector<size_t> last(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    std::swap(before_last, last);
    std::swap(last, row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], before_last[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (true) {
    const size_t end = text.find(separator);
    pieces.push_back(trim(text.substr(0, end)));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + 1);
  }
}

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string did_you_mean(std::string_view typed, std::span<const std::string> known) {
  if (typed.size() > kLongestName) return {};
  const std::string wanted = to_lower(typed);
  const size_t most_edits = 1 + wanted.size() / 5;
  std::set<std::pair<size_t, std::string_view>> near;
  for (const std::string& name : known) {
    if (name.size() > kLongestName) continue;
    const std::string lower = to_lower(name);
    const bool is_its_kind = lower.starts_with(wanted + '.');
    if (!is_its_kind && std::max(lower.size(), wanted.size()) - std::min(lower.size(), wanted.size()) > most_edits)
      continue;
    const size_t edits = is_its_kind ? 0 : edit_distance(wanted, lower);
    if (edits <= most_edits) near.emplace(edits, name);
  }
  std::vector<std::string_view> best;
  for (const auto& [edits, name] : near) {
    if (edits == near.begin()->first && best.size() < kMostSuggestions) best.push_back(name);
  }
  return best.empty() ? "" : terminal_text(fmt::format("did you mean {}?", fmt::join(best, " or ")));
}

}  // namespace rackgauge
