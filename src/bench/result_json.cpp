#include "bench/result_json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/version.h"
#include "stats/hdr_encoding.h"

namespace rackgauge {
namespace {

using Json = nlohmann::ordered_json;

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

// Whole values are written without a decimal point.
Json number(std::optional<double> value) {
  if (value && *value == std::floor(*value) && std::abs(*value) < 0x1p63) return static_cast<int64_t>(*value);
  return or_null(value);
}

Json seconds(Nanos time) { return to_seconds(time); }

Json json_of(const HostInfo& host) {
  return {{"name", host.name},
          {"boot_id", host.boot_id.empty() ? Json() : Json(host.boot_id)},
          {"kernel", host.kernel},
          {"architecture", host.architecture}};
}

Json json_of(const std::optional<PeerInfo>& peer) {
  if (!peer) return nullptr;
  return {{"address", peer->address},
          {"own_process", or_null(peer->own_process)},
          {"host", peer->host ? json_of(*peer->host) : Json()}};
}

Json json_of(const LinkFacts& link) {
  Json facts = Json::object();
  for (const auto& [name, value] : link.entries)
    facts[name] = std::visit([](const auto& held) { return Json(held); }, value);
  return facts;
}

Json json_of(const Plan& plan) {
  const Workload& workload = plan.workload;
  const bool single = plan.procedure == Procedure::kSingle;
  const bool has_long_run = (single && !plan.iters) || plan.slo;
  Json sweep;
  if (plan.procedure == Procedure::kSweep) sweep = plan.rates;
  if (plan.procedure == Procedure::kAutoSweep) sweep = "auto";
  Json requirements = Json::array();
  for (const Requirement& requirement : plan.requirements) requirements.push_back(requirement.text());
  return {{"transport", workload.transport->name},
          {"device", plan.device.empty() ? Json() : Json(plan.device)},
          {"op", name_of(kOps, workload.op)},
          {"direct_access", workload.completion_source() == CompletionSource::kDirectAccess},
          {"sizes_bytes", plan.sizes},
          {"threads", workload.threads},
          {"mode", plan.pipeline ? "pipeline" : "sequential"},
          {"depth", workload.depth},
          {"ops_per_s_per_thread", single && !plan.rates.empty() ? number(plan.rates.front()) : Json()},
          {"sweep_ops_per_s_per_thread", sweep},
          {"arrival", plan.arrival.to_string()},
          {"seed", plan.seed},
          {"slo", plan.slo ? Json(plan.slo->text()) : Json()},
          {"require", requirements},
          {"warmup_s", seconds(plan.warmup)},
          {"duration_s", has_long_run ? seconds(plan.duration) : Json()},
          {"sweep_duration_s", single ? Json() : seconds(plan.sweep_duration)},
          {"iters", or_null(plan.iters)},
          {"repeat", plan.passes},
          {"metrics", workload.metrics.empty() ? std::vector<std::string_view>() : split(workload.metrics, ',')},
          {"explain", plan.explains},
          {"bw_only", !plan.timed},
          {"bidirectional", workload.bidirectional},
          {"peer", name_of(kPeerKinds, plan.peer.kind)},
          {"tuning", workload.tuning.values()},
          {"verify", workload.verify},
          {"wait", name_of(kWaitModes, workload.wait)},
          {"timeout_s", seconds(workload.timeout)}};
}

Json json_of(const std::optional<Summary>& summary) {
  if (!summary) return nullptr;
  Json object;
  for (size_t index = 0; index < summary->size(); ++index) object[kStatisticNames[index]] = number((*summary)[index]);
  return object;
}

Json json_of(const IntervalResult& interval) {
  return {
      {"start_s", seconds(interval.start)}, {"length_s", seconds(interval.length)}, {"ops", interval.ops},
      {"ops_per_s", interval.ops_per_s()},  {"p99_ns", or_null(interval.p99)},      {"max_ns", or_null(interval.max)}};
}

Json histograms_of(const Latencies& latencies) {
  if (latencies.response.empty()) return nullptr;
  return {{"response_ns", encode_hdr(latencies.response)},
          {"service_ns", encode_hdr(latencies.service)},
          {"lag_ns", encode_hdr(latencies.lag)}};
}

Json workers_of(const StepResult& step) {
  Json workers = Json::array();
  for (const WorkerResult& worker : step.workers) {
    workers.push_back({{"end", worker.at_peer ? "server" : "client"},
                       {"cpu", worker.cpu},
                       {"peer_cpu", or_null(worker.peer_cpu)},
                       {"ops", worker.ops},
                       {"unsent_ops", worker.unsent_ops},
                       {"ops_per_s", static_cast<double>(worker.ops) / to_seconds(step.window)},
                       {"response_ns", json_of(worker.response)},
                       {"service_ns", json_of(worker.service)},
                       {"lag_ns", json_of(worker.lag)}});
  }
  return workers;
}

Json json_of(const EndCounters& counters, uint64_t ops) {
  Json totals = Json::object();
  Json more = {{"per_op", Json::object()}, {"metrics", Json::object()}, {"reasons", Json::object()}};
  for (const CounterFigure& figure : counters) {
    (figure.is_metric ? more["metrics"] : totals)[figure.name] = number(figure.total);
    if (!figure.is_metric)
      more["per_op"][figure.name] = figure.total && ops > 0 ? Json(*figure.total / static_cast<double>(ops)) : Json();
    if (!figure.total) more["reasons"][figure.name] = figure.reason;
  }
  totals.update(more);
  return totals;
}

Json interval_of(const EndCounters& counters, size_t index) {
  Json values = Json::object();
  Json metrics;
  for (const CounterFigure& figure : counters) {
    if (index < figure.intervals.size())
      (figure.is_metric ? metrics : values)[figure.name] = number(figure.intervals[index]);
  }
  if (!metrics.is_null()) values["metrics"] = metrics;
  return values;
}

Json json_of(const Tail& tail) {
  Json shares;
  for (const auto& [name, cause] : kCauses) shares[name] = tail.shares[cause];
  Json reasons = Json::object();
  if (!tail.saw_server) {
    shares["server"] = nullptr;
    reasons["server"] = "the server cannot be observed, so what it took is in the link's share";
  }
  Json stalls = Json::array();
  for (const auto& [cause, worker, span] : tail.stalls) {
    const char* const how = span.off_cpu ? "descheduled" : "interrupted";
    stalls.push_back({{"cause", name_of(kCauses, cause)},
                      {"kind", cause == Cause::kLink ? "silent" : how},
                      {"worker", worker},
                      {"start_s", seconds(span.start)},
                      {"length_ns", span.length()}});
  }
  Json slowest = Json::array();
  for (const auto& [worker, op, cause] : tail.slowest) {
    slowest.push_back({{"worker", worker},
                       {"due_s", seconds(op.due)},
                       {"response_ns", op.response()},
                       {"lag_ns", std::max<Nanos>(op.posted - op.due, 0)},
                       {"cause", name_of(kCauses, cause)}});
  }
  return {{"threshold_ns", tail.threshold},
          {"shares", shares},
          {"verdict", tail.verdict()},
          {"sampled_ops", tail.sampled_ops},
          {"gap_floor_ns", tail.gap_floor},
          {"stalls", stalls},
          {"slowest", slowest},
          {"reasons", reasons}};
}

Json json_of(const std::optional<Loss>& loss) {
  if (!loss) return nullptr;
  return {{"share", loss->share()}, {"lost_packets", number(loss->lost)}, {"sent_packets", number(loss->sent)}};
}

Json json_of(const Stalls& stalls) {
  return {{"total_ns", stalls.total}, {"longest_ns", stalls.longest}, {"warmup_ns", stalls.in_warmup}};
}

// Why each null of a step is null.
Json reasons_of(const StepResult& step, const Plan& plan) {
  Json reasons = Json::object();
  if (!step.request.rate) reasons["target_ops_per_s"] = "the step was not paced";
  if (!step.peer_ops) reasons["peer_ops"] = "no worker at the other end takes part";
  const char* const no_times = plan.timed ? "no samples: no operation completed" : "--bw-only takes no timestamps";
  if (step.latencies.response.empty()) reasons["response_ns"] = reasons["histograms"] = no_times;
  if (step.latencies.service.empty()) reasons["service_ns"] = reasons["lag_ns"] = no_times;
  if (!plan.timed) reasons["stalls"] = no_times;
  if (step.client_counters.empty()) {
    for (const char* key : {"counters", "server_clock", "tail", "loss"}) reasons[key] = "--no-explain was given";
    return reasons;
  }
  if (!step.loss()) reasons["loss"] = "neither end counts the packets that it sent and resent";
  if (!step.server_clock) reasons["server_clock"] = step.server_counters.front().reason;
  if (!step.tail)
    reasons["tail"] = reasons.value("response_ns", "none of the sampled operations took longer than the median");
  return reasons;
}

Json json_of(const StepResult& step, const RunResult& run) {
  Json flags = Json::array();
  for (const Flag flag : step.flags) flags.push_back(name_of(kFlags, flag));
  Json intervals = Json::array();
  const bool counted = !step.client_counters.empty();
  for (size_t index = 0; index < step.intervals.size(); ++index) {
    intervals.push_back(json_of(step.intervals[index]));
    if (counted)
      intervals.back()["counters"] = {{"client", interval_of(step.client_counters, index)},
                                      {"server", interval_of(step.server_counters, index)}};
  }
  return {{"role", name_of(kStepRoles, step.request.role)},
          {"repeat", step.request.pass},
          {"size_bytes", step.request.size},
          {"threads", step.threads()},
          {"target_ops_per_s", number(step.target_ops_per_s())},
          {"start_monotonic_ns", step.start_monotonic},
          {"start_unix_ns", step.start_unix},
          {"ops", step.ops},
          {"unsent_ops", step.unsent_ops},
          {"peer_ops", or_null(step.peer_ops)},
          {"window_s", seconds(step.window)},
          {"ops_per_s", step.ops_per_s()},
          {"bytes_per_s", step.bytes_per_s()},
          {"response_ns", json_of(summarise(step.latencies.response))},
          {"service_ns", json_of(summarise(step.latencies.service))},
          {"lag_ns", json_of(summarise(step.latencies.lag))},
          {"flags", flags},
          {"overfilled", step.overfilled},
          {"loss", json_of(step.loss())},
          {"stalls", run.plan.timed ? json_of(step.stalls) : Json()},
          {"worst_interval", json_of(step.slowest_interval())},
          {"intervals", intervals},
          {"workers", workers_of(step)},
          {"histograms", histograms_of(step.latencies)},
          {"counters", counted ? Json{{"client", json_of(step.client_counters, step.ops)},
                                      {"server", json_of(step.server_counters, step.ops)}}
                               : Json()},
          {"server_clock", step.server_clock
                               ? Json{{"offset_ns", step.server_clock->add}, {"error_ns", step.server_clock->error}}
                               : Json()},
          {"tail", step.tail ? json_of(*step.tail) : Json()},
          {"reasons", reasons_of(step, run.plan)}};
}

// A step as a point on a curve, at the rate that it carried.
Json point_of(const RunResult& run, std::optional<size_t> index) {
  const StepResult* step = index ? &run.steps[*index] : nullptr;
  return {{"step", or_null(index)},
          {"ops_per_s", index ? Json(step->ops_per_s()) : Json()},
          {"ops_per_s_per_thread", index ? Json(step->ops_per_s() / step->threads()) : Json()},
          {"bytes_per_s", index ? Json(step->bytes_per_s()) : Json()},
          {"target_ops_per_s", index ? number(step->target_ops_per_s()) : Json()},
          {"response_ns", index ? json_of(summarise(step->latencies.response)) : Json()}};
}

Json json_of(const Curve& curve, const RunResult& run) {
  Json slo;
  if (run.plan.slo) {
    slo = point_of(run, curve.slo);
    slo["limit"] = run.plan.slo->text();
    slo["reason"] = curve.slo ? Json() : Json(run.curves.empty() ? curve.no_knee_reason : "no rate kept the limit");
  }
  return {{"size_bytes", curve.size},
          {"knee", curve.knee ? point_of(run, curve.knee) : Json()},
          {"knee_reason", curve.knee ? Json() : Json(curve.no_knee_reason)},
          {"slo", slo}};
}

Json misses_of(const RunResult& run) {
  Json misses = Json::array();
  for (const Miss& miss : run.verdict.misses) {
    const Requirement& requirement = run.plan.requirements[miss.requirement];
    misses.push_back({{"step", miss.step},
                      {"require", requirement.text()},
                      {requirement.measured_key(), number(requirement.measured_in(run.steps[miss.step]))}});
  }
  return misses;
}

Json json_of(const std::vector<Finding>& findings) {
  Json list = Json::array();
  for (const Finding& finding : findings) {
    list.push_back({{"code", finding.code},
                    {"severity", name_of(kSeverities, finding.severity)},
                    {"message", finding.message},
                    {"remedy", finding.remedy},
                    {"subjects", finding.subjects}});
  }
  return list;
}

Json json_of(const std::optional<RunFailure>& failure) {
  if (!failure) return nullptr;
  return {{"message", failure->error.what()}, {"hint", failure->error.hint()}, {"phase", failure->phase}};
}

const char* status_of(const RunResult& run) {
  if (!run.failure) return "ok";
  return run.interrupted() ? "interrupted" : "failed";
}

}  // namespace

std::string to_json(const RunResult& run) {
  Json steps = Json::array();
  for (const StepResult& step : run.steps) steps.push_back(json_of(step, run));
  Json curves = Json::array();
  for (const Curve& curve : run.curves) curves.push_back(json_of(curve, run));
  Json first = json_of(run.curves.empty() ? Curve{.no_knee_reason = "the run ended early"} : run.curves.front(), run);
  const std::optional<Outcome> outcome = run.verdict.judgement.outcome;
  const Json document = {{"schema", "rackgauge.bench/1"},
                         {"status", status_of(run)},
                         {"outcome", outcome ? Json(name_of(kOutcomes, *outcome)) : Json()},
                         {"outcome_reason", outcome ? run.verdict.headline : "no --require or --slo was given"},
                         {"findings", json_of(run.verdict.judgement.findings)},
                         {"error", json_of(run.failure)},
                         {"version", kVersionText},
                         {"command", run.plan.command},
                         {"host", json_of(run.host)},
                         {"peer", json_of(run.peer)},
                         {"link", json_of(run.link)},
                         {"clock_source", run.clock_source},
                         {"plan", json_of(run.plan)},
                         {"steps", std::move(steps)},
                         {"unfinished_step", run.unfinished_step ? json_of(*run.unfinished_step, run) : Json()},
                         {"knee", first["knee"]},
                         {"knee_reason", first["knee_reason"]},
                         {"slo", first["slo"]},
                         {"curves", curves},
                         {"missed", misses_of(run)},
                         {"explained_step", or_null(run.verdict.explained_step)}};
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace rackgauge
