#include "cpu/events/catalog.h"

#include <algorithm>

#include "base/safe_text.h"
#include "cpu/events/syntax.h"

namespace rackgauge::cpu {
namespace {

// Where there is no sysfs to ask, the usual layouts still show what would be programmed.
void add_assumed_pmus(const Table& builtin, const Model& model, bool is_arm, std::vector<Pmu>& pmus) {
  for (const auto& entry : builtin.pmus) {
    const std::string& name = entry.first;
    if (std::ranges::any_of(pmus, [&](const Pmu& pmu) { return pmu.answers_to(name); })) continue;
    const size_t kinds = name == "cpu" ? split(model.uarch, '+').size() : 1;
    for (size_t kind = 0; kind < kinds; ++kind) {
      Pmu& pmu = pmus.emplace_back(Pmu::assumed(kinds > 1 ? kHybridPmus.at(kind) : name, entry.second.usual_layout));
      if (is_arm) pmu.type.reset();
    }
  }
}

bool needs_schedstats(std::string_view name) {
  const std::string lower = to_lower(name);
  return lower.starts_with("sched:sched_stat_") && !lower.ends_with("_runtime");
}

// If we have no table for this machine's CPU, any --cpuid of the same vendor is taken to describe it.
bool is_another_kind(const CpuId& named, const CpuId& real) {
  const Model known = Model::of(real);
  return known.table != Model::of(named).table && (named.vendor != real.vendor || known.has_own_events());
}

}  // namespace

Catalog::Catalog(const CatalogSources& sources)
    : files_(sources.files),
      id_(sources.id ? *sources.id : CpuId::read(files_)),
      model_(Model::of(id_)),
      builtin_(builtin_table(model_.table)),
      pmus_(discover_pmus(files_)) {
  if (files_.sysfs == SystemFiles().sysfs) {
    // This machine's layouts say nothing about another kind of CPU.
    if (sources.id && is_another_kind(*sources.id, CpuId::read(files_))) {
      is_other_cpu_ = std::erase_if(pmus_, [](const Pmu& pmu) { return pmu.is_core || pmu.is_uncore; }) > 0;
    }
    add_assumed_pmus(builtin_, model_, id_.midr.has_value(), pmus_);
  }
  if (sources.tables) loaded_ = load_perf_table(*sources.tables, id_, pmus_);
}

PmuFacts Catalog::pmu_facts(const Pmu& pmu) const {
  PmuFacts facts;
  for (const Table* table : {&loaded_, &builtin_}) {
    for (const auto& [pattern, known] : table->pmus) {
      if (!pmu.answers_to(pattern)) continue;
      if (facts.counters == 0) facts.counters = known.counters;
      if (facts.paired.empty()) facts.paired = known.paired;
    }
  }
  return facts;
}

std::optional<Event> Catalog::find(std::string_view text, std::string_view core) const {
  const EventText parsed = EventText::parse(text);
  std::optional<Event> event =
      parsed.terms ? with_terms(to_lower(parsed.head), *parsed.terms, core) : find_name(parsed.head, core);
  // In libpfm4's names, what looks like our modifiers may be a unit mask (":RS") or an edge (":e").
  const bool lost_letters = !parsed.terms && parsed.head != trim(text);
  if (lost_letters && (!event || event->origin == "libpfm4")) {
    if (std::optional<Event> whole = from_libpfm(to_lower(trim(text)), core)) {
      whole->name = trim(text);
      return whole;
    }
  }
  if (!event && !core.empty()) {
    // `core` does not apply to events of other PMUs, such as the kernel's own.
    event = find(text);
    if (event && !event->encodings.empty() && event->encodings.front().is_core()) event.reset();
  }
  if (!event) return std::nullopt;
  if (event->damage) throw event->damage->to_error();
  if (event->name.empty()) event->name = trim(text);
  if (parsed.modifiers != Modifiers()) event->modifiers = parsed.modifiers;
  if (needs_schedstats(parsed.head) && !event->obstacle && files_.read_proc("sys/kernel/sched_schedstats") == "0") {
    event->obstacle = {Obstacle::Code::kUnsupported,
                       "the kernel keeps no scheduler statistics, so the event would read 0",
                       "sysctl kernel.sched_schedstats=1"};
  }
  if (parsed.modifiers.retire_latency) {
    event->obstacle = {Obstacle::Code::kUnsupported, "a retire latency has to be sampled, and cannot be counted",
                       "use perf stat --record-tpebs"};
  }
  return event;
}

Event Catalog::get(std::string_view text) const {
  if (std::optional<Event> event = find(text)) return *std::move(event);
  const EventText parsed = EventText::parse(text);
  std::string name = parsed.head;
  for (const Term& term : parsed.terms.value_or(std::vector<Term>())) {
    if (!term.value && name == parsed.head) name = term.name;
  }
  const size_t colon = name.find(':');
  if (colon != std::string::npos && find_name(name.substr(0, colon), "")) Modifiers().add(name.substr(colon + 1));
  const std::string hint = did_you_mean(name, colon == std::string::npos ? names() : tracepoints().matching("*"));
  const std::string cause =
      fmt::format("'{:.200}' is not an event that is known for this CPU ({})", terminal_text(text), model_.uarch);
  if (!hint.empty()) throw MisspeltName(cause, hint, ErrorKind::kUsage);
  throw usage_error(cause, "'rackgauge events' lists the known events, and --tables adds perf's events");
}

std::vector<std::vector<Event>> Catalog::get_list(std::string_view list) const {
  std::vector<std::vector<Event>> items;
  for (const std::vector<std::string>& texts : split_event_list(list)) {
    std::vector<Event> events;
    for (const std::string& text : texts) {
      const std::string head = EventText::parse(text).head;
      const bool wild = head.find(':') != std::string::npos && head.find_first_of("*?") != std::string::npos;
      const std::vector<std::string> matches = wild ? tracepoints().matching(head) : std::vector<std::string>();
      for (const std::string& name : matches) events.push_back(get(name + text.substr(head.size())));
      if (matches.empty()) events.push_back(get(text));
    }
    if (texts.size() > 1) {
      items.push_back(std::move(events));
      continue;
    }
    for (Event& event : events) items.push_back({std::move(event)});
  }
  return items;
}

std::vector<std::string> Catalog::names() const {
  std::vector<std::string> names = {std::string(kDurationTime), std::string(kUserTime), std::string(kSystemTime)};
  std::set<std::string> seen;
  const auto add = [&](const std::string& name) {
    if (seen.insert(name).second) names.push_back(name);
  };
  for (const KernelEvent& event : kernel_events()) {
    add(event.name);
    seen.insert(event.other_name);
  }
  for (const Table* table : {&loaded_, &builtin_}) {
    for (const auto& [name, entry] : table->events) {
      if (entry.listed) add(name);
    }
  }
  for (const Pmu& pmu : pmus_) {
    for (const auto& event : pmu.events()) add(event.first);
  }
  return names;
}

std::vector<Event> Catalog::list(std::vector<Problem>& problems) const {
  std::vector<Event> events;
  for (const std::string& name : names()) {
    Event event = find_name(name, "").value();
    event.name = name;
    if (event.damage) {
      problems.push_back(*event.damage);
    } else {
      events.push_back(std::move(event));
    }
  }
  return events;
}

Obstacle missing_pmu(std::string_view name) {
  if (name == "cpu") {
    return {Obstacle::Code::kNoPmu, "this machine has no core PMU",
            "in a virtual machine, enable the virtual PMU (with QEMU, -cpu host) or use a bare-metal machine; software "
            "events count without it"};
  }
  std::string remedy = "'rackgauge cpu' lists this machine's PMUs";
  if (name.starts_with("amd_")) {
    remedy = fmt::format("modprobe amd_uncore{}; virtual machines seldom have it",
                         name == "amd_umc" ? ", on Linux 6.7 or later" : "");
  } else if (name.starts_with("uncore_")) {
    remedy = "modprobe intel_uncore; virtual machines seldom have it";
  }
  return {Obstacle::Code::kNoPmu, fmt::format("this machine has no PMU '{:.80}'", terminal_text(name)), remedy};
}

}  // namespace rackgauge::cpu
