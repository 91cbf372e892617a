#include <fmt/core.h>

#include "check/doctor.h"
#include "cpu/count/counters.h"
#include "cpu/count/refusals.h"
#include "cpu/events/missing_pmu.h"
#include "cpu/layout.h"

namespace rackgauge {
namespace {

using State = CheckResult::State;

CheckResult check_identity(const cpu::Catalog& catalog) {
  const std::string detail = fmt::format("{} ({})", catalog.model().uarch, catalog.id().to_string());
  if (catalog.model().has_own_events()) return {"cpu", State::kOk, detail};
  return {"cpu", State::kWarning, detail + "; only generic events are built in for it",
          "give stat perf's tables, with --tables"};
}

CheckResult check_permission(const SystemFiles& files) {
  const std::optional<int> level = cpu::paranoia_level(files);
  if (!level) return {"perf events", State::kWarning, "this kernel has none", "use one built with CONFIG_PERF_EVENTS"};
  const bool capable = cpu::has_perf_capability(files);
  const std::string detail =
      fmt::format("perf_event_paranoid is {}, {} CAP_PERFMON", *level, capable ? "with" : "without");
  if (capable || *level <= 0) return {"perf events", State::kOk, detail};
  const char* allowed = *level == 1   ? "only your own processes"
                        : *level == 2 ? "only your own processes' user mode"
                                      : "nothing, on most kernels";
  return {"perf events", State::kWarning, fmt::format("{}; you may count {}", detail, allowed),
          "sysctl kernel.perf_event_paranoid=0, or setcap cap_perfmon+ep on the program"};
}

CheckResult try_counting(std::string name, std::string_view event, const cpu::Catalog& catalog,
                         std::string_view remark) {
  cpu::Counters counters(catalog.get_list(event), cpu::Target::this_thread(), catalog);
  counters.start();
  counters.read();
  const cpu::Figure figure = counters.total().front();
  if (figure.obstacle) return {std::move(name), State::kWarning, figure.obstacle->cause, figure.obstacle->remedy};
  return {std::move(name), State::kOk, fmt::format("{} can be counted{}", event, remark)};
}

CheckResult check_amd_uncore(const cpu::Catalog& catalog) {
  const bool there = std::ranges::any_of(catalog.pmus(), [](const cpu::Pmu& pmu) {
    return pmu.name.starts_with("amd_") && pmu.is_uncore && !pmu.is_assumed() && !pmu.name.starts_with("amd_iommu");
  });
  if (there) return {"amd_uncore", State::kOk, "its PMUs are there"};
  std::error_code ignored;
  if (std::filesystem::exists(catalog.files().sysfs / "module/amd_uncore", ignored)) {
    return {"amd_uncore", State::kWarning, "the module is loaded, but found no PMU",
            "L3 and DRAM metrics need a bare-metal machine"};
  }
  return {"amd_uncore", State::kWarning, "not loaded, so there are no L3 or DRAM metrics",
          cpu::missing_pmu("amd_l3").remedy};
}

}  // namespace

void check_cpu_counters(const SystemFiles& files, DoctorResult& result) {
  const cpu::Catalog catalog({files});
  result.add(check_identity(catalog));
  result.add(check_permission(files));
  result.add(try_counting("software events", "task-clock", catalog, ""));
  result.add(try_counting("core PMU", "instructions", catalog,
                          cpu::watchdog_is_on(files) ? "; the NMI watchdog holds one counter" : ""));
  if (catalog.id().vendor == "AuthenticAMD" || catalog.id().vendor == "HygonGenuine")
    result.add(check_amd_uncore(catalog));
}

}  // namespace rackgauge
