#include "cpu/events/missing_pmu.h"

#include <fmt/core.h>

#include "base/safe_text.h"
#include "base/text.h"

namespace rackgauge::cpu {

Obstacle missing_pmu(std::string_view name) {
  if (name == "cpu") {
    return {
        Obstacle::Code::kNoPmu, "this machine has no core PMU",
        "in a virtual machine, enable the virtual PMU (with QEMU, -cpu host) or use a bare-metal one; software events "
        "count without it"};
  }
  std::string remedy = "'rackgauge cpu' lists the PMUs that there are";
  if (name.starts_with("amd_")) {
    remedy = fmt::format("modprobe amd_uncore{}; virtual machines seldom have it",
                         name == "amd_umc" ? ", on Linux 6.7 or later" : "");
  } else if (name.starts_with("uncore_")) {
    remedy = "modprobe intel_uncore; virtual machines seldom have it";
  }
  return {Obstacle::Code::kNoPmu, fmt::format("this machine has no PMU '{:.80}'", terminal_text(name)), remedy};
}

}  // namespace rackgauge::cpu
