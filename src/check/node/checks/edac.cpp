// The errors that the host's memory controllers have counted since boot.
#include <fmt/format.h>

#include "check/node/registry.h"

namespace rackgauge::node {

void check_edac(Findings& out) {
  // A healthy DIMM has a corrected error now and then. A failing one has them by the hundred.
  static const std::array<CounterRule, 1> kRules = {{{.name = "ce_count", .least = 100, .per_hour = 10}}};
  if (out.node.host.memory_controllers.empty()) return out.absent("no EDAC driver is loaded");
  for (const MemoryController& controller : out.node.host.memory_controllers) {
    std::vector<std::string> suspects;
    for (const Dimm& dimm : controller.dimms) {
      if (dimm.has_errors) suspects.push_back(dimm.label);
    }
    const About about =
        About{"memory controller " + controller.name, {controller.name}}.with(out.host().subjects).with(suspects);
    const std::string remedy = suspects.empty() ? "find the DIMM in the BMC's event log, and replace it"
                                                : fmt::format("replace the DIMM {}", fmt::join(suspects, " or "));
    if (controller.uncorrected() > 0) {
      out.error("edac", about, counted(controller.uncorrected(), "uncorrected error") + " since boot", remedy);
      continue;
    }
    const Counters* before = nullptr;
    if (out.earlier != nullptr) {
      const std::vector<MemoryController>& earlier = out.earlier->host.memory_controllers;
      const auto found = std::ranges::find(earlier, controller.name, &MemoryController::name);
      if (found != earlier.end()) before = &found->errors;
    }
    out.counters("edac", about, kRules, controller.errors, before, remedy);
  }
}

}  // namespace rackgauge::node
