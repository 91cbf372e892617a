#pragma once

#include <map>

#include "agent/sample_batch.h"
#include "base/json/writer.h"

namespace rackgauge::agent {

// What dynolog would have logged for a batch. Most of its keys are changes, so they begin with a source's second
// sample.
class DynologKeys {
 public:
  void add(const SampleBatch& batch, JsonWriter& json);

 private:
  std::map<std::string_view, std::shared_ptr<const sources::Sample>> earlier_;
  std::shared_ptr<const sources::Sample> pods_;
};

// An AgentSample on one line, without the sources that are absent. It is written by hand, since filling the struct
// would copy every series' name for every sample; a test reads it back. `keys` may be null.
std::string json_line(const SampleBatch& batch, const HostInfo& host, DynologKeys* keys = nullptr);

}  // namespace rackgauge::agent
