#include "view/numa_words.h"

namespace rackgauge {

std::string numa_lines(const BenchResult& run) {
  std::string text;
  for (const auto& [name, which] : kRunEnds) {
    if (const std::optional<EndNuma>& end = run.numa[which]; end && end->matters())
      text += fmt::format("{}'s NUMA: {}\n", name, end->describe());
  }
  return text;
}

}  // namespace rackgauge
