#include "inventory/amdgpu_ras.h"

#include "base/text.h"

namespace rackgauge::inventory {

std::string_view ras_block_of(std::string_view file) {
  constexpr std::string_view kSuffix = "_err_count";
  constexpr std::string_view kPrefix = "aca_";
  if (file.ends_with(kSuffix)) return file.substr(0, file.size() - kSuffix.size());
  return file.starts_with(kPrefix) ? file.substr(kPrefix.size()) : std::string_view();
}

std::optional<RasCounts> parse_ras_counts(std::string_view text) {
  std::optional<uint64_t> uncorrected;
  std::optional<uint64_t> corrected;
  std::optional<uint64_t> deferred;
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> words = split(line, ':');
    if (words.empty()) continue;
    // Later drivers may add lines.
    auto* const count = words[0] == "ue"   ? &uncorrected
                        : words[0] == "ce" ? &corrected
                        : words[0] == "de" ? &deferred
                                           : nullptr;
    if (count == nullptr) continue;
    if (count->has_value() || words.size() != 2) return std::nullopt;
    *count = parse_number<uint64_t>(words[1]);
    if (!count->has_value()) return std::nullopt;
  }
  if (!uncorrected || !corrected) return std::nullopt;
  return RasCounts{*uncorrected, *corrected, deferred};
}

std::optional<BadPageCounts> parse_bad_pages(std::string_view text) {
  const auto is_hex = [](std::string_view word) {
    return word.starts_with("0x") && parse_number<uint64_t>(word.substr(2), 16).has_value();
  };
  BadPageCounts pages;
  for (const std::string_view line : split(text, '\n')) {
    if (line.empty()) continue;
    const std::vector<std::string_view> words = split(line, ':');
    if (words.size() != 3 || !is_hex(words[0]) || !is_hex(words[1])) return std::nullopt;
    if (words[2] != "R" && words[2] != "P" && words[2] != "F") return std::nullopt;
    ++(words[2] == "R" ? pages.retired : words[2] == "P" ? pages.pending : pages.failed);
  }
  return pages;
}

}  // namespace rackgauge::inventory
