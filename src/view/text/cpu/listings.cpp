#include "view/text/cpu/listings.h"

namespace rackgauge {

std::vector<PmuKind> pmu_kinds_of(const cpu::Event& event) {
  std::vector<PmuKind> kinds;
  for (const cpu::Encoding& encoding : event.encodings) {
    const bool is_instance = !kinds.empty() && encoding.source != nullptr && !encoding.source->is_core &&
                             kinds.back().first->config == encoding.config;
    if (!is_instance) kinds.push_back({&encoding});
    kinds.back().instances.push_back(&encoding);
  }
  return kinds;
}

}  // namespace rackgauge
