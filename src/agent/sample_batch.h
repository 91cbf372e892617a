#pragma once

#include "sources/sample.h"

namespace rackgauge::agent {

// Samples of the sources that fell due together. Never empty.
using SampleBatch = std::vector<std::shared_ptr<const sources::Sample>>;

// Writes a line of the log. It is safe from any thread, and never waits.
using Log = std::function<void(const std::string& line)>;

// "rdma: absent (there is no RDMA device)".
inline std::string describe(const sources::Sample& sample) {
  std::string text = fmt::format("{}: {}", sample.source, name_of(kSourceStates, sample.state));
  if (sample.state == SourceState::kOk) text += fmt::format(", {} series", sample.values.size());
  return sample.reason.empty() ? text : fmt::format("{} ({})", text, sample.reason);
}

}  // namespace rackgauge::agent
