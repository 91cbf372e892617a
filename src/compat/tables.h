// Each tool's own table, column for column, which is why this is no TextTable. Scripts parse them, so nothing before a
// table gives a size, no latency output has the letters "BW", and no column is added. Each text ends in a newline.
#pragma once

#include "compat/test.h"

namespace rackgauge::compat {

std::string rule_line();
// What perftest says of this end's GPU and its buffer there; empty for host memory.
std::string gpu_lines(const LinkFacts& link);
// The title and the link, between two rules.
std::string preamble(const Format& format, std::string_view transport, const LinkFacts& link);
std::string heading_line(const Format& format, Table table);
std::string row_line(const Format& format, const Row& row);

}  // namespace rackgauge::compat
