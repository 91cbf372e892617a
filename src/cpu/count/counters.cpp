#include "cpu/count/counters.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "cpu/count/holders.h"
#include "cpu/layout.h"

namespace rackgauge::cpu {
namespace {

uint64_t gain(uint64_t now, uint64_t before) { return now > before ? now - before : 0; }

bool read_directly(const OpenGroup& group, std::span<Reading> members) {
  for (size_t index = 0; index < group.direct.size(); ++index) {
    const std::optional<Reading> reading = group.direct[index].read();
    if (!reading) return false;
    members[index] = *reading;
  }
  return !group.direct.empty();
}

}  // namespace

Counters::Counters(std::span<const Company> companies, const Target& target, const Catalog& catalog, Kernel& kernel)
    : kernel_(kernel),
      plan_(CountingPlan::make(companies, catalog)),
      open_(OpenPlan::open(plan_, target, catalog.files(), kernel)),
      readings_of_counter_(plan_.counters.size()),
      overflowed_(plan_.counters.size()),
      interval_(plan_.wishes.size()),
      total_(plan_.wishes.size()) {
  size_t readings = 0;
  for (const OpenGroup& group : open_.groups) {
    for (const size_t counter : group.counters) readings_of_counter_[counter].emplace_back(readings++, group.place);
  }
  previous_.resize(readings);
  current_.resize(readings);
  direct_.resize(readings);
  for (const CountingPlan::Wish& wish : plan_.wishes) sources_.push_back(source_of(wish, target, catalog));
}

Counters::Source Counters::source_of(const CountingPlan::Wish& wish, const Target& target,
                                     const Catalog& catalog) const {
  const Event& event = wish.event;
  Source source{.obstacle = event.obstacle};
  std::map<int, Piece> by_task;
  size_t core_pmus = 0;
  for (const size_t counter : wish.counters) {
    const Encoding& encoding = plan_.counters[counter].encoding;
    const bool on_core = encoding.source != nullptr && encoding.source->is_core;
    core_pmus += on_core ? 1 : 0;
    source.is_split |= open_.split[counter];
    if (open_.obstacles[counter]) return {.obstacle = open_.obstacles[counter]};
    if (open_.user_mode_only[counter] && event.unit != "ns")
      source.note = "user mode only, as kernel.perf_event_paranoid forbids counting the kernel";
    if (encoding.source != nullptr && encoding.source->is_uncore && !target.is_whole_machine) {
      source.note = "uncore events count for the whole machine, whoever causes them";
    }
    std::set<std::string> packages;
    for (const auto& [reading, place] : readings_of_counter_[counter]) {
      if (place.cpu >= 0 && !event.only_cpus.empty() && std::ranges::count(event.only_cpus, place.cpu) == 0) continue;
      if (place.cpu >= 0 && event.per_package &&
          !packages.insert(package_and_die_of(place.cpu, catalog.files())).second)
        continue;
      if (place.cpu < 0 && on_core) {
        by_task[place.pid].push_back(reading);
      } else {
        source.pieces.push_back({reading});
      }
    }
  }
  for (auto& [task, piece] : by_task) source.pieces.push_back(std::move(piece));
  // Time on the other kind of core looks like time without a counter, and must not be made up for.
  if (!by_task.empty() && std::cmp_less(core_pmus, std::ranges::count_if(catalog.pmus(), &Pmu::is_core))) {
    source.scaled = false;
    source.note = "counted only on one kind of core, and not scaled";
  }
  if (const std::string_view flaw = catalog.builtin().flaw_in(event.name); !flaw.empty()) source.note = flaw;
  if (source.pieces.empty() && !source.obstacle) {
    source.obstacle = {Obstacle::Kind::kUnsupported, "its PMU is on none of the chosen CPUs", "choose other CPUs"};
  }
  return source;
}

void Counters::start() {
  for (const OpenGroup& group : open_.groups) {
    if (!group.starts_at_exec) kernel_.enable(group.descriptors.front());
  }
}

void Counters::take_readings(std::vector<Reading>& readings) {
  size_t first = 0;
  for (OpenGroup& group : open_.groups) {
    const std::span<Reading> members = std::span(readings).subspan(first, group.counters.size());
    const bool directly = read_directly(group, members);
    const bool answered = group.uncore ? group.uncore->read(kernel_, group.place, group.descriptors, members)
                                       : directly || kernel_.read(group.descriptors.front(), members);
    for (const size_t counter : group.counters) {
      direct_[first++] = directly;
      if (group.uncore && group.uncore->has_overflowed()) overflowed_[counter] = true;
      if (!answered)
        open_.obstacles[counter] = {Obstacle::Kind::kNeverRan, "the kernel took it off the PMU for good",
                                    "do not pin it, or pin fewer events"};
    }
  }
}

void Counters::read() {
  take_readings(current_);
  for (size_t event = 0; event < sources_.size(); ++event) {
    interval_[event] = {};
    for (const Piece& piece : sources_[event].pieces) {
      Reading sum;
      for (const size_t index : piece) {
        sum.value += gain(current_[index].value, previous_[index].value);
        sum.running_ns += gain(current_[index].running_ns, previous_[index].running_ns);
        sum.enabled_ns = std::max(sum.enabled_ns, gain(current_[index].enabled_ns, previous_[index].enabled_ns));
      }
      interval_[event].add(sum);
      total_[event].add(sum);
    }
  }
  previous_ = current_;
}

void Counters::look_for_holders(const SystemFiles& files) {
  const bool is_short = std::ranges::any_of(sources_, &Source::is_split) ||
                        std::ranges::any_of(total_, [](const Tally& tally) { return !tally.value(); });
  if (is_short) holders_ = counter_holders(files);
}

Obstacle Counters::why_it_never_ran(size_t event) const {
  constexpr Obstacle::Kind kKind = Obstacle::Kind::kNeverRan;
  if (std::ranges::any_of(plan_.wishes[event].counters, [&](size_t counter) { return bool{overflowed_[counter]}; }))
    return {kKind, "its counter overflowed between two readings", "read it at least every few hours"};
  if (!sources_[event].scaled)
    return {kKind, "it never ran: only one kind of core has it", "pin the task to that kind, with taskset"};
  return {kKind, "it never ran: it did not get a counter in the time",
          "count for longer or count fewer events, and stop what else uses the PMU" +
              (holders_.empty() ? ", such as perf or 'rackgauge agent -M'" : ": " + holders_)};
}

std::vector<Figure> Counters::figures(const std::vector<Tally>& tallies) const {
  std::vector<Figure> figures;
  for (size_t index = 0; index < sources_.size(); ++index) {
    const CountingPlan::Wish& wish = plan_.wishes[index];
    Figure& figure = figures.emplace_back(
        Figure{.name = wish.event.name, .unit = wish.event.unit, .obstacle = sources_[index].obstacle});
    for (const size_t counter : wish.counters) {
      if (!figure.obstacle) figure.obstacle = open_.obstacles[counter];
    }
    if (figure.obstacle) continue;
    figure.running_share = tallies[index].running_share();
    if (const std::optional<double> count =
            sources_[index].scaled ? tallies[index].value() : tallies[index].unscaled()) {
      figure.value = std::round(*count) * wish.event.scale;
      figure.is_scaled = sources_[index].scaled && figure.running_share < 1;
      figure.note = sources_[index].note;
      if (sources_[index].is_split) {
        figure.note +=
            fmt::format("{}its group was split, as some of the PMU's counters are taken{}{}",
                        figure.note.empty() ? "" : "; ", holders_.empty() ? "" : "; it is in use by ", holders_);
      }
    } else {
      figure.obstacle = why_it_never_ran(index);
    }
  }
  return figures;
}

std::optional<double> Counters::longest_enabled_s() const {
  if (open_.groups.empty()) return std::nullopt;
  return std::ranges::max(total_, {}, &Tally::enabled_s).enabled_s();
}

bool Counters::was_read_directly(size_t event) const {
  const std::vector<Piece>& pieces = sources_[event].pieces;
  return !pieces.empty() && std::ranges::all_of(pieces.front(), [&](size_t index) { return direct_[index]; });
}

}  // namespace rackgauge::cpu
