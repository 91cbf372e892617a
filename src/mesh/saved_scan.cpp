#include "mesh/saved_scan.h"

#include "base/input_file.h"
#include "base/json/codec.h"
#include "base/wait.h"
#include "mesh/judge.h"
#include "result/mesh/journal.h"
#include "result/saved_file.h"

namespace rackgauge::mesh {
namespace {

void require_in_journal(bool holds, const char* otherwise) {
  if (!holds) throw JsonError(otherwise, JsonError::Fault::kWrongType, 0);
}

float as_float(double value) { return std::abs(value) < 1e30 ? static_cast<float>(value) : kUnmeasured; }

EndpointCounters counters_of(const PathRow::Endpoint& end) {
  return {as_float(end.cpu_wait_share), as_float(end.retransmits), as_float(end.drops), as_float(end.congestion)};
}

// The inverse of fill_row(), but for the rail, the batch, the note and the culprits.
PathResult result_of(const PathRow& row, const std::optional<std::vector<JournalTrait>>& traits) {
  PathResult result{.status = row.status,
                    .path = {row.from, row.to},
                    .step = static_cast<uint16_t>(row.step - 1),
                    .path_mtu = static_cast<uint16_t>(row.path_mtu_bytes),
                    .size = static_cast<uint32_t>(row.size_bytes),
                    .target_ops_per_s = as_float(row.target_ops_per_s),
                    .bytes_per_s = as_float(row.figures.bytes_per_s),
                    .p50 = as_float(row.figures.p50_ns),
                    .p99 = as_float(row.figures.p99_ns),
                    .resent = as_float(row.resent_share),
                    .sender = counters_of(row.sender),
                    .receiver = counters_of(row.receiver)};
  for (const Flag flag : row.flags) result.flags |= 1U << static_cast<unsigned>(flag);
  const auto percent = [](double share) {
    return static_cast<uint8_t>(std::lround(100 * std::fmin(std::fmax(share, 0), 1)));
  };
  if (const std::optional<PathRow::TailShares>& tail = row.tail)
    result.tail_percent = {percent(tail->client), percent(tail->server), percent(tail->link), percent(tail->load)};
  result.is_peak = row.peak;
  result.had_outage = row.outage && row.ok();
  result.resent_many = result.sender.retransmits >= kFewestEvents;
  if (traits) set_traits(*traits, result);
  return result;
}

// A scan's setting, as far as its verdicts need it. A journal of release 0.1 has only the hosts, and its rows' rails.
Fleet fleet_of(const JournalStart& start, const MeshResult& saved, std::span<const std::string> rails) {
  std::vector<Node> nodes(start.hosts.size());
  for (size_t rank = 0; rank < nodes.size(); ++rank) {
    Node& node = nodes[rank];
    node.host.name = start.hosts[rank];
    if (rank < start.kernels.size()) node.host.boot_id = std::to_string(start.kernels[rank]);
    if (rank < start.stacks.size()) node.network_namespace = start.stacks[rank];
    node.is_absent = std::ranges::binary_search(start.absent, rank);
    if (const std::optional<Judgement>& check = saved.ranks[rank].check) node.check = {*check};
  }
  RailChoice choice;
  for (size_t index = 0; index < rails.size(); ++index) {
    const TestedRail* const tested = index < saved.rails.size() ? &saved.rails[index] : nullptr;
    Rail& rail = choice.tested.emplace_back(Rail{rails[index], std::vector<std::optional<Port>>(nodes.size())});
    if (tested != nullptr) rail.line_rate = tested->line_rate;
    for (size_t rank = 0; rank < nodes.size(); ++rank) {
      const RailPort known = tested != nullptr && rank < tested->ports.size() ? tested->ports[rank] : RailPort();
      const Port port{.device = known.facts.device.empty() ? rail.name : known.facts.device,
                      .mtu = known.facts.mtu,
                      .bits_per_s = known.facts.link_bits_per_s,
                      .state = known.state.value_or(PortState::kUp)};
      if (port.is_up()) {
        rail.ports[rank] = port;
      } else {
        rail.down[rank] = port;
      }
    }
  }
  Fleet fleet(std::move(choice), std::move(nodes));
  fleet.set_switches(saved.switches);
  return fleet;
}

// Takes the lines of one run.
class RunReader {
 public:
  explicit RunReader(JournalStart start) : start_(std::move(start)) {
    MeshResult& result = scan_.result = start_.scan.value_or(MeshResult());
    const size_t ranks = start_.hosts.size();
    require_in_journal(ranks >= 2 && ranks <= kMaxRanks, "it does not have 2 to 32,768 hosts");
    require_in_journal(result.rails.size() <= kMaxRails, "it has too many rails");
    for (const Switch& one : result.switches) {
      require_in_journal(!one.ranks.empty() && one.ranks.back() < ranks &&
                             std::ranges::adjacent_find(one.ranks, std::greater_equal()) == one.ranks.end(),
                         "a switch has ranks that are not in the job");
    }
    result.command = start_.command;
    result.start_unix_ns = start_.start_unix_ns;
    result.ranks.resize(ranks);
    for (size_t rank = 0; rank < ranks; ++rank)
      std::tie(result.ranks[rank].rank, result.ranks[rank].host) = std::tuple(rank, start_.hosts[rank]);
    for (const TestedRail& rail : result.rails) rails_.push_back(rail.device);
    scan_.flags = start_.flags;
  }

