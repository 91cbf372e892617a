#include "counting/listings.h"

#include "base/options.h"
#include "base/safe_text.h"

namespace rackgauge::cpu {
namespace {

void require_sound(const EventTables& tables) {
  if (!tables.problems.empty())
    throw Error("the tables have " + counted(tables.problems.size(), "fault"), kTableRemedy);
}

// The instances of an uncore PMU differ only in their type, so they share a row.
void add_event(const Event& event, size_t position, EventsResult& result) {
  if (event.encodings.empty()) {
    result.unavailable.push_back(
        {event.name, position, event.description, event.deprecated, as_unavailable(event.obstacle).value()});
  }
  const Modifiers& modifiers = event.modifiers;
  const Config* last = nullptr;
  for (const Encoding& encoding : event.encodings) {
    const Pmu* const pmu = encoding.source;
    if (last == nullptr || pmu == nullptr || pmu->is_core || *last != encoding.config) {
      result.events.push_back({.name = event.name,
                               .position = position,
                               .pmu = encoding.pmu,
                               .type = encoding.type,
                               .config = fmt::format("{:#x}", encoding.config[0]),
                               .config1 = fmt::format("{:#x}", encoding.config[1]),
                               .config2 = fmt::format("{:#x}", encoding.config[2]),
                               .exclude_user = modifiers.chooses_privilege() && !modifiers.user,
                               .exclude_kernel = modifiers.chooses_privilege() && !modifiers.kernel,
                               .description = event.description,
                               .origin = event.origin,
                               .layout_assumed = pmu != nullptr && pmu->is_assumed(),
                               .scale = event.scale,
                               .unit = event.unit,
                               .deprecated = event.deprecated});
    }
    result.events.back().instances.push_back({encoding.pmu, encoding.type});
    last = &encoding.config;
  }
}

}  // namespace

void look_up_in_tables(const CatalogSources& sources, const Catalog& catalog, EventTables& tables, Observer& observer,
                       const std::function<void(std::vector<Problem>&)>& look_up) {
  tables.cpuid = catalog.id().to_string();
  tables.uarch = catalog.model().uarch;
  tables.table = catalog.loaded().source;
  if (sources.tables && tables.table.empty()) {
    const std::string_view ours = catalog.model().perf_table;
    tables.warnings.push_back(fmt::format(
        "--tables has no table for {}{}, and another CPU's would give wrong counts; take the tables from a newer Linux",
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

void add_events(std::span<const Event> events, EventsResult& result) {
  for (size_t position = 0; position < events.size(); ++position) add_event(events[position], position, result);
}

void add_metric(const Metric& metric, const std::optional<Figure>& figure, const Catalog& catalog,
                MetricsResult& result) {
  const MetricEntry& entry = *metric.entry;
  MetricsResult::Metric& row =
      result.metrics.emplace_back(MetricsResult::Metric{.name = entry.name,
                                                        .formula = entry.formula,
                                                        .scale = entry.scale,
                                                        .unit = entry.unit,
                                                        .kind = catalog.builtin().type(entry.name),
                                                        .better = catalog.builtin().direction(entry.name),
                                                        .groups = entry.groups,
                                                        .description = entry.description,
                                                        .threshold = entry.threshold,
                                                        .pmu = entry.pmu,
                                                        .origin = entry.file});
  for (const Event& event : metric.inputs()) row.events.push_back(event.name);
  if (!figure) return;
  row.evaluation = {figure->value};
  row.unavailable = as_unavailable(figure->obstacle);
  row.attention = figure->attention;
}

void list_events(const ListingPlan& plan, EventsResult& result, Observer& observer) {
  const Catalog catalog(plan.sources);
  result.lists_all = plan.names.empty();
  std::vector<Event> events;
  look_up_in_tables(plan.sources, catalog, result, observer, [&](std::vector<Problem>& problems) {
    if (result.lists_all) events = catalog.list(problems);
    for (const std::string& list : plan.names) {
      for (const std::vector<Event>& group : catalog.get_list(list))
        events.insert(events.end(), group.begin(), group.end());
    }
  });
  add_events(events, result);
  if (result.lists_all) return require_sound(result);
  if (result.unavailable.empty()) return;
  const EventsResult::Unencoded& first = result.unavailable.front();
  throw Error(terminal_text(fmt::format("{} cannot be encoded: {}", first.name, first.why.reason)), first.why.remedy);
}

void list_metrics(const ListingPlan& plan, MetricsResult& result, Observer& observer) {
  const Catalog catalog(plan.sources);
  Literals literals(catalog);
  naming_usage("--set", [&] {
    for (const auto& [name, value] : plan.counts) {
      if (name.starts_with('#')) literals.set(name, value);
    }
  });
  result.lists_all = plan.names.empty();
  result.group_descriptions.assign(catalog.loaded().group_descriptions.begin(),
                                   catalog.loaded().group_descriptions.end());
  look_up_in_tables(plan.sources, catalog, result, observer, [&](std::vector<Problem>& problems) {
    const Metrics metrics(catalog, literals);
    std::map<std::string, Figure> counts;
    for (const auto& [name, value] : plan.counts) counts[name] = {.name = name, .value = value};
    // These two stand for the CPU's own events as well.
    for (const char* name : {"instructions", "cycles"}) {
      if (counts.contains(name)) counts.emplace(catalog.builtin().metrics.find(name)->second.formula, counts[name]);
    }
    const auto count_of = [&](const Event& event) -> const Figure* {
      const auto found = counts.find(to_lower(event.name));
      return found == counts.end() ? nullptr : &found->second;
    };
    std::set<std::string> used;
    for (const Metric& metric : result.lists_all ? metrics.all(problems) : metrics.select(plan.names, problems)) {
      for (const Event& event : metric.inputs()) {
        if (const Figure* count = count_of(event)) used.insert(count->name);
      }
      const Figure figure = metric.evaluate(count_of);
      const bool only_lacks_counts = plan.counts.empty() && !figure.value && metric.formula;
      add_metric(metric, only_lacks_counts ? std::nullopt : std::optional(figure), catalog, result);
    }
    for (const auto& [name, value] : plan.counts) {
      if (!name.starts_with('#') && !used.contains(name))
        result.warnings.push_back(fmt::format("no formula here has the event '{}'", name));
    }
  });
  if (result.lists_all) require_sound(result);
}

}  // namespace rackgauge::cpu
