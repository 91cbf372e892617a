// Takes the figures out of a saved result.
#include <fmt/format.h>

#include "base/safe_text.h"
#include "compare/direction.h"
#include "compare/noise.h"
#include "compare/side.h"
#include "stats/hdr_decoding.h"
#include "stats/statistic.h"
#include "view/saved/saved_file.h"

namespace rackgauge::compare {
namespace {

using saved::Json;
using saved::member;
using saved::optional_at;
using saved::whole_at;

std::string text_at(const Json& object, std::string_view key) {
  return optional_at<std::string>(object, key).value_or("");
}

// Empty if it is null.
const Json::array_t& list_at(const Json& object, std::string_view key) {
  static const Json::array_t kEmpty;
  const Json& list = member(object, key);
  return list.is_null() ? kEmpty : list.get_ref<const Json::array_t&>();
}

// One repeat that knows nothing of its noise, or none.
std::vector<Repeat> repeats_at(const Json& object, std::string_view key) {
  const std::optional<double> value = optional_at<double>(object, key);
  return value ? std::vector<Repeat>{{*value}} : std::vector<Repeat>();
}

// 0 if it is null or negative.
double amount_at(const Json& object, std::string_view key) {
  return std::max(optional_at<double>(object, key).value_or(0), 0.0);
}

// Numbers are written one way, so that 3 and 3.0 are the same fact.
std::string fact_of(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_number()) return fmt::to_string(value.get<double>());
  if (!value.is_array()) return value.dump();
  std::string list;
  for (const Json& item : value) list.append(list.empty() ? "" : " ").append(fact_of(item));
  return list;
}

void add_facts(Side::Facts& facts, const std::string& name, const Json& value) {
  if (value.is_null() || value.empty()) return;
  if (!value.is_object()) {
    facts[name] = fact_of(value);
    return;
  }
  for (const auto& [key, inner] : value.items())
    add_facts(facts, name.empty() ? key : fmt::format("{}.{}", name, key), inner);
}

// The time that the workers of one end were kept from a CPU.
double waited_ns(const Json& counters) {
  return amount_at(counters, "run_queue_wait_ns") + amount_at(counters, "steal_ns");
}

void read_stalls(StepRecord& record, const Json& step) {
  const double worker_ns = record.window_ns * optional_at<double>(step, "threads").value_or(1);
  if (worker_ns <= 0) return;
  double counted_ns = 0;
  for (const char* end : {"client", "server"}) {
    const Json& counters = member(member(step, "counters"), end);
    counted_ns += waited_ns(counters);
    record.wake_up_ns +=
        amount_at(counters, "run_queue_wait_ns") / std::max({record.ops, amount_at(counters, "context_switches"), 1.0});
  }
  const Json& tail = member(step, "tail");
  double listed_ns = 0;
  for (const Json& stall : list_at(tail, "stalls")) {
    const std::string cause = text_at(stall, "cause");
    if (cause == "link") record.link_stall_share += amount_at(stall, "length_ns") / worker_ns;
    if (cause != "client" && cause != "server") continue;
    const double length = amount_at(stall, "length_ns");
    listed_ns += std::min(length, kLongestHostStallNs);
    record.longest_host_stall_ns = std::max(record.longest_host_stall_ns, length);
  }
  // The list has only the longest stalls, and the counters lack interrupts and late timers.
  record.host_stall_share = std::min(std::max(counted_ns, listed_ns) / worker_ns, 1.0);
  if (const Json& shares = member(tail, "shares"); !shares.is_null())
    record.hosts_tail_share = amount_at(shares, "client") + amount_at(shares, "server");
}

StepRecord record_of(const Json& step, const Json& plan) {
  StepRecord record{.ops_per_s = amount_at(step, "ops_per_s"),
                    .target_ops_per_s = optional_at<double>(step, "target_ops_per_s"),
                    .is_even = member(plan, "arrival") == "constant",
                    .is_poisson = member(plan, "arrival") == "poisson",
                    .crosses_kernel = member(plan, "transport") == "tcp",
                    .ops = amount_at(step, "ops"),
                    .window_ns = 1e9 * amount_at(step, "window_s"),
                    .response = decode_hdr(text_at(member(step, "histograms"), "response_ns"))};
  for (const Json& interval : list_at(step, "intervals")) {
    for (const auto& [values, key] : {std::pair(&record.interval_rates, "ops_per_s"),
                                      {&record.interval_p99s, "p99_ns"},
                                      {&record.interval_maxima, "max_ns"}}) {
      if (const std::optional<double> value = optional_at<double>(interval, key)) values->push_back(*value);
    }
  }
  read_stalls(record, step);
  return record;
}

Figure rate_figure() { return {kRateName, "/s", Better::kHigher}; }

Figure time_figure(const Json& step, const StepRecord& record, std::string_view name) {
  static const std::map<std::string_view, double> kQuantiles = {
      {"min", 0},       {"p50", 0.5},       {"p90", 0.9},         {"p99", 0.99},
      {"p99.9", 0.999}, {"p99.99", 0.9999}, {"p99.999", 0.99999}, {"max", 1}};
  const auto known = kQuantiles.find(name);
  const std::optional<double> quantile = known == kQuantiles.end() ? std::nullopt : std::optional(known->second);
  Figure figure{.name = std::string(name),
                .unit = "ns",
                .better = Better::kLower,
                .is_usual = name == "p50" || name == "p99",
                .is_tail = quantile > 0.5,
                .drift = time_drift(record),
                .reason = text_at(member(step, "reasons"), "response_ns")};
  if (const std::optional<double> value = optional_at<double>(member(step, "response_ns"), name))
    figure.repeats = {time_repeat(record, quantile, *value)};
  return figure;
}

void add_step(Side& side, const Json& step, const StepRecord& record) {
  const Subject subject{Subject::kStep, whole_at(step, "size_bytes").value_or(0), whole_at(step, "threads").value_or(1),
                        record.target_ops_per_s};
  const auto [place, is_new] = side.groups.try_emplace(subject);
  Group& group = place->second;
  bool is_saturated = false;
  for (const Json& item : list_at(step, "flags")) {
    const auto flag = item.get<std::string>();
    is_saturated |= flag == "saturated";
    if (flag == "simulated" || flag == "oversubscribed" || flag == "few-samples" || flag == "lossy")
      side.warnings.insert(fmt::format("'{}' has steps that are flagged {}", side.name, flag));
  }
  group.is_saturated = is_backlog(record, is_saturated) && (is_new || group.is_saturated);
  Figure rate = rate_figure();
  rate.drift = rate_drift(record);
  if (!member(step, "ops_per_s").is_null()) rate.repeats = {rate_repeat(record)};
  group.add(rate);
  for (const std::string_view name : kStatisticNames) group.add(time_figure(step, record, name));
}

// Then the figures say more about the machine's other work than about the link.
void warn_of_other_work(Side& side, const Json::array_t& steps) {
  constexpr double kNoticeable = 0.05;
  double most = 0;
  for (const Json& step : steps) {
    const double worker_ns =
        1e9 * optional_at<double>(step, "window_s").value_or(0) * optional_at<double>(step, "threads").value_or(1);
    if (worker_ns <= 0 || text_at(step, "role") == "probe") continue;
    for (const char* end : {"client", "server"}) {
      most = std::max(most, waited_ns(member(member(step, "counters"), end)) / worker_ns);
    }
  }
  if (most > kNoticeable) {
    side.warnings.insert(
        fmt::format("'{}' was measured on a busy machine: workers waited for a CPU for up to {:.0f}% of a step",
                    side.name, 100 * std::min(most, 1.0)));
  }
}

// A result's steps, and the record of each.
struct SavedSteps {
  const Json::array_t& steps;
  std::vector<StepRecord> records;
};

// The rate that a search found, if it found one. `answer` is the knee or the slo of the curve of that size.
std::optional<Repeat> found_rate(const SavedSteps& saved, Search search, const Json& answer, int64_t size) {
  const std::optional<double> rate = optional_at<double>(answer, "ops_per_s");
  if (!rate) return std::nullopt;
  std::vector<const StepRecord*> curve;
  for (size_t index = 0; index < saved.steps.size(); ++index) {
    const Json& step = saved.steps[index];
    if (whole_at(step, "size_bytes") == size && whole_at(step, "repeat").value_or(0) == 0)
      curve.push_back(&saved.records[index]);
  }
  const auto index = static_cast<size_t>(whole_at(answer, "step").value_or(-1));
  return search_repeat(search, *rate, index < saved.records.size() ? &saved.records[index] : nullptr, curve);
}

void add_curve(Side& side, const SavedSteps& saved, const Json& curve, int64_t size, int64_t threads) {
  Figure figure = rate_figure();
  if (const auto knee = found_rate(saved, Search::kKnee, member(curve, "knee"), size); knee && knee->value > 0) {
    figure.repeats = {*knee};
    side.groups[{Subject::kKnee, size, threads}].add(figure);
  }
  const Json& slo = member(curve, "slo");
  if (slo.is_null()) return;
  const std::optional<Repeat> kept = found_rate(saved, Search::kSlo, slo, size);
  if (!kept && (!side.failed.empty() || !side.interrupted.empty())) return;
  // If the search ended and no rate kept the limit, the rate is 0.
  figure.repeats = {kept.value_or(Repeat{})};
  side.groups[{Subject::kSlo, size, threads, {}, text_at(slo, "limit")}].add(figure);
}

void read_bench(Side& side, const Json& document) {
  const Json& plan = member(document, "plan");
  SavedSteps saved{document.at("steps").get_ref<const Json::array_t&>()};
  const Json::array_t& steps = saved.steps;
  side.planned_repeats = std::max<int64_t>(whole_at(plan, "repeat").value_or(1), 1);
  for (const Json& step : steps) {
    saved.records.push_back(record_of(step, plan));
    // A search's trials fall on rates that another run has only by chance.
    const std::string role = text_at(step, "role");
    if (role != "probe" && role != "confirm") add_step(side, step, saved.records.back());
  }
  warn_of_other_work(side, steps);
  if (!steps.empty()) {
    const int64_t threads = whole_at(steps.front(), "threads").value_or(1);
    const int64_t first_size = whole_at(steps.front(), "size_bytes").value_or(0);
    add_curve(side, saved, document, first_size, threads);
    std::set<int64_t> sizes = {first_size};
    for (const Json& curve : list_at(document, "curves")) {
      const int64_t size = whole_at(curve, "size_bytes").value_or(0);
      if (sizes.insert(size).second) add_curve(side, saved, curve, size, threads);
    }
  }
  add_facts(side.plan, "", plan);
  for (const char* harmless : {"seed", "require", "repeat", "timeout_s"}) side.plan.erase(harmless);
  side.chose_its_rates = member(plan, "sweep_ops_per_s_per_thread") == "auto";
  add_facts(side.machine, "peer", member(member(document, "peer"), "host"));
}

void read_outcome(Side& side, const std::string& outcome) {
  if (outcome.empty()) return;
  (outcome == "pass" ? side.met_limits : outcome == "fail" ? side.missed_limits : side.unproven_limits) = {side.name};
  if (outcome != "pass") side.warnings.insert(fmt::format("'{}' did not pass its own limits", side.name));
}

void read_stat(Side& side, const Json& document) {
  for (const Subject::Kind kind : {Subject::kCounts, Subject::kMetrics}) {
    for (const Json& row : list_at(document, name_of(kSubjectKinds, kind))) {
      const auto name = row.at("name").get<std::string>();
      Group& group = side.groups[{kind}];
      if (group.find(name) != nullptr) continue;
      group.add({.name = name,
                 .unit = text_at(row, "unit"),
                 .better = better_for(name),
                 .is_rare_event = is_rare_event(name),
                 .repeats = repeats_at(row, "value"),
                 .reason = text_at(row, "reason")});
    }
  }
  const Json& command = member(document, "command");
  const std::optional<double> window = optional_at<double>(document, "window_s");
  add_facts(side.plan, "command", member(command, "words"));
  add_facts(side.plan, "target", member(document, "target"));
  if (whole_at(command, "exit_status").value_or(0) != 0) side.command_failed = {side.name};
  if (!window) return;
  if (command.is_null()) {
    side.plan["window"] = fmt::format("{:.2g} s", *window);
    return;
  }
  side.groups[{Subject::kCommand}].add(
      {.name = "elapsed", .unit = "ns", .better = Better::kLower, .repeats = {{1e9 * *window}}});
}

}  // namespace

Side read_side(const std::string& path) {
  const saved::File file(path);
  file.require({saved::Kind::kBench, saved::Kind::kStat}, "compare two results of 'bench --json', or of 'stat --json'");
  return file.read([&] {
    const Json& document = file.document();
    Side side{.name = file.name(), .kind = std::string(name_of(saved::kKinds, file.kind()))};
    const std::string status = optional_at<std::string>(document, "status").value_or("ok");
    if (status != "ok") (status == "interrupted" ? side.interrupted : side.failed) = {side.name};
    if (status == "ok") read_outcome(side, text_at(document, "outcome"));
    file.kind() == saved::Kind::kBench ? read_bench(side, document) : read_stat(side, document);
    for (const char* key : {"host", "link", "clock_source", "cpuid"})
      add_facts(side.machine, key, member(document, key));
    for (const char* harmless : {"host.boot_id", "peer.boot_id"}) side.machine.erase(harmless);
    for (const char* key : {"host.name", "peer.name", "link.device", "link.peer_device"}) {
      if (const auto fact = side.machine.find(key); fact != side.machine.end())
        side.hosts_and_adapters.insert(fact->second);
    }
    return side;
  });
}

}  // namespace rackgauge::compare
