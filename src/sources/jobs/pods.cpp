#include "sources/registry.h"

namespace rackgauge::sources {

Source pods(const Settings& /*settings*/) {
  return [](ScrapeContext& /*in*/) {};
}

}  // namespace rackgauge::sources
