#include "cpu/parsing.h"

#include <fmt/core.h>
#include <regex.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.h"
#include "base/text.h"

namespace rackgauge::cpu {
namespace {

struct File {
  std::string_view path;
  std::string_view text;
};

constexpr auto kFiles = std::to_array<File>({
#include "cpu_data.inc"
});

}  // namespace

std::optional<uint64_t> whole_number(std::string_view text, int base) {
  if (text.starts_with("0x") || text.starts_with("0X")) {
    text.remove_prefix(2);
    base = 16;
  }
  return parse_number<uint64_t>(text, base);
}

std::vector<std::string_view> split_words(std::string_view text) {
  std::vector<std::string_view> words = split(text, ' ');
  std::erase(words, "");
  return words;
}

std::vector<std::string> names_in(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(folder, unreadable))
    names.push_back(entry.path().filename());
  std::ranges::sort(names,
                    [](const std::string& a, const std::string& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return names;
}

bool matches_whole(const std::string& pattern, const std::string& text) {
  // Counted repeats, nested, take the library exponential memory.
  constexpr size_t kLongestPattern = 256;
  const bool modest = pattern.size() <= kLongestPattern && std::ranges::count(pattern, '{') <= 1 &&
                      std::ranges::count(pattern, '+') <= 8;
  regex_t compiled{};
  if (!modest || regcomp(&compiled, ("^(" + pattern + ")$").c_str(), REG_EXTENDED | REG_NOSUB | REG_ICASE) != 0) {
    throw Error(fmt::format("'{:.80}' is not a regular expression of up to {} characters", pattern, kLongestPattern));
  }
  const bool matches = regexec(&compiled, text.c_str(), 0, nullptr, 0) == 0;
  regfree(&compiled);
  return matches;
}

std::vector<Fields> data_file(std::string_view path) {
  for (const File& file : kFiles) {
    if (file.path != path) continue;
    std::vector<Fields> lines;
    for (const std::string_view line : split(file.text, '\n')) {
      if (!line.empty() && !line.starts_with('#')) lines.push_back(split(line, ';'));
    }
    return lines;
  }
  throw Error(fmt::format("data/cpu/{} is not built in", path), "add it, and build again");
}

}  // namespace rackgauge::cpu
