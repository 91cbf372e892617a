// The files of data/cpu, which are built into the program.
#pragma once

#include <string_view>
#include <vector>

namespace rackgauge::cpu {

using Fields = std::vector<std::string_view>;

// Each line that is neither blank nor a comment, split at its semicolons.
std::vector<Fields> data_file(std::string_view path);

}  // namespace rackgauge::cpu
