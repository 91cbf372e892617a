#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace rackgauge {

// The errors of both are a predicate, such as "is in UTF-16", for the caller to put the file's name before.

// Without a byte-order mark. Throws for UTF-16.
std::string_view utf8_text(std::string_view bytes);

// utf8_text() of a small file that a user wrote. It may be a pipe, whose writer has a minute.
std::string read_text_file(const std::filesystem::path& path, uint64_t most_bytes);

}  // namespace rackgauge
