#include "cpu/data_files.h"

#include <fmt/core.h>

#include <array>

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
