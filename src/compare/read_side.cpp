// Takes the figures out of a saved result.
#include <fmt/format.h>

#include "base/json/codec.h"
#include "compare/noise.h"
#include "compare/side.h"
#include "result/cpu.h"
#include "result/link/result.h"
#include "result/node/result.h"

namespace rackgauge::compare {
namespace {

// A fact for each value that is set, under its dotted path. Numbers are written one way, so that 3 and 3.0 agree.
void add_facts(Side::Facts& facts, const std::string& path, const JsonValue& value) {
  const auto add_word = [&](const JsonValue& word) {
    if (word.text.empty()) return;
    std::string& fact = facts[path];
    fact.append(fact.empty() ? "" : " ").append(word.number() ? fmt::to_string(*word.number()) : word.text);
  };
  add_word(value);
  for (const JsonValue& item : value.items) {
    item.key.empty() ? add_word(item) : add_facts(facts, path.empty() ? item.key : path + '.' + item.key, item);
  }
}

void add_facts_of(Side::Facts& facts, const std::string& path, const auto& value) {
  add_facts(facts, path, from_json<JsonValue>(to_json(value)));
}

// 0 if it was not counted.
double amount(const CounterTotals& counters, std::string_view name) {
  return std::max(counters.count(name).value_or(0), 0.0);
}

// The time that the workers of one end were kept from a CPU.
double waited_ns(const CounterTotals& counters) {
  return amount(counters, "run_queue_wait_ns") + amount(counters, "steal_ns");
}

double worker_ns(const StepResult& step) { return static_cast<double>(step.window) * std::max(step.threads, 1U); }

void read_stalls(StepRecord& record, const StepResult& step) {
  if (step.window <= 0) return;
  double counted_ns = 0;
  if (step.counters) {
    for (const CounterTotals* end : {&step.counters->client, &step.counters->server}) {
      counted_ns += waited_ns(*end);
      record.wake_up_ns +=
          amount(*end, "run_queue_wait_ns") / std::max({record.ops, amount(*end, "context_switches"), 1.0});
    }
  }
  const Tail tail = step.tail.value_or(Tail());
  double listed_ns = 0;
  for (const TailStall& stall : tail.stalls) {
    const auto length = static_cast<double>(std::max<Nanos>(stall.length, 0));
    if (stall.cause == Cause::kLink) record.link_stall_share += length / worker_ns(step);
    if (stall.cause != Cause::kClient && stall.cause != Cause::kServer) continue;
    listed_ns += std::min(length, kLongestHostStallNs);
    record.longest_host_stall_ns = std::max(record.longest_host_stall_ns, length);
  }
  // The list has only the longest stalls, and the counters lack interrupts and late timers.
  record.host_stall_share = std::min(std::max(counted_ns, listed_ns) / worker_ns(step), 1.0);
  if (tail.shares.client || tail.shares.server || tail.shares.link || tail.shares.load)
    record.hosts_tail_share = std::max(tail.shares[Cause::kClient], 0.0) + std::max(tail.shares[Cause::kServer], 0.0);
}

StepRecord record_of(const StepResult& step, const PlanRecord& plan) {
  StepRecord record{.ops_per_s = std::max(if_known(step.ops_per_s).value_or(0), 0.0),
                    .target_ops_per_s = step.target_ops_per_s,
                    .is_even = plan.arrival.kind == Arrival::Kind::kConstant,
                    .is_poisson = plan.arrival.kind == Arrival::Kind::kPoisson,
                    // Release 0.1 stored only the name.
                    .crosses_kernel = plan.uses_tcp.value_or(plan.transport == "tcp") || plan.transport == "udp",
                    .ops = static_cast<double>(step.ops),
                    .window_ns = static_cast<double>(std::max<Nanos>(step.window, 0))};
  if (!step.latencies().response.empty()) record.response = step.latencies().response;
  for (const IntervalResult& interval : step.intervals) {
    if (if_known(interval.ops_per_s)) record.interval_rates.push_back(interval.ops_per_s);
    if (interval.p99_ns && !step.ranks_as_lost(interval.p99_ns))
      record.interval_p99s.push_back(static_cast<double>(*interval.p99_ns));
    if (interval.max_ns && !step.ranks_as_lost(interval.max_ns))
      record.interval_maxima.push_back(static_cast<double>(*interval.max_ns));
  }
  read_stalls(record, step);
  return record;
}

// `statistic` is an index into kStatisticNames.
Figure time_figure(const StepResult& step, const StepRecord& record, size_t statistic) {
  constexpr std::array<std::optional<double>, kStatisticNames.size()> kQuantiles = {
      0, std::nullopt, 0.5, 0.9, 0.99, 0.999, 0.9999, 0.99999, 1};
  const std::string name(kStatisticNames[statistic]);
  Figure figure{.name = name,
                .unit = "ns",
                .better = Better::kLower,
                .is_usual = name == "p50" || name == "p99",
                .is_tail = kQuantiles[statistic] > 0.5,
                .drift = time_drift(record),
                .reason = step.reasons.response_ns};
  const std::optional<double> value = step.response().all()[statistic];
  if (step.ranks_as_lost(value)) {
    figure.reason = "the operation at this percentile was lost";
  } else if (value) {
    figure.repeats = {time_repeat(record, kQuantiles[statistic], *value)};
  }
  return figure;
}

// Losses scatter as a Poisson count does, and a stray datagram or two stand against nothing.
Figure loss_figure(const StepResult& step) {
  constexpr double kStray = 2;
  const auto lost = static_cast<double>(step.lost());
  const double per_op = 1e6 / std::max(static_cast<double>(step.ops) + lost, 1.0);
  const double stray = std::min(lost, kStray) * per_op;
  return {.name = "lost_ppm",
          .better = Better::kLower,
          .repeats = {{lost * per_op, stray, stray, (poisson_limit(lost, 1) - lost) * per_op}}};
}

void add_step(Side& side, const StepResult& step, const StepRecord& record) {
  const auto [place, is_new] =
      side.groups.try_emplace({Subject::kStep, step.request.size, std::max(step.threads, 1U), step.target_ops_per_s});
  Group& group = place->second;
  for (const Flag flag : {Flag::kSimulated, Flag::kOversubscribed, Flag::kFewSamples, Flag::kLossy}) {
    if (step.has(flag))
      side.warnings.insert(fmt::format("'{}' has steps that are flagged {}", side.name, name_of(kFlags, flag)));
  }
  group.is_saturated = is_backlog(record, step.has(Flag::kSaturated)) && (is_new || group.is_saturated);
  Figure rate{.name = kRateName, .unit = "/s", .better = Better::kHigher, .drift = rate_drift(record)};
  if (if_known(step.ops_per_s)) rate.repeats = {rate_repeat(record)};
  group.add(rate);
  if (step.lost_ops) group.add(loss_figure(step));
  for (size_t statistic = 0; statistic < kStatisticNames.size(); ++statistic)
    group.add(time_figure(step, record, statistic));
}

// On a busy machine the figures say more about its other work than about the link.
void warn_of_other_work(Side& side, const BenchResult& run) {
  constexpr double kNoticeable = 0.05;
  double most = 0;
  for (const StepResult& step : run.steps) {
    if (step.window <= 0 || !step.counters || step.request.role == StepRole::kProbe) continue;
    most =
        std::max(most, std::max(waited_ns(step.counters->client), waited_ns(step.counters->server)) / worker_ns(step));
  }
  if (most > kNoticeable) {
    side.warnings.insert(
        fmt::format("'{}' was measured on a busy machine: workers waited for a CPU for up to {:.0f}% of a step",
                    side.name, 100 * std::min(most, 1.0)));
  }
}

// `records` has one for each step of the run.
void add_curve(Side& side, const BenchResult& run, std::span<const StepRecord> records, const Curve& curve) {
  std::vector<const StepRecord*> first_pass;
  for (size_t index = 0; index < run.steps.size(); ++index) {
    const StepRequest& request = run.steps[index].request;
    if (request.size == curve.size && request.pass == 0) first_pass.push_back(&records[index]);
  }
  const auto add = [&](const Subject& subject, Search search, const CurveMarker& found) {
    const StepRecord* const step = found.step && *found.step < records.size() ? &records[*found.step] : nullptr;
    Figure figure{kRateName, "/s", Better::kHigher};
    // If the search ended and no rate kept the limit, the rate is 0.
    figure.repeats = {found.ops_per_s ? search_repeat(search, *found.ops_per_s, step, first_pass) : Repeat()};
    side.groups[subject].add(figure);
  };
  const unsigned threads = std::max(run.steps.front().threads, 1U);
  if (curve.knee && curve.knee->ops_per_s > 0) add({Subject::kKnee, curve.size, threads}, Search::kKnee, *curve.knee);
  if (curve.slo && (curve.slo->marker.ops_per_s || run.status == Status::kOk)) {
    add({Subject::kSlo, curve.size, threads, {}, curve.slo->limit ? curve.slo->limit->text() : ""}, Search::kSlo,
        curve.slo->marker);
  }
}

void read_envelope(Side& side, const Envelope& envelope) {
  if (envelope.status != Status::kOk)
    (envelope.status == Status::kInterrupted ? side.interrupted : side.failed) = {side.name};
  add_facts_of(side.machine, "host", envelope.host);
}

// Each run of --repeat is one.
std::vector<Repeat> repeats_of(const StatFigure& figure) {
  std::vector<Repeat> repeats;
  for (const std::optional<double>& value : figure.values.empty() ? std::vector{figure.value} : figure.values) {
    if (value) repeats.push_back({*value});
  }
  return repeats;
}

void read_stat(Side& side, const StatResult& stat) {
  read_envelope(side, stat);
  for (const Subject::Type type : {Subject::kCounts, Subject::kMetrics}) {
    for (const StatFigure& figure : type == Subject::kCounts ? stat.counts : stat.metrics) {
      Group& group = side.groups[{type}];
      if (group.find(figure.name) != nullptr) continue;
      group.add({.name = figure.name,
                 .unit = figure.unit,
                 .better = figure.better.value_or(better_for(figure.name)),
                 .is_rare_event = is_rare_event(figure.name),
                 .repeats = repeats_of(figure),
                 .reason = figure.unavailable ? figure.unavailable->reason : ""});
    }
  }
  add_facts_of(side.machine, "cpuid", stat.cpuid);
  add_facts_of(side.plan, "target", stat.target);
  if (!stat.program) {
    if (stat.window) side.plan["window"] = fmt::format("{:.2g} s", to_seconds(*stat.window));
    return;
  }
  add_facts_of(side.plan, "command", stat.program->words);
  if (stat.command_failed()) side.command_failed = {side.name};
  if (!stat.window) return;
  Figure elapsed{.name = "elapsed", .unit = "ns", .better = Better::kLower};
  for (const StatRun& run : stat.runs) elapsed.repeats.push_back({static_cast<double>(run.length)});
  if (stat.runs.empty()) elapsed.repeats = {{static_cast<double>(*stat.window)}};
  side.groups[{Subject::kCommand}].add(elapsed);
}

}  // namespace

void read_bench(Side& side, const BenchResult& run) {
  read_envelope(side, run);
  // Release 0.1 stored no outcome, only the misses.
  const Outcome outcome = run.outcome.value_or(run.missed.empty() ? Outcome::kPass : Outcome::kFail);
  if (run.status == Status::kOk && (run.outcome || !run.missed.empty() || !run.plan.require.empty())) {
    const bool passed = outcome == Outcome::kPass;
    (passed ? side.met_limits : outcome == Outcome::kFail ? side.missed_limits : side.unproven_limits) = {side.name};
    if (!passed) side.warnings.insert(fmt::format("'{}' did not pass its own limits", side.name));
  }
  side.planned_repeats = std::max<uint64_t>(run.plan.repeat, 1);
  std::vector<StepRecord> records;
  for (const StepResult& step : run.steps) {
    records.push_back(record_of(step, run.plan));
    // A search's trials fall on rates that another run has only by chance.
    if (step.request.role != StepRole::kProbe && step.request.role != StepRole::kConfirm)
      add_step(side, step, records.back());
  }
  warn_of_other_work(side, run);
  if (!run.steps.empty()) {
    std::set<uint64_t> sizes = {run.steps.front().request.size};
    add_curve(side, run, records, {.size = *sizes.begin(), .knee = run.knee, .slo = run.slo});
    for (const Curve& curve : run.curves) {
      if (sizes.insert(curve.size).second) add_curve(side, run, records, curve);
    }
  }
  add_facts_of(side.plan, "", run.plan);
  for (const char* harmless : {"seed", "require", "repeat", "timeout_s", "uses_tcp", "crosses_network"})
    side.plan.erase(harmless);
  side.chose_its_rates = run.plan.sweep && std::holds_alternative<std::string>(*run.plan.sweep);
  side.chose_its_rates |= run.plan.rates_follow_peak();
  if (run.peer) add_facts_of(side.machine, "peer", run.peer->host);
  add_facts_of(side.machine, "link", run.link);
  add_facts_of(side.machine, "clock_source", run.clock_source);
}

Side read_side(const SavedFile& file) {
  file.require(
      {BenchResult::kName, LinkResult::kName, StatResult::kName},
      file.kind() == NodeResult::kName
          ? "to find what has changed on a node, run 'rackgauge check --baseline FILE' on it with the old result"
          : "compare two results of bench, of link, of mesh or of stat, as --json writes them, or two GPU captures");
  Side side{.name = file.name(), .kind = file.kind()};
  if (file.kind() == StatResult::kName) {
    read_stat(side, file.read<StatResult>());
  } else if (file.kind() == LinkResult::kName) {
    read_link(side, file.read<LinkResult>());
  } else {
    // As it was stored: what complete_saved() would work out is no measurement to compare.
    BenchResult run;
    file.read_into(result_type(BenchResult::kName), &run);
    if (run.steps.empty() && run.status == Status::kOk)
      throw file.error("has no steps", "repeat the run that wrote it");
    read_bench(side, run);
  }
  for (const char* harmless : {"host.boot_id", "peer.boot_id", "link.gpu_buffer_address"}) side.machine.erase(harmless);
  for (const char* key :
       {"host.name", "peer.name", "link.device", "link.peer_device", "link.interface", "link.peer_interface"}) {
    if (const auto fact = side.machine.find(key); fact != side.machine.end())
      side.hosts_and_adapters.insert(fact->second);
  }
  return side;
}

}  // namespace rackgauge::compare
