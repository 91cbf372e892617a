// The places in which a Catalog looks for a name.
#include <linux/perf_event.h>
#include <perfmon/pfmlib_perf_event.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "base/safe_text.h"
#include "base/shared_library.h"
#include "cpu/events/catalog.h"
#include "cpu/parsing.h"

namespace rackgauge::cpu {
namespace {

// Terms that perf takes for sampling or display.
constexpr std::array<std::string_view, 6> kIdleTerms = {"period", "freq", "time", "call-graph", "percore", "metric-id"};

// "?" is for the user to fill in.
bool is_idle(const Term& term) { return term.value == "?" || std::ranges::count(kIdleTerms, term.name) > 0; }

std::string_view or_cores(std::string_view pattern) { return pattern.empty() ? "cpu" : pattern; }

Encoding encode(const Pmu& pmu, std::string_view terms) {
  Encoding encoding{pmu.name, pmu.type, {}, &pmu};
  for (const Term& term : parse_terms(terms)) {
    if (!is_idle(term)) pmu.apply(term, encoding.config);
  }
  return encoding;
}

std::optional<uint64_t> raw_code(std::string_view name) {
  return name.starts_with('r') ? whole_number(name.substr(1), 16) : std::nullopt;
}

// An Arm core counts nothing for a common event that it lacks, and the kernel opens it all the same.
bool is_unimplemented(const Encoding& encoding, const std::string& name) {
  constexpr uint64_t kCommonEvents = 0x40;
  const Pmu& pmu = *encoding.source;
  return pmu.is_core && pmu.events().contains("cpu_cycles") && encoding.config[0] > 0 &&
         encoding.config[0] < kCommonEvents && !pmu.events().contains(name);
}

// Returns false if the event cannot be encoded, and says why in it.
bool add_encoding(const EventEntry& entry, const Pmu& pmu, Event& event) {
  try {
    // A kernel leaves out a field that it cannot program, as in a virtual machine. That is no fault of the table.
    for (const Term& term : parse_terms(entry.terms)) {
      if (is_idle(term) || pmu.field(term.name)) continue;
      const std::string cause = fmt::format("the PMU {} has no field '{}'", pmu.name, term.name);
      event.obstacle = {Obstacle::Code::kUnsupported, entry.problem(cause).to_error().what(),
                        "a newer kernel or a bare-metal machine may have it"};
      event.encodings.clear();
      return false;
    }
    event.encodings.push_back(encode(pmu, entry.terms));
  } catch (const Error& error) {
    event.damage =
        entry.problem(error.hint().empty() ? error.what() : fmt::format("{}; {}", error.what(), error.hint()));
    return false;
  }
  if (is_unimplemented(event.encodings.back(), to_lower(entry.name))) {
    event.obstacle = {Obstacle::Code::kUnsupported, "this core does not implement the event", "use another event"};
  }
  return true;
}

struct Libpfm {
  SharedLibrary file{"libpfm.so.4", "install libpfm4"};
  decltype(&pfm_initialize) initialize = file.require("pfm_initialize");
  decltype(&pfm_get_os_event_encoding) encode = file.require("pfm_get_os_event_encoding");
  decltype(&pfm_get_event_info) describe_event = file.require("pfm_get_event_info");
  decltype(&pfm_get_pmu_info) describe_pmu = file.require("pfm_get_pmu_info");
};

std::optional<Libpfm> load_libpfm() {
  try {
    Libpfm library;
    // Our CPU id chooses the table, also one that libpfm4 would not pick. This variable is its only way to allow that.
    constexpr const char* kSwitch = "LIBPFM_ENCODE_INACTIVE";
    setenv(kSwitch, "1", 1);  // NOLINT(concurrency-mt-unsafe)
    const bool started = library.initialize() == PFM_SUCCESS;
    unsetenv(kSwitch);  // NOLINT(concurrency-mt-unsafe)
    return started ? std::optional(std::move(library)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

Catalog::Pmus Catalog::pmus_named(std::string_view pattern) const {
  Pmus found;
  for (const Pmu& pmu : pmus_) {
    if (pmu.answers_to(pattern)) found.push_back(&pmu);
  }
  return found;
}

std::optional<Obstacle> Catalog::obstacle_for(std::string_view pattern) const {
  const Pmus found = pmus_named(pattern);
  if (is_other_cpu_ && (found.empty() || found.front()->is_assumed())) {
    return Obstacle{Obstacle::Code::kUnsupported, "--cpuid names another kind of CPU than this machine has",
                    "leave out --cpuid to count on this machine"};
  }
  if (found.empty()) return missing_pmu(pattern);
  return found.front()->is_assumed() ? std::optional(missing_pmu(found.front()->is_core ? "cpu" : found.front()->name))
                                     : std::nullopt;
}

const Tracepoints& Catalog::tracepoints() const {
  if (!tracepoints_) tracepoints_.emplace(files_);
  return *tracepoints_;
}

Event Catalog::bare(std::string_view pattern) const {
  Event event{.origin = "typed", .obstacle = obstacle_for(pattern)};
  for (const Pmu* pmu : pmus_named(pattern)) event.encodings.push_back(encode(*pmu, ""));
  return event;
}

std::optional<Event> Catalog::from_kernel(const std::string& name, std::string_view pattern) const {
  if (is_tool_event(name)) {
    const char* description = name == kDurationTime ? "Wall time"
                              : name == kUserTime   ? "A command's CPU time in user mode"
                                                    : "A command's CPU time in the kernel";
    return Event{.description = description, .origin = "kernel", .encodings = {{"tool"}}, .unit = "s"};
  }
  const auto known = std::ranges::find_if(
      kernel_events(), [&](const KernelEvent& event) { return event.name == name || event.other_name == name; });
  if (known == kernel_events().end()) return std::nullopt;
  Event event{.description = known->description, .origin = "kernel"};
  if (known->type == PERF_TYPE_SOFTWARE) {
    event.encodings.push_back({"software", known->type, {known->config}});
    if (name.ends_with("-clock")) event.unit = "ns";
    return event;
  }
  const Pmus cores = pmus_named(or_cores(pattern));
  if (!cores.empty() && !cores.front()->is_core) return std::nullopt;
  event.obstacle = obstacle_for(or_cores(pattern));
  const bool hybrid = pmus_named("cpu").size() > 1;
  for (const Pmu* pmu : cores) {
    const std::string& alias = pmu->events().contains(known->name) ? known->name : known->other_name;
    if (hybrid && pmu->events().contains(alias)) {
      event.encodings.push_back(encode(*pmu, pmu->read("events/" + pmu->events().at(alias))));
    } else {
      const uint64_t chooser = hybrid ? uint64_t{pmu->type.value_or(0)} << PERF_PMU_TYPE_SHIFT : 0;
      event.encodings.push_back({pmu->name, known->type, {known->config | chooser}, pmu});
    }
  }
  if (cores.empty()) event.encodings.push_back({"cpu", known->type, {known->config}});
  return event;
}

std::optional<Event> Catalog::from_table(const Table& table, const std::string& name, std::string_view pattern) const {
  std::optional<Event> event;
  const auto [first, last] = table.events.equal_range(name);
  for (auto found = first; found != last; ++found) {
    const EventEntry& entry = found->second;
    Pmus pmus = pmus_named(or_cores(entry.pmu));
    const bool absent = pmus.empty();
    std::erase_if(pmus, [&](const Pmu* pmu) {
      const bool repeated = event && std::ranges::count(event->encodings, pmu, &Encoding::source) > 0;
      return repeated || (!pattern.empty() && !pmu->answers_to(pattern)) || !pmu->is_compatible(entry.compatible);
    });
    if (pmus.empty() && (event || (!absent && !pmus_named(pattern).empty()))) continue;
    if (!entry.damage.empty()) return Event{.damage = entry.problem(entry.damage)};
    if (!event || event->encodings.empty()) {
      event = {.description = entry.description,
               .origin = entry.file,
               .obstacle = obstacle_for(pmus.empty() && !absent ? pattern : or_cores(entry.pmu)),
               .scale = entry.scale,
               .unit = entry.unit,
               .per_package = entry.per_package,
               .deprecated = entry.deprecated,
               .usual_retire_latency = entry.usual_retire_latency};
    }
    for (const Pmu* pmu : pmus) {
      if (!add_encoding(entry, *pmu, *event)) return event;
    }
  }
  return event;
}

std::optional<Event> Catalog::from_sysfs(const std::string& name, std::string_view pattern) const {
  std::optional<Event> event;
  for (const Pmu& pmu : pmus_) {
    if ((!pattern.empty() && !pmu.answers_to(pattern)) || !pmu.events().contains(name)) continue;
    const std::string file = "events/" + pmu.events().at(name);
    if (!event) {
      event = {.description = fmt::format("The kernel's {} on {}", pmu.read(file), pmu.name),
               .origin = "sysfs",
               .unit = pmu.read(file + ".unit"),
               .per_package = pmu.read(file + ".per-pkg") == "1"};
      event->scale = parse_number<double>(pmu.read(file + ".scale")).value_or(1);
    }
    try {
      event->encodings.push_back(encode(pmu, pmu.read(file)));
    } catch (const Error& error) {
      event->damage = {pmu.folder / file, name, error.what()};
    }
  }
  return event;
}

std::optional<Event> Catalog::from_libpfm(const std::string& name, std::string_view pattern) const {
  // Unless it is told the PMU, libpfm4 may take a new CPU for an older one.
  const bool names_pmu = name.find("::") != std::string::npos;
  if (!names_pmu && model_.libpfm_pmu.empty()) return std::nullopt;
  const std::string full_name = names_pmu ? name : fmt::format("{}::{}", model_.libpfm_pmu, name);
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  static const std::optional<Libpfm> library = load_libpfm();
  perf_event_attr attributes{};
  pfm_perf_encode_arg_t request{.attr = &attributes, .size = sizeof request};
  pfm_event_info_t event_info{.size = sizeof event_info};
  pfm_pmu_info_t pmu_info{.size = sizeof pmu_info};
  if (!library || library->encode(full_name.c_str(), PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request) != PFM_SUCCESS ||
      library->describe_event(request.idx, PFM_OS_PERF_EVENT, &event_info) != PFM_SUCCESS ||
      library->describe_pmu(event_info.pmu, &pmu_info) != PFM_SUCCESS)
    return std::nullopt;
  const bool is_core = pmu_info.type == PFM_PMU_TYPE_CORE;
  Event event = is_core ? bare(or_cores(pattern)) : Event{};
  for (const Pmu& pmu : pmus_) {
    if (!is_core && pmu.type == attributes.type) event.encodings.push_back(encode(pmu, ""));
  }
  if (event.encodings.empty() && !event.obstacle) event.obstacle = missing_pmu(name.substr(0, name.find(':')));
  for (Encoding& encoding : event.encodings)
    encoding.config = {attributes.config, attributes.config1, attributes.config2};
  event.description = event_info.desc;
  event.origin = "libpfm4";
  event.modifiers = {.user = attributes.exclude_kernel != 0 && attributes.exclude_user == 0,
                     .kernel = attributes.exclude_user != 0 && attributes.exclude_kernel == 0};
  return event;
}

std::optional<Event> Catalog::find_name(const std::string& name, std::string_view pattern) const {
  const std::string lower = to_lower(name);
  std::optional<Event> event = from_kernel(lower, pattern);
  if (!event) event = from_table(loaded_, lower, pattern);
  if (!event) event = from_table(builtin_, lower, pattern);
  if (!event) event = from_sysfs(lower, pattern);
  if (const std::optional<uint64_t> code = raw_code(lower); code && !event) {
    event = bare(or_cores(pattern));
    if (event->encodings.empty() && pattern.empty()) event->encodings.push_back({"cpu", PERF_TYPE_RAW});
    for (Encoding& encoding : event->encodings) encoding.config[0] = *code;
  }
  const bool may_be_tracepoint = !event && std::ranges::count(name, ':') == 1;
  if (may_be_tracepoint) event = tracepoints().find(name);
  // Where tracepoints cannot be listed, any name might be one; but "cycles:x" has a wrong modifier.
  if (may_be_tracepoint && event && event->obstacle && find_name(name.substr(0, name.find(':')), pattern))
    event.reset();
  if (!event || (may_be_tracepoint && event->obstacle)) {
    if (std::optional<Event> other = from_libpfm(lower, pattern)) event = std::move(other);
  }
  return event;
}

// pmu/terms/, where one of the terms may be an event's name; or event/terms/.
std::optional<Event> Catalog::with_terms(const std::string& head, std::vector<Term> terms,
                                         std::string_view core) const {
  const std::string pattern = head == "cpu" && !core.empty() ? std::string(core) : head;
  const Pmus pmus = pmus_named(pattern);
  std::optional<Event> event = pmus.empty() && !head.starts_with("cpu") ? find_name(head, core) : std::nullopt;
  const auto name = std::ranges::find_if(
      terms, [&](const Term& term) { return !term.value && (pmus.empty() || !pmus.front()->field(term.name)); });
  if (!event && name != terms.end()) {
    if (from_kernel(name->name, pattern)) event = from_sysfs(name->name, pattern);
    if (!event) event = find_name(name->name, pattern);
    if (!event && !obstacle_for(pattern)) return std::nullopt;
    if (!event) return Event{.origin = "sysfs", .obstacle = obstacle_for(pattern)};
    terms.erase(name);
  }
  if (!event) event = bare(pattern);
  for (const Term& term : terms) {
    if (term.name == "name") {
      event->name = term.value.value_or("");
    } else if (term.name == "cpu") {
      const Pmus owners = pmus_named(to_lower(term.value.value_or("")));
      if (!owners.empty()) event->only_cpus = owners.front()->cpus;
      if (const std::optional<uint64_t> cpu = whole_number(term.value.value_or(""))) event->only_cpus.push_back(*cpu);
    } else if (!is_idle(term)) {
      for (Encoding& encoding : event->encodings) {
        if (encoding.source == nullptr || encoding.type != encoding.source->type) {
          throw usage_error(
              fmt::format("the kernel encodes this event itself, so it cannot take '{:.80}'", terminal_text(term.name)),
              "use one of the CPU's own events");
        }
        encoding.source->apply(term, encoding.config);
      }
    }
  }
  return event;
}

}  // namespace rackgauge::cpu
