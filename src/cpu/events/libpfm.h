#pragma once

#include <optional>
#include <string>

#include "cpu/events/event.h"

namespace rackgauge::cpu {

struct LibpfmEvent {
  uint32_t type;
  Config config;
  bool is_core;
  std::string description;
  Modifiers modifiers;
};

// `name` has libpfm4's name of the PMU in front, as in "skx::inst_retired:any_p". The library is loaded on first use.
// Nothing if it is not installed, or does not know the name.
std::optional<LibpfmEvent> ask_libpfm(const std::string& name);

}  // namespace rackgauge::cpu
