#include "cpu/count/counters.h"

#include <cmath>

#include "cpu/count/refusals.h"

namespace rackgauge::cpu {
namespace {

uint64_t gain(uint64_t now, uint64_t before) { return now > before ? now - before : 0; }

bool read_directly(const OpenGroup& group, std::span<CounterValues> members) {
  for (size_t index = 0; index < group.direct.size(); ++index) {
    const std::optional<CounterValues> reading = group.direct[index].read();
    if (!reading) return false;
    members[index] = *reading;
  }
  return !group.direct.empty();
}

}  // namespace

Counters::Counters(std::span<const EventGroup> event_groups, const Target& target, const Catalog& catalog,
                   Kernel& kernel)
    : kernel_(kernel),
      plan_(CountingPlan::make(event_groups, catalog)),
      open_(OpenPlan::open(plan_, target, catalog.files(), kernel)),
      readings_of_counter_(plan_.counters.size()),
      overflowed_(plan_.counters.size()),
      sums_{std::vector<ScaledSum>(plan_.requests.size()), std::vector<ScaledSum>(plan_.requests.size())} {
  size_t readings = 0;
  for (const OpenGroup& group : open_.groups) {
    for (const size_t counter : group.counters) readings_of_counter_[counter].emplace_back(readings++, group.place);
  }
  previous_.resize(readings);
  current_.resize(readings);
  direct_.resize(readings);
  for (const CountingPlan::Request& request : plan_.requests)
    aggregations_.push_back(make_aggregation(request, target, catalog));
  if (!target.by_cpu) return;
  for (const unsigned cpu : target.cpus) sums_of_cpu_.try_emplace(static_cast<int>(cpu), sums_);
  // An uncore PMU is read on a CPU of its own choosing.
  for (const OpenGroup& group : open_.groups) sums_of_cpu_.try_emplace(group.place.cpu, sums_);
}

Counters::Aggregation Counters::make_aggregation(const CountingPlan::Request& request, const Target& target,
                                                 const Catalog& catalog) const {
  const Event& event = request.event;
  Aggregation aggregation{.obstacle = event.obstacle};
  std::map<int, Summand> by_task;
  size_t core_pmus = 0;
  for (const size_t counter : request.counters) {
    const Encoding& encoding = plan_.counters[counter].encoding;
    core_pmus += encoding.is_core() ? 1 : 0;
    aggregation.is_split |= open_.split[counter];
    if (open_.obstacles[counter]) return {.obstacle = open_.obstacles[counter]};
    if (open_.user_mode_only[counter] && event.unit != "ns") {
      aggregation.is_user_mode_only = true;
      aggregation.note = "user mode only, as kernel.perf_event_paranoid forbids counting the kernel";
    }
    if (encoding.is_uncore() && !target.is_whole_machine) {
      aggregation.note = "uncore events count for the whole machine, whoever causes them";
    }
    std::set<std::string> packages;
    for (const auto& [reading, place] : readings_of_counter_[counter]) {
      if (place.cpu >= 0 && !event.only_cpus.empty() && std::ranges::count(event.only_cpus, place.cpu) == 0) continue;
      if (place.cpu >= 0 && event.per_package &&
          !packages.insert(read_package_and_die(place.cpu, catalog.files())).second)
        continue;
      if (place.cpu < 0 && encoding.is_core()) {
        by_task[place.pid].readings.push_back(reading);
      } else {
        aggregation.summands.push_back({{reading}, place.cpu});
      }
    }
  }
  for (auto& [task, summand] : by_task) aggregation.summands.push_back(std::move(summand));
  // Time on the other kind of core looks like time without a counter, and must not be made up for.
  if (!by_task.empty() && std::cmp_less(core_pmus, std::ranges::count_if(catalog.pmus(), &Pmu::is_core))) {
    aggregation.scaled = false;
    aggregation.note = "counted only on one kind of core, and not scaled";
  }
  if (const std::string_view flaw = catalog.builtin().flaw_in(event.name); !flaw.empty()) aggregation.note = flaw;
  if (aggregation.summands.empty() && !aggregation.obstacle) {
    aggregation.obstacle = {Obstacle::Code::kUnsupported, "the event's PMU is on none of the chosen CPUs",
                            "choose other CPUs"};
  }
  return aggregation;
}

void Counters::start() {
  for (const OpenGroup& group : open_.groups) {
    if (!group.starts_at_exec) kernel_.enable(group.descriptors.front());
  }
}

void Counters::take_readings(std::vector<CounterValues>& readings) {
  size_t first = 0;
  for (OpenGroup& group : open_.groups) {
    const std::span<CounterValues> members = std::span(readings).subspan(first, group.counters.size());
    const bool directly = read_directly(group, members);
    const bool answered = group.uncore ? group.uncore->read(kernel_, group.place, group.descriptors, members)
                                       : directly || kernel_.read(group.descriptors.front(), members);
    for (const size_t counter : group.counters) {
      direct_[first++] = directly;
      if (group.uncore && group.uncore->has_overflowed()) overflowed_[counter] = true;
      if (!answered)
        open_.obstacles[counter] = {Obstacle::Code::kNeverRan, "the kernel removed the event from the PMU permanently",
                                    "do not pin this event, or pin fewer events"};
    }
  }
}

void Counters::read() {
  take_readings(current_);
  for (size_t event = 0; event < aggregations_.size(); ++event) {
    sums_.interval[event] = {};
    for (auto& [cpu, sums] : sums_of_cpu_) sums.interval[event] = {};
    for (const Summand& summand : aggregations_[event].summands) {
      CounterValues sum;
      for (const size_t index : summand.readings) {
        sum.value += gain(current_[index].value, previous_[index].value);
        sum.running_ns += gain(current_[index].running_ns, previous_[index].running_ns);
        sum.enabled_ns = std::max(sum.enabled_ns, gain(current_[index].enabled_ns, previous_[index].enabled_ns));
      }
      const auto of_cpu = sums_of_cpu_.find(summand.cpu);
      for (Sums* sums : {&sums_, of_cpu == sums_of_cpu_.end() ? nullptr : &of_cpu->second}) {
        if (sums == nullptr) continue;
        sums->interval[event].add(sum);
        sums->total[event].add(sum);
      }
    }
  }
  previous_ = current_;
}

void Counters::look_for_holders(const SystemFiles& files) {
  const bool is_short = std::ranges::any_of(aggregations_, &Aggregation::is_split) ||
                        std::ranges::any_of(sums_.total, [](const ScaledSum& sum) { return !sum.value(); });
  if (is_short) holders_ = counter_holders(files);
}

Obstacle Counters::why_it_never_ran(size_t event) const {
  constexpr Obstacle::Code kCode = Obstacle::Code::kNeverRan;
  if (std::ranges::any_of(plan_.requests[event].counters, [&](size_t counter) { return bool{overflowed_[counter]}; }))
    return {kCode, "the event's counter overflowed between two readings", "read the counter at least every few hours"};
  if (!aggregations_[event].scaled)
    return {kCode, "the event never ran: only one kind of core has this event",
            "pin the task to that kind, with taskset"};
  return {kCode, "the event never ran: no PMU counter became free while counting",
          "count for longer or count fewer events, and stop other users of the PMU" +
              (holders_.empty() ? ", such as perf or 'rackgauge agent -M'" : ": " + holders_)};
}

std::vector<Figure> Counters::figures(const std::vector<ScaledSum>& sums) const {
  std::vector<Figure> figures;
  for (size_t index = 0; index < aggregations_.size(); ++index) {
    const CountingPlan::Request& request = plan_.requests[index];
    Figure& figure = figures.emplace_back(
        Figure{.name = request.event.name, .unit = request.event.unit, .obstacle = aggregations_[index].obstacle});
    for (const size_t counter : request.counters) {
      if (!figure.obstacle) figure.obstacle = open_.obstacles[counter];
    }
    if (figure.obstacle) continue;
    figure.running_share = sums[index].running_share();
    figure.running_ns = sums[index].running_ns();
    figure.is_user_mode_only = aggregations_[index].is_user_mode_only;
    if (const std::optional<double> count =
            aggregations_[index].scaled ? sums[index].value() : sums[index].unscaled()) {
      figure.value = std::round(*count) * request.event.scale;
      figure.is_scaled = aggregations_[index].scaled && figure.running_share < 1;
      figure.note = aggregations_[index].note;
      if (aggregations_[index].is_split) {
        figure.note +=
            fmt::format("{}the event's group was split, because some of the PMU's counters are taken{}{}",
                        figure.note.empty() ? "" : "; ", holders_.empty() ? "" : "; the PMU is in use by ", holders_);
      }
    } else {
      figure.obstacle = why_it_never_ran(index);
    }
  }
  return figures;
}

std::map<unsigned, std::vector<Figure>> Counters::by_cpu(std::vector<ScaledSum> Sums::*which) const {
  std::map<unsigned, std::vector<Figure>> all;
  for (const auto& [cpu, sums] : sums_of_cpu_) all[static_cast<unsigned>(cpu)] = figures(sums.*which);
  return all;
}

bool Counters::belongs_to(unsigned cpu, size_t event) const {
  const std::vector<Summand>& summands = aggregations_[event].summands;
  return summands.empty() || std::ranges::count(summands, static_cast<int>(cpu), &Summand::cpu) > 0;
}

std::optional<double> Counters::longest_enabled_s() const {
  if (open_.groups.empty()) return std::nullopt;
  return std::ranges::max(sums_.total, {}, &ScaledSum::enabled_s).enabled_s();
}

bool Counters::was_read_directly(size_t event) const {
  const std::vector<Summand>& summands = aggregations_[event].summands;
  return !summands.empty() &&
         std::ranges::all_of(summands.front().readings, [&](size_t index) { return direct_[index]; });
}

}  // namespace rackgauge::cpu
