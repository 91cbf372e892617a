// Text from outside, made fit for where it goes.
#pragma once

#include <string>
#include <string_view>

namespace rackgauge {

// With U+FFFD for each sequence that is not valid UTF-8.
std::string valid_utf8(std::string_view text);
// Valid, and without anything that could steer a terminal or forge a line.
std::string terminal_text(std::string_view text);
// Valid, quoted if need be, and never taken for a formula by a spreadsheet.
std::string csv_text(std::string_view text);
// In single quotes, as one word for sh.
std::string sh_quoted(std::string_view text);

}  // namespace rackgauge
