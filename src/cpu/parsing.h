// Parsing that sysfs, the tables and the event syntax share.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rackgauge::cpu {

// Hexadecimal after 0x, else in `base`.
std::optional<uint64_t> whole_number(std::string_view text, int base = 10);

// What lies between spaces.
std::vector<std::string_view> split_words(std::string_view text);

using Fields = std::vector<std::string_view>;

// The lines of a built-in file of data/cpu that are neither blank nor comments, each split at its semicolons.
std::vector<Fields> data_file(std::string_view path);

// In natural order, so that x_2 comes before x_10. Empty if the folder cannot be read.
std::vector<std::string> names_in(const std::filesystem::path& folder);

// Whether a POSIX extended expression matches all of `text`. Throws if it is malformed.
bool matches_whole(const std::string& pattern, const std::string& text);

}  // namespace rackgauge::cpu
