#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rackgauge {

std::string_view trim(std::string_view text);
std::string to_lower(std::string_view text);

// Every piece, trimmed; empty ones too.
std::vector<std::string_view> split(std::string_view text, char separator);

// `text` with control characters replaced, so that a peer's words cannot steer a terminal or forge a line.
std::string printable(std::string_view text);

// Of JSON, which need not be sound. Ask before a parser that recurses sees it.
bool nests_deeper_than(size_t limit, std::string_view json);

// "1 thread", "2 threads".
std::string counted(uint64_t count, std::string_view noun);

}  // namespace rackgauge
