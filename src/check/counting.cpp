#include "check/counting.h"

#include "base/libdw.h"
#include "cpu/count/counters.h"
#include "cpu/count/refusals.h"

namespace rackgauge {
namespace {

CheckResult check_identity(const cpu::Catalog& catalog) {
  const std::string detail = fmt::format("{} ({})", catalog.model().uarch, catalog.id().to_string());
  if (catalog.model().has_own_events()) return {"cpu", CheckResult::State::kOk, detail};
  return {"cpu", CheckResult::State::kWarning, detail + "; only generic events are built in for this CPU",
          "add perf's event tables with --tables"};
}

// A kernel without Debian's or Ubuntu's patch takes a level above 2 for 2, which only a trial can show.
int level_in_force(const SystemFiles& files, bool can_count) {
  const int level = cpu::effective_paranoia(files).value();
  if (level <= cpu::kHighestUpstreamParanoia || !can_count || files.procfs != SystemFiles().procfs) return level;
  return cpu::has_perf_capability(files) ? -1 : cpu::kHighestUpstreamParanoia;
}

CheckResult check_permission(int level, const SystemFiles& files) {
  const std::string detail =
      fmt::format("perf_event_paranoid is {}, {} CAP_PERFMON", cpu::paranoia_level(files).value(),
                  cpu::has_perf_capability(files) ? "with" : "without");
  if (level <= 0) return {"perf events", CheckResult::State::kOk, detail};
  const char* allowed = level == 1   ? "only your own processes"
                        : level == 2 ? "only your own processes, in user mode"
                                     : "nothing";
  return {"perf events", CheckResult::State::kWarning, fmt::format("{}; you may count {}", detail, allowed),
          cpu::paranoia_remedy(0, files)};
}

CheckResult check_sampling(int level, const SystemFiles& files) {
  if (level <= 0)
    return {"sampling", CheckResult::State::kOk,
            "you may sample user, kernel and off-CPU stacks, and whole CPUs, so a stall's culprit can be named"};
  const char* detail =
      level == 1   ? "you may sample your own processes' user, kernel and off-CPU stacks; sampling whole CPUs, which "
                     "names a stall's culprit, needs level 0"
      : level == 2 ? "you may sample your own processes' user stacks, and estimated off-CPU stacks; kernel and exact "
                     "off-CPU stacks need level 1; sampling whole CPUs, which names a stall's culprit, needs level 0"
                   : "you may sample nothing; your own user stacks need level 2; kernel and exact off-CPU stacks need "
                     "level 1; sampling whole CPUs, which names a stall's culprit, needs level 0";
  return {"sampling", CheckResult::State::kWarning, detail, cpu::paranoia_remedy(0, files)};
}

CheckResult check_libdw() {
  try {
    Libdw().library.require("dwarf_cfi_addrframe");
    return {"libdw", CheckResult::State::kOk, "libdw.so.1 loads, so profile can follow stacks without frame pointers"};
  } catch (const Error& error) {
    return {"libdw", CheckResult::State::kWarning,
            fmt::format("{}; profile can follow only frame pointers", error.what()), error.hint()};
  }
}

CheckResult try_counting(std::string name, std::string_view event, const cpu::Catalog& catalog,
                         std::string_view remark) {
  cpu::Counters counters(catalog.get_list(event), cpu::Target::this_thread(), catalog);
  counters.start();
  counters.read();
  const cpu::Figure figure = counters.total().front();
  if (figure.obstacle)
    return {std::move(name), CheckResult::State::kWarning, figure.obstacle->cause, figure.obstacle->remedy};
  return {std::move(name), CheckResult::State::kOk, fmt::format("{} can be counted{}", event, remark)};
}

CheckResult check_amd_uncore(const cpu::Catalog& catalog) {
  const bool there = std::ranges::any_of(catalog.pmus(), [](const cpu::Pmu& pmu) {
    return pmu.name.starts_with("amd_") && pmu.is_uncore && !pmu.is_assumed() && !pmu.name.starts_with("amd_iommu");
  });
  if (there) return {"amd_uncore", CheckResult::State::kOk, "the module's PMUs are present"};
  std::error_code ignored;
  if (std::filesystem::exists(catalog.files().sysfs / "module/amd_uncore", ignored)) {
    return {"amd_uncore", CheckResult::State::kWarning, "the module is loaded, but found no PMU",
            "L3 and DRAM metrics need a bare-metal machine"};
  }
  return {"amd_uncore", CheckResult::State::kWarning, "not loaded, so there are no L3 or DRAM metrics",
          cpu::missing_pmu("amd_l3").remedy};
}

}  // namespace

void check_counting(const SystemFiles& files, DoctorResult& result) {
  const cpu::Catalog catalog({files});
  result.add(check_identity(catalog));
  const CheckResult software = try_counting("software events", "task-clock", catalog, "");
  if (cpu::paranoia_level(files)) {
    const int level = level_in_force(files, software.state == CheckResult::State::kOk);
    result.add(check_permission(level, files));
    // A container's seccomp profile may forbid what the level allows.
    const bool is_barred = software.state != CheckResult::State::kOk && level <= cpu::kHighestUpstreamParanoia;
    result.add(is_barred ? CheckResult{"sampling", CheckResult::State::kWarning,
                                       "you may sample nothing, because no perf event can be opened", software.remedy}
                         : check_sampling(level, files));
  } else {
    result.add({"perf events", CheckResult::State::kWarning, "this kernel does not support them",
                "use a kernel built with CONFIG_PERF_EVENTS"});
  }
  result.add(check_libdw());
  result.add(software);
  result.add(try_counting("core PMU", "instructions", catalog,
                          cpu::watchdog_is_on(files) ? "; the NMI watchdog holds one counter" : ""));
  if (catalog.id().vendor == "AuthenticAMD" || catalog.id().vendor == "HygonGenuine")
    result.add(check_amd_uncore(catalog));
}

}  // namespace rackgauge