  void take(JournalLine& line) {
    if (line.ended) {
      scan_.result = std::move(*line.ended);
      scan_.has_conclusions = true;
    } else if (line.measuring) {
      take_batch(line);
    } else {
      take_row(line);
    }
  }

  SavedScan finish() && {
    Survey& survey = scan_.survey;
    if (rails_.empty()) rails_.emplace_back();
    if (scan_.result.ranks.size() != start_.hosts.size()) scan_.result.ranks.resize(start_.hosts.size());
    survey.fleet = fleet_of(start_, scan_.result, rails_);
    survey.threads.resize(rails_.size());
    survey.tolerance = scan_.result.plan.tolerance.value_or(default_tolerance(survey.fleet.shares_cpus()));
    survey.planned_rounds = scan_.result.plan.rounds.value_or(0);
    survey.waiting_for.assign(awaited_.begin(), awaited_.end());
    // Only the peaks of an automatic sweep can be compared, which release 0.1 did not note.
    if (!start_.scan && std::ranges::any_of(survey.results.all, [](const PathResult& one) { return one.is_peak; })) {
      for (PathResult& result : survey.results.all) result.compare_bandwidth = result.is_peak;
    }
    return std::move(scan_);
  }

 private:
  void take_batch(const JournalLine& line) {
    Survey& survey = scan_.survey;
    const Purpose purpose = line.purpose.value_or(Purpose::kScan);
    survey.results.batches.push_back({survey.results.all.size(), line.row.round, purpose, line.together});
    if (line.finished_rounds) survey.finished_rounds = *line.finished_rounds;
    if (survey.finished_rounds < scan_.result.plan.rounds.value_or(SIZE_MAX)) {
      survey.phase = Phase::kScan;
    } else {
      survey.phase = Phase::kRetests;
    }
    survey.threads.clear();
    for (const unsigned count : line.threads) survey.threads.push_back({count});
    awaited_.clear();
    for (const std::vector<Rank>& path : *line.measuring) {
      if (!path.empty() && path.front() < start_.hosts.size()) awaited_.insert(path.front());
    }
  }

