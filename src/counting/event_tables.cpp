#include "counting/event_tables.h"

namespace rackgauge::cpu {

void look_up_in_tables(const CatalogSources& sources, const Catalog& catalog, EventTables& tables, Observer& observer,
                       const std::function<void(std::vector<Problem>&)>& look_up) {
  tables.cpuid = catalog.id().to_string();
  tables.uarch = catalog.model().uarch;
  tables.table = catalog.loaded().source;
  if (sources.tables && tables.table.empty()) {
    const std::string_view ours = catalog.model().perf_table;
    tables.warnings.push_back(fmt::format(
        "--tables has no table for {}{}, and another CPU's would give wrong counts; take them from a newer Linux",
        tables.cpuid, ours.empty() ? "" : fmt::format(" ({})", ours)));
  }
  const auto report = [&](const std::vector<Problem>& problems) {
    for (const auto& [file, entry, message] : problems) tables.problems.push_back({file, entry, message});
    observer.result_grew();
  };
  std::vector<Problem> problems = catalog.loaded().problems;
  try {
    look_up(problems);
  } catch (const Error& error) {
    report(catalog.loaded().problems);
    throw Error(error.what(), error.hint(), tables.problems.empty() ? error.kind() : ErrorKind::kFailed);
  }
  report(problems);
}

std::optional<Unavailable> as_unavailable(const std::optional<Obstacle>& obstacle) {
  using enum Obstacle::Code;
  constexpr auto kCodes = std::to_array<Named<Obstacle::Code>>({{"no-pmu", kNoPmu},
                                                                {"forbidden", kForbidden},
                                                                {"unsupported", kUnsupported},
                                                                {"too-few-descriptors", kTooFewDescriptors},
                                                                {"never-ran", kNeverRan},
                                                                {"undefined", kUndefined}});
  if (!obstacle) return std::nullopt;
  return Unavailable{std::string(name_of(kCodes, obstacle->code)), obstacle->cause, obstacle->remedy};
}

}  // namespace rackgauge::cpu
