#include "cpu/count/plan.h"

#include <algorithm>
#include <tuple>

#include "cpu/layout.h"
#include "cpu/parsing.h"

namespace rackgauge::cpu {
namespace {

using Counter = CountingPlan::Counter;
using Group = CountingPlan::Group;

// For PMUs that have no limit, such as the kernel's own events.
constexpr unsigned kLargestGroup = 64;
// Assumed for a PMU that no table describes. Less the NMI watchdog's counter, it still fits every PMU.
constexpr unsigned kFewestCounters = 3;

// Intel's slots, and the shares of it that the core keeps in a register of their own.
constexpr uint64_t kSlots = 0x0400;
bool is_slot_share(const Encoding& encoding) { return (encoding.config[0] & ~uint64_t{0x0700}) == 0x8000; }
bool needs_slots(const Encoding& encoding) {
  return encoding.is_core() && encoding.source->events().contains("slots") && encoding.type == encoding.source->type &&
         (is_slot_share(encoding) || encoding.config[0] == kSlots);
}

using Key = std::tuple<std::string, std::optional<uint32_t>, Config, Modifiers>;
Key key_of(const Counter& counter) {
  return {counter.encoding.pmu, counter.encoding.type, counter.encoding.config, counter.modifiers};
}

class Planner {
 public:
  explicit Planner(const Catalog& catalog) : catalog_(catalog), watchdog_(watchdog_is_on(catalog.files())) {}

  void add(const EventGroup& event_group) {
    std::map<std::string, std::vector<size_t>> by_pmu;
    for (const Event& event : event_group) {
      CountingPlan::Request& request = plan.requests.emplace_back(CountingPlan::Request{event});
      request.is_repeat = is_repeat(event);
      if (event.obstacle) continue;
      for (const Encoding& encoding : event.encodings) {
        if (!encoding.type) continue;
        const size_t counter = counter_for({encoding, event.modifiers, needs_slots(encoding)});
        request.counters.push_back(counter);
        if (std::ranges::count(by_pmu[encoding.pmu], counter) == 0) by_pmu[encoding.pmu].push_back(counter);
      }
    }
    for (const auto& [pmu, counters] : by_pmu) place(counters);
  }

  CountingPlan plan;

 private:
  bool is_repeat(const Event& event) {
    const bool new_name = names_.insert(to_lower(event.name)).second;
    std::vector<Key> keys;
    keys.reserve(event.encodings.size());
    for (const Encoding& encoding : event.encodings) keys.push_back(key_of({encoding, event.modifiers}));
    const bool new_encodings = keys.empty() || encodings_.insert(keys).second;
    return !new_name || !new_encodings;
  }

  size_t counter_for(const Counter& counter) {
    const auto [known, is_new] = numbers_.emplace(key_of(counter), plan.counters.size());
    if (is_new) plan.counters.push_back(counter);
    return known->second;
  }

  // `counters` should run together. Those that have no group yet join the group of one that has, if all of them fit,
  // and else fill new groups.
  void place(std::vector<size_t> counters) {
    for (const size_t counter : counters) {
      if (!group_of_.contains(counter) && plan.counters[counter].needs_slots) join_slots(counter);
    }
    const auto companion = std::ranges::find_if(counters, [&](size_t counter) { return group_of_.contains(counter); });
    std::optional<size_t> group = companion == counters.end() ? std::nullopt : std::optional(group_of_.at(*companion));
    const unsigned capacity = group_capacity(plan.counters[counters.front()].encoding);
    std::erase_if(counters, [&](size_t counter) { return group_of_.contains(counter); });
    unsigned total = 0;
    for (const size_t counter : counters) total += counters_needed(counter);
    if (group && plan.groups[*group].cost + total > capacity) group.reset();
    for (const size_t counter : counters) {
      if (!group || plan.groups[*group].cost + counters_needed(counter) > capacity) group = new_group();
      join(*group, counter, counters_needed(counter));
    }
  }

  // Slots and their shares use no general-purpose counter, so they cost nothing.
  void join_slots(size_t counter) {
    Counter slots = plan.counters[counter];
    slots.encoding.config = {kSlots};
    const size_t leader = counter_for(slots);
    if (!group_of_.contains(leader)) {
      join(new_group(), leader, 0);
      plan.groups.back().led_by_slots = true;
    }
    if (counter != leader) join(group_of_.at(leader), counter, 0);
  }

  size_t new_group() {
    plan.groups.emplace_back();
    return plan.groups.size() - 1;
  }

  void join(size_t group, size_t counter, unsigned cost) {
    plan.groups[group].counters.push_back(counter);
    plan.groups[group].cost += cost;
    group_of_[counter] = group;
  }

  // The kernel checks a group against an empty PMU, and so accepts one that the watchdog will keep from ever running.
  unsigned group_capacity(const Encoding& encoding) const {
    const Pmu* pmu = encoding.source;
    if (pmu == nullptr || !(pmu->is_core || pmu->is_uncore)) return kLargestGroup;
    const unsigned known = catalog_.pmu_facts(*pmu).counters;
    return std::min(known == 0 ? kFewestCounters : known, kLargestGroup) - (pmu->is_core && watchdog_ ? 1 : 0);
  }

  unsigned counters_needed(size_t counter) const {
    const Encoding& encoding = plan.counters[counter].encoding;
    if (encoding.source == nullptr || encoding.type != encoding.source->type) return 1;
    for (const Term& term : parse_terms(catalog_.pmu_facts(*encoding.source).paired)) {
      const std::optional<BitField> field = encoding.source->field(term.name);
      if (field && field->get(encoding.config) == whole_number(term.value.value_or("1"))) return 2;
    }
    return 1;
  }

  const Catalog& catalog_;
  bool watchdog_;
  std::map<Key, size_t> numbers_;
  std::set<std::string> names_;
  std::set<std::vector<Key>> encodings_;
  std::map<size_t, size_t> group_of_;
};

}  // namespace

CountingPlan CountingPlan::make(std::span<const EventGroup> event_groups, const Catalog& catalog) {
  Planner planner(catalog);
  for (const EventGroup& event_group : event_groups) planner.add(event_group);
  return std::move(planner.plan);
}

}  // namespace rackgauge::cpu