  void take_row(const JournalLine& line) {
    const PathRow& row = line.row;
    ResultLog& results = scan_.survey.results;
    require_in_journal(!results.batches.empty(), "a measurement comes before the first batch");
    require_in_journal(std::max(row.from, row.to) < start_.hosts.size() && row.from != row.to,
                       "a measurement is not between two of the ranks");
    require_in_journal(results.all.size() < kMaxResults, "it has too many measurements");
    PathResult result = result_of(row, line.traits);
    result.path.rail = std::ranges::find(rails_, row.device) - rails_.begin();
    if (result.path.rail == rails_.size()) rails_.push_back(row.device);
    require_in_journal(rails_.size() <= kMaxRails, "it has too many rails");
    result.batch = results.batches.size() - 1;
    result.note = results.notes.intern(row.reason);
    result.culprits = results.culprits.intern(PathCulprits::of(row));
    const bool follows =
        !results.all.empty() && results.all.back().path == result.path && results.all.back().batch == result.batch;
    require_in_journal(result.step == 0 || follows, "a path lacks its first step");
    if (row.retest && results.batches.back().purpose == Purpose::kScan)
      results.batches.back().purpose = Purpose::kRetest;
    results.all.push_back(result);
    awaited_.erase(row.from);
  }

  JournalStart start_;
  SavedScan scan_;
  std::vector<std::string> rails_;
  std::set<Rank> awaited_;
};

// The baselines by which the run judged, so that its rows get the symptoms that they had.
void restore_baselines(const MeshResult& result, Survey& survey) {
  const std::vector<Rail>& rails = survey.fleet.rails();
  for (const FleetFigures& figures : result.fleet) {
    const auto rail = static_cast<uint8_t>(std::ranges::find(rails, figures.device, &Rail::name) - rails.begin());
    survey.baselines[{rail, figures.local, static_cast<uint16_t>(figures.step - 1)}].usual = {
        as_float(figures.usual.bytes_per_s), as_float(figures.usual.p50_ns), as_float(figures.usual.p99_ns),
        as_float(figures.resent_share)};
  }
}

}  // namespace

SavedScan read_journal(const SavedFile& file) {
  std::optional<RunReader> run;
  file.with_bytes([&](std::string_view bytes) {
    bytes = utf8_text(bytes);
    for (size_t offset = 0, end = 0, number = 1; offset < bytes.size(); offset = end + 1, ++number) {
      stop_if_interrupted();
      end = std::min(bytes.find('\n', offset), bytes.size());
      // A power cut may have left zeros.
      const std::string_view text = bytes.substr(offset, end - offset);
      try {
        JournalLine line;
        read_json(text.substr(0, text.find('\0')), json_type<JournalLine>(), &line);
        if (line.start) {
          run.emplace(std::move(*line.start));
        } else if (run) {
          run->take(line);
        }
      } catch (const JsonError& fault) {
        if (fault.fault == JsonError::Fault::kCutShort) continue;
        throw file.error(fmt::format("is damaged at line {}: {}", number, fault.what()),
                         "use the file as it was written, or cut it before that line");
      }
    }
  });
  if (!run) throw file.error("is cut short in its first line", "the run had measured nothing; start it again");
  return std::move(*run).finish();
}

MeshResult read_scan(const SavedFile& file) {
  if (file.kind() != JournalStart::kName) return file.read<MeshResult>();
  SavedScan scan = read_journal(file);
  const auto survey = std::make_shared<Survey>(std::move(scan.survey));
  MeshResult& result = scan.result;
  result.schema = schema_of(MeshResult::kName);
  if (scan.has_conclusions) {
    restore_baselines(result, *survey);
    complete_saved(result);
    add_rows(survey, result);
    return std::move(result);
  }
  const std::vector<BatchRecord>& batches = survey->results.batches;
  const std::string senders = survey->fleet.names().list(survey->waiting_for);
  survey->failure =
      Error(fmt::format("the journal stops in round {}{}", batches.empty() ? 0 : batches.back().round,
                        senders.empty() ? "" : ", while waiting for " + senders),
            scan.flags ? "finish it with the same command and --resume" : "run again, and let the run finish",
            ErrorKind::kInterrupted);
  blame_down_ports(survey->fleet, survey->verdicts);
  judge_what_was_measured(*survey);
  conclude(survey, result);
  return std::move(result);
}

}  // namespace rackgauge::mesh
