// A kernel's log, through the scanner to the check's findings.
#include "base/json/codec.h"
#include "base/safe_text.h"
#include "check/node/registry.h"
#include "fuzz/checks.h"
#include "fuzz/targets.h"
#include "sources/kernel_log/scanner.h"

namespace rackgauge::fuzz {
namespace {

node::KernelLog scanned_in_two(std::string_view input, size_t cut) {
  sources::LogScanner scanner(2 * kDay);
  scanner.add(input.substr(0, cut));
  scanner.add(input.substr(cut));
  scanner.finish();
  return scanner.log();
}

}  // namespace

void kernel_log(std::string_view input) {
  node::Inventory inventory;
  inventory.adapters = {{.name = "mlx5_0", .pci = "0000:14:00.0", .ports = {{.link_layer = "InfiniBand"}}}};
  inventory.kernel_log = scanned_in_two(input, 0);
  const std::string json = to_json(*inventory.kernel_log);
  require_json(json);
  require(json == to_json(scanned_in_two(input, input.size() / 2)), "pieces may end anywhere");
  for (const node::KernelEvent& event : inventory.kernel_log->events)
    require(event.count > 0 && event.count_in_last_day <= event.count, "an event has happened");

  node::Findings findings(inventory, nullptr, std::nullopt, false);
  node::check_kernel_log(findings);
  for (const node::Draft& draft : findings.drafts())
    require(terminal_text(draft.text) == draft.text, "nothing steers a terminal");
}

}  // namespace rackgauge::fuzz
