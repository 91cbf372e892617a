// Judges the counts of PCIe's Advanced Error Reporting, on each function between a GPU or an adapter and the root.
#include "check/node/registry.h"
#include "check/node/topology.h"

namespace rackgauge::node {

void check_pcie_errors(Findings& out) {
  // A link may correct a few errors for ever. This rate is DCGM's limit on replays for Gen5 x16, 31 a minute.
  const std::array<CounterRule, 3> rules = {{{.name = "aer_dev_fatal"},
                                             {.name = "aer_dev_nonfatal"},
                                             {.name = "aer_dev_correctable", .least = 31, .per_hour = 31 * 60}}};
  bool any_counts = false;
  for (const PciFunction& function : out.node.pci) {
    if (function.aer.empty()) continue;
    any_counts = true;
    const PciFunction* const before = out.earlier == nullptr ? nullptr : out.earlier->function(function.pci);
    out.counters("pcie-errors", out.function(function.pci).affecting(devices_under(out.node, function)), rules,
                 function.aer, before == nullptr || before->id != function.id ? nullptr : &before->aer,
                 "reseat the card and its riser or cable");
  }
  if (!any_counts) out.absent("no GPU or fast adapter has AER counters");
}

}  // namespace rackgauge::node
