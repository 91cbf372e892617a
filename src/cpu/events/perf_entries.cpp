#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/names.h"
#include "cpu/events/perf_json.h"
#include "cpu/parsing.h"

namespace rackgauge::cpu {
namespace {

using Pair = Named<std::string_view>;
using GroupConstraint = MetricEntry::GroupConstraint;

constexpr auto kTermKeys = std::to_array<Pair>({{"UMask", "umask"},
                                                {"CounterMask", "cmask"},
                                                {"Invert", "inv"},
                                                {"EdgeDetect", "edge"},
                                                {"AnyThread", "any"},
                                                {"PortMask", "ch_mask"},
                                                {"FCMask", "fc_mask"},
                                                {"NodeType", "type"},
                                                {"RdWrMask", "rdwrmask"},
                                                {"EnAllCores", "enallcores"},
                                                {"EnAllSlices", "enallslices"},
                                                {"SliceId", "sliceid"},
                                                {"ThreadMask", "threadmask"}});

constexpr auto kUnits = std::to_array<Pair>({{"", ""},
                                             {"core", ""},
                                             {"cpu", ""},
                                             {"l3pmc", "amd_l3"},
                                             {"dfpmc", "amd_df"},
                                             {"umcpmc", "amd_umc"},
                                             {"cbo", "uncore_cbox"},
                                             {"sbo", "uncore_sbox"},
                                             {"qpi ll", "uncore_qpi"},
                                             {"upi ll", "uncore_upi"},
                                             {"imph-u", "uncore_arb"}});

// Intel lists these under a fixed counter's code. perf asks for the general event, which may run on any counter.
constexpr auto kFixedEvents = std::to_array<Pair>({{"inst_retired.any", "event=0xc0"},
                                                   {"inst_retired.any_p", "event=0xc0"},
                                                   {"cpu_clk_unhalted.thread", "event=0x3c"},
                                                   {"cpu_clk_unhalted.core", "event=0x3c"},
                                                   {"cpu_clk_unhalted.thread_any", "event=0x3c,any=1"},
                                                   {"cpu_clk_unhalted.ref", "umask=0x03"}});

constexpr auto kExtraRegisters = std::to_array<Named<uint64_t>>(
    {{"offcore_rsp", 0x1a6}, {"offcore_rsp", 0x1a7}, {"ldlat", 0x3f6}, {"frontend", 0x3f7}});

constexpr auto kConstraints =
    std::to_array<Named<GroupConstraint>>({{"no_group_events", GroupConstraint::kAlways},
                                           {"no_group_events_nmi", GroupConstraint::kWithWatchdog},
                                           {"no_nmi_watchdog", GroupConstraint::kWithWatchdog},
                                           {"no_group_events_smt", GroupConstraint::kWithSmt}});

template <typename Rows>
auto value_for(const Rows& rows, std::string_view name) {
  const auto row = std::ranges::find(rows, name, &Rows::value_type::name);
  return row == rows.end() ? std::nullopt : std::optional(row->value);
}

class Keys {
 public:
  Keys(const JsonEntry& keys, Entry& entry) : keys_(keys), entry_(entry) {}

  std::string text(std::string_view key) const {
    const auto found = keys_.find(to_lower(key));
    return found == keys_.end() ? "" : found->second;
  }

  // The first, where there is a list.
  uint64_t number(std::string_view key) const {
    const std::string value = text(key);
    const std::optional<uint64_t> first = value.empty() ? 0 : whole_number(split(value, ',').front());
    if (!first) entry_.damage = fmt::format("{} is '{:.80}', which is not a number of up to 64 bits", key, value);
    return first.value_or(0);
  }

  // A number, and whatever is glued to it.
  std::pair<std::optional<double>, std::string> quantity(std::string_view key) const {
    const std::string value = text(key);
    if (value.empty()) return {};
    double number = 0;
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
    if (error != std::errc())
      entry_.damage = fmt::format("{} is '{:.80}', which does not start with a number", key, value);
    return {number, std::string(trim(end))};
  }

  void read_common(std::string_view name_key, const std::string& file) const {
    entry_.name = text(name_key);
    entry_.file = file;
    entry_.description = text("BriefDescription");
    if (entry_.description.empty()) entry_.description = text("PublicDescription");
    entry_.pmu = pmu_of_unit(text("Unit"));
    const auto [scale, unit] = quantity("ScaleUnit");
    entry_.scale = scale.value_or(1);
    entry_.unit = unit;
  }

 private:
  const JsonEntry& keys_;
  Entry& entry_;
};

}  // namespace

std::string pmu_of_unit(std::string_view unit) {
  const std::string lower = to_lower(unit);
  return std::string(value_for(kUnits, lower).value_or(lower));
}

EventEntry event_from(const JsonEntry& keys, const std::string& file) {
  EventEntry event;
  const Keys key(keys, event);
  key.read_common("EventName", file);
  event.compatible = key.text("Compat");
  event.per_package = key.number("PerPkg") != 0;
  event.deprecated = key.number("Deprecated") != 0;
  event.usual_retire_latency = key.quantity("RetirementLatencyMean").first;

  const auto add = [&](std::string_view term, uint64_t value) {
    if (value != 0) event.terms += fmt::format("{}={:#x},", term, value);
  };
  if (keys.contains("configcode")) {
    add("config", key.number("ConfigCode"));
  } else if (keys.contains("eventidcode")) {
    add("eventid", key.number("EventidCode"));
  } else {
    add("event", key.number("EventCode") | key.number("ExtSel") << 8);
  }
  for (const Pair& pair : kTermKeys) add(pair.value, key.number(pair.name));
  if (const uint64_t index = key.number("MSRIndex"); index != 0) {
    const std::string_view term = name_of(kExtraRegisters, index);
    add(term, key.number("MSRValue"));
    if (term == "unknown") event.damage = fmt::format("MSRIndex {:#x} is no register that perf can set", index);
  }
  event.terms += key.text("Filter");
  if (const auto fixed = value_for(kFixedEvents, to_lower(event.name))) event.terms = *fixed;
  return event;
}

MetricEntry metric_from(const JsonEntry& keys, const std::string& file) {
  MetricEntry metric;
  const Keys key(keys, metric);
  key.read_common("MetricName", file);
  metric.formula = key.text("MetricExpr");
  metric.threshold = key.text("MetricThreshold");
  metric.constraint = value_for(kConstraints, to_lower(key.text("MetricConstraint"))).value_or(GroupConstraint::kNever);
  const std::string groups = key.text("MetricGroup");
  for (const std::string_view group : split(groups, ';')) {
    if (!group.empty()) metric.groups.emplace_back(group);
  }
  if (metric.formula.empty()) metric.damage = "it has no MetricExpr";
  return metric;
}

}  // namespace rackgauge::cpu
