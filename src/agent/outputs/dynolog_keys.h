#pragma once

#include <map>

#include "agent/round.h"
#include "base/json/writer.h"

namespace rackgauge::agent {

// What dynolog would have logged for a round. Most of its keys are changes, so they begin with a source's second
// sample.
class DynologKeys {
 public:
  void add(const Round& round, JsonWriter& json);

 private:
  std::map<std::string_view, std::shared_ptr<const sources::Sample>> earlier_;
};

}  // namespace rackgauge::agent
