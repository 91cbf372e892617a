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
};

}  // namespace rackgauge::agent
