// From a survey, which is compact and numbers its rails and notes, to the result that is saved and shown.
#include "mesh/judge.h"

namespace rackgauge::mesh {
namespace {

// To the seven digits that a float has.
double rounded(float value) {
  constexpr float kWholeFrom = 1000;
  if (!std::isfinite(value)) return kUnmeasured;
  return value >= kWholeFrom ? std::round(double{value}) : std::round(double{value} * 1e7) / 1e7;
}

Performance rounded(const Figures& figures) {
  const auto time = [](float ns) { return ns == kLostTime ? static_cast<double>(kHour) : rounded(ns); };
  return {rounded(figures.bytes_per_s), time(figures.p50), time(figures.p99)};
}

PathRow::Endpoint rounded(const EndpointCounters& end) {
  return {rounded(end.cpu_wait), rounded(end.retransmits), rounded(end.drops), rounded(end.congestion)};
}

// For any entries that have `ranks` and `hosts`.
template <typename Entry>
std::vector<Entry> with_hosts(std::vector<Entry> entries, const Fleet& fleet) {
  for (Entry& entry : entries) {
    for (const Rank rank : entry.ranks) entry.hosts.push_back(fleet.node(rank).host.name);
    if constexpr (std::is_same_v<Entry, Suspect>) entry.rail_name = fleet.rails()[entry.rail].name;
  }
  return entries;
}

PortFacts port_facts(const std::optional<Port>& port) {
  return port ? PortFacts{port->label(), port->address, port->mtu, port->bits_per_s, port->firmware} : PortFacts();
}

void add_inventory(const Fleet& fleet, MeshResult& result) {
  for (size_t rank = 0; rank < fleet.size(); ++rank) {
    const Node& node = fleet.node(rank);
    result.ranks.push_back({static_cast<Rank>(rank), node.host.name, node.cpu, node.host.kernel,
                            port_facts(fleet.rails().front().ports[rank]),
                            node.check ? std::optional(node.check->verdict) : std::nullopt});
  }
  for (const Rail& rail : fleet.rails()) {
    const size_t index = result.rails.size();
    std::vector<RailPort>& ports =
        result.rails.emplace_back(TestedRail{.device = rail.name, .line_rate = rail.line_rate}).ports;
    ports.reserve(fleet.size());
    for (size_t rank = 0; rank < fleet.size(); ++rank) {
      const PortState state = rail.ports[rank] ? PortState::kUp : rail.down.at(rank).state;
      ports.push_back({port_facts(rail.ports[rank]), state, std::nullopt, fleet.gpu_of(rank, index)});
    }
  }
  result.skipped_rails = with_hosts(fleet.skipped_rails(), fleet);
  result.switches = fleet.switches();
  result.differences = with_hosts(fleet.differences(), fleet);
}

// `results` are those of one step of one batch.
SenderGroup sender_group(const Survey& survey, std::span<const PathResult* const> results) {
  double total = 0;
  double squares = 0;
  for (const PathResult* result : results) {
    const double carried = result->ok() ? result->bytes_per_s : 0;
    total += carried;
    squares += carried * carried;
  }
  const PathResult& first = *results.front();
  SenderGroup group{survey.results.batches[first.batch].round, first.step + 1U,
                    survey.fleet.rails()[first.path.rail].name, total,
                    rounded(static_cast<float>(total * total / (static_cast<double>(results.size()) * squares)))};
  for (const PathResult* result : results) {
    group.senders.push_back({result->path.from, result->path.to,
                             rounded(result->ok() ? static_cast<float>(result->bytes_per_s / total) : kUnmeasured)});
  }
  return group;
}

void for_each_group(const Survey& survey, const Rows<SenderGroup>::Take& take) {
  const ResultLog& results = survey.results;
  for (size_t batch = 0; batch < results.batches.size(); ++batch) {
    if (!results.batches[batch].together || results.batches[batch].purpose != Purpose::kScan) continue;
    std::map<uint16_t, std::vector<const PathResult*>> steps;
    for (size_t index = results.batches[batch].first_result; index < results.batch_end(batch); ++index)
      steps[results.all[index].step].push_back(&results.all[index]);
    for (const auto& [step, contenders] : steps) take(sender_group(survey, contenders));
  }
}

enum class RowList { kPairs, kEarlier, kReferences };

// Without `list`, it gives every result.
Rows<PathRow> path_rows(const std::shared_ptr<const Survey>& survey, std::optional<RowList> list) {
  return Rows<PathRow>([survey, list](const Rows<PathRow>::Take& take) {
    const ResultLog& results = survey->results;
    std::map<Path, uint32_t> last_retest;
    for (size_t batch = 0; batch < results.batches.size(); ++batch) {
      if (results.batches[batch].purpose != Purpose::kRetest) continue;
      for (size_t index = results.batches[batch].first_result; index < results.batch_end(batch); ++index)
        last_retest[results.all[index].path] = batch;
    }
    const auto list_for = [&](const PathResult& result) {
      if (results.purpose(result) == Purpose::kReference) return RowList::kReferences;
      const auto retest = last_retest.find(result.path);
      return retest == last_retest.end() || retest->second == result.batch ? RowList::kPairs : RowList::kEarlier;
    };
    const OutlierDetector detector(survey->baselines, survey->fleet, survey->tolerance);
    PathRow row;
    for (const PathResult& result : results.all) {
      if (list && list_for(result) != list) continue;
      fill_row(*survey, result, row);
      row.symptom = detector.classify(result).symptom;
      take(row);
    }
  });
}

}  // namespace

void fill_row(const Survey& survey, const PathResult& result, PathRow& row) {
  row.from = result.path.from;
  row.to = result.path.to;
  row.device = survey.fleet.rails()[result.path.rail].name;
  row.status = result.status;
  row.figures = rounded(Figures::of(result));
  row.resent_share = rounded(result.resent);
  row.outage = result.was_cut_off();
  row.path_mtu_bytes = result.path_mtu;
  row.retest = survey.results.is_retest(result);
  row.round = survey.results.batches[result.batch].round;
  row.step = result.step + 1U;
  row.peak = result.is_peak;
  row.size_bytes = result.size;
  row.target_ops_per_s = rounded(result.target_ops_per_s);
  row.reason = survey.results.notes[result.note];
  row.flags.clear();
  for (const auto& [name, flag] : kFlags) {
    if (result.has(flag)) row.flags.push_back(flag);
  }
  const auto [client, server, link, load] = result.tail_percent;
  row.tail.reset();
  if (client + server + link + load > 0) row.tail = {client / 100.0, server / 100.0, link / 100.0, load / 100.0};
  row.sender = rounded(result.sender);
  row.receiver = rounded(result.receiver);
  survey.results.culprits[result.culprits].fill(row);
}

void describe_scan(const MeshPlan& plan, const Survey& survey, MeshResult& result) {
  const Workload& workload = plan.load.workload;
  result.plan = {.pattern = plan.survey.schedule.pattern,
                 .rounds = survey.planned_rounds,
                 .parallel = plan.survey.schedule.parallel,
                 .retests = plan.survey.retests,
                 .transport = std::string(workload.transport->name),
                 .op = std::string(name_of(kOps, workload.op)),
                 .sizes_bytes = plan.load.sizes,
                 .threads = workload.threads,
                 .depth = workload.depth,
                 .probe = plan.probe,
                 .tolerance = survey.tolerance};
  add_inventory(survey.fleet, result);
}

void add_rows(const std::shared_ptr<const Survey>& survey, MeshResult& result) {
  result.groups = Rows<SenderGroup>([survey](const Rows<SenderGroup>::Take& take) { for_each_group(*survey, take); });
  result.pairs = path_rows(survey, RowList::kPairs);
  result.earlier = path_rows(survey, RowList::kEarlier);
  result.references = path_rows(survey, RowList::kReferences);
  result.measurements = path_rows(survey, std::nullopt);
}

void conclude(const std::shared_ptr<const Survey>& survey, MeshResult& result) {
  const Fleet& fleet = survey->fleet;
  if (survey->failure) result.fail(*survey->failure, survey->phase);
  static_cast<Judgement&>(result) = judge(*survey);
  result.waiting_for = survey->waiting_for;
  result.verdict = verdict_line(*survey, result);
  result.suspects = with_hosts(survey->verdicts.suspects, fleet);
  result.unstable = with_hosts(survey->verdicts.unstable, fleet);
  result.oversubscription = with_hosts(survey->verdicts.oversubscription, fleet);
  result.drain = hosts_to_drain(*survey);
  result.not_retested = survey->verdicts.not_retested;
  if (result.plan.rounds) result.finished_rounds = survey->finished_rounds;
  result.fleet.clear();
  for (const auto& [key, baseline] : survey->baselines) {
    const Rail& rail = fleet.rails()[key.rail];
    const double line = rail.line_rate && !key.local ? rail.line_rate->payload_bytes_per_s : kUnmeasured;
    result.fleet.push_back({rail.name, key.step + 1U, key.local, baseline.results, baseline.size,
                            rounded(baseline.target_ops_per_s), rounded(baseline.usual), rounded(baseline.usual.resent),
                            baseline.usual.bytes_per_s / line, rounded(baseline.worst)});
  }
  for (size_t rail = 0; rail < std::min(survey->threads.size(), result.rails.size()); ++rail) {
    result.rails[rail].threads = survey->threads[rail].count;
    result.plan.threads = std::max(result.plan.threads.value_or(0), survey->threads[rail].count);
  }
  add_rows(survey, result);
  analyse(result);
}

void fill_result(const MeshPlan& plan, const std::shared_ptr<const Survey>& survey, MeshResult& result) {
  describe_scan(plan, *survey, result);
  result.elapsed = survey->elapsed;
  for (const auto& [port, numa] : survey->numa) result.rails[port.first].ports[port.second].numa = numa;
  conclude(survey, result);
}

}  // namespace rackgauge::mesh
