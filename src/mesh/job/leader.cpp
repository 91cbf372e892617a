#include "mesh/job/leader.h"

#include <fmt/format.h>

#include <numeric>

#include "base/crypto.h"
#include "base/wait.h"
#include "mesh/resume.h"

namespace rackgauge::mesh {
namespace {

constexpr Nanos kPollPeriod = 4 * kMillisecond;
// Launchers leave about a second between SIGTERM and SIGKILL.
constexpr Nanos kLastRollCall = 200 * kMillisecond;
constexpr size_t kMostNamed = 8;

std::string list_ranks(const Fleet& fleet, std::span<const Rank> ranks) {
  std::vector<std::string> names;
  for (const Rank rank : ranks.first(std::min(ranks.size(), kMostNamed)))
    names.push_back(fmt::format("rank {}{}", rank, fleet.size() > 0 ? " on " + fleet.node(rank).host.name : ""));
  if (ranks.size() > kMostNamed) names.push_back(fmt::format("{} more", ranks.size() - kMostNamed));
  return fmt::to_string(fmt::join(names, ", "));
}

PathEnd path_end(const Fleet& fleet, Rank rank, uint8_t rail) {
  const Port port = fleet.rails()[rail].ports[rank].value_or(Port());
  return {port.device, port.number, port.address, port.mtu, fleet.gpu_of(rank, rail)};
}

void add_to_batch(ResultLog& results, PathResult result, const std::string& note, const PathCulprits& culprits = {}) {
  result.culprits = results.culprits.intern(culprits);
  result.batch = results.batches.size() - 1;
  result.note = results.notes.intern(note);
  results.all.push_back(result);
}

void add_to_batch(ResultLog& results, const PathReport& report, size_t index) {
  add_to_batch(results, report.results[index], report.notes[index],
               index < report.culprits.size() ? report.culprits[index] : PathCulprits());
}

}  // namespace

Leader::Leader(Communicator& communicator, Member& self, const MeshPlan& plan)
    : communicator_(communicator), self_(self), plan_(plan) {
  std::vector<Rank> ranks(communicator.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  number_ranks(std::move(ranks), communicator.size());
}

void Leader::number_ranks(std::vector<Rank> ranks, size_t count) {
  ranks_ = std::move(ranks);
  processes_.assign(count, 0);
  for (size_t process = 0; process < ranks_.size(); ++process) processes_[ranks_[process]] = process;
  unanswered_.assign(count, 0);
  ports_.resize(count);
}

Survey Leader::run(const BatchObserver& observer) {
  const Nanos start = monotonic_ns();
  const auto observed = [&](const Batch& batch, ResultLog& results) {
    observer.begins(survey_, batch);
    try {
      measure(batch, results);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kInterrupted) gather_last_reports(results);
      observer.ended(survey_);
      throw;
    }
    observer.ended(survey_);
  };
  try {
    assemble();
    run_survey(plan_.survey, observed, survey_, [&] {
      for (const Rank rank : ranks_) send(rank, Signal::kInventory);
      return gather_nodes();
    });
    survey_.phase = Phase::kShutDown;
    roll_call(plan_.rank_timeout());
    if (!lost_.empty()) throw Error("a rank is lost");
  } catch (const std::exception& exception) {
    give_up(as_error(exception));
  }
  survey_.elapsed = monotonic_ns() - start;
  return std::move(survey_);
}

void Leader::dismiss() {
  for (size_t process = 1; process < communicator_.size(); ++process)
    communicator_.send(process, Tag::kMember, encode({.signal = Signal::kEnd}));
}

std::vector<Node> Leader::gather_nodes() {
  std::vector<Node> nodes(processes_.size());
  for (const Rank rank : ranks_) awaited_.insert(rank);
  await([&](Rank rank, Payload& payload) {
    nodes[rank] = std::move(payload.node.value());
    awaited_.erase(rank);
  });
  return nodes;
}

void Leader::resume(const SavedScan& scan) {
  number_ranks(ranks_in_scan(scan, survey_.fleet), scan.survey.fleet.size());
  survey_.fleet = survey_.fleet.within(scan.survey.fleet.hosts(), ranks_);
  survey_.fleet.set_switches(scan.survey.fleet.switches());
  take_over(scan, survey_);
}

void Leader::assemble() {
  if (communicator_.size() > kMaxRanks) {
    throw usage_error(fmt::format("the job has {} ranks, over the limit of {}", communicator_.size(), kMaxRanks),
                      "start one rank on each host");
  }
  survey_.fleet = Fleet(gather_nodes(), plan_.rails);
  if (plan_.resumed) resume(*plan_.resumed);
  if (!plan_.switches.empty()) {
    std::vector<std::string> rails;
    for (const Rail& rail : survey_.fleet.rails()) rails.push_back(rail.name);
    survey_.fleet.set_switches(place_on_switches(plan_.switches, survey_.fleet.hosts(), rails));
  }

  Listen request{.secret = random_hex()};
  std::map<Rank, uint64_t> told;  // How many ranks, by kernel.
  for (const Rank rank : ranks_) {
    request.local_rank = told[survey_.fleet.kernel_id(rank)]++;
    request.local_ranks = survey_.fleet.ranks_sharing_kernel(rank);
    request.addresses.clear();
    for (const Rail& rail : survey_.fleet.rails())
      request.addresses.push_back(rail.ports[rank] ? rail.ports[rank]->address : "");
    send(rank, {.listen = request});
    awaited_.insert(rank);
  }
  await([&](Rank rank, Payload& payload) {
    Listening& answer = payload.listening.value();
    if (!answer.error.empty()) {
      throw Error(fmt::format("{}: {}", survey_.fleet.names()[rank], answer.error),
                  "check that host's addresses, or choose other interfaces with --device");
    }
    ports_[rank] = std::move(answer.ports);
    awaited_.erase(rank);
  });
}

PathOrder Leader::order_for(const Path& path, const Batch& batch, Purpose purpose) const {
  const Fleet& fleet = survey_.fleet;
  const ScheduleOptions& options = plan_.survey.schedule;
  const unsigned threads = survey_.threads[path.rail].count;
  const bool take_turns = options.pattern == Pattern::kPairs && options.parallel.value_or(1) == 1;
  const auto is_oversubscribed = [&](Rank rank) {
    const size_t ranks = fleet.ranks_sharing_kernel(rank);
    return (ranks > 1 && (!take_turns || 2 * ranks > fleet.node(rank).cpus)) ||
           (plan_.survey.adds_threads && threads > 1 && threads > fleet.cpus_of(rank));
  };
  const bool binds = plan_.rails.adapters || fleet.rails().size() > 1 || !plan_.rails.devices.empty() ||
                     std::ranges::count(fleet.skipped_rails(), SkippedRail::Reason::kSlower, &SkippedRail::reason) > 0;
  return {.path = path,
          .ours = path_end(fleet, path.from, path.rail),
          .theirs = path_end(fleet, path.to, path.rail),
          .port = ports_[path.to][path.rail],
          .bind = binds,
          .together = batch.together,
          .oversubscribed = batch.is_duplex || is_oversubscribed(path.from) || is_oversubscribed(path.to),
          .also_receives = batch.is_duplex,
          .seeks_black_hole = purpose == Purpose::kRetest && !fleet.are_local(path.from, path.to),
          .threads = threads};
}

void Leader::measure(const Batch& batch, ResultLog& results) {
  std::map<Rank, Path> ordered;
  for (const Path& path : batch.paths) {
    ordered[path.from] = path;
    send(path.from, {.order = order_for(path, batch, results.batches.back().purpose)});
    awaited_.insert(path.from);
  }

  std::vector<Rank> ready;
  await([&](Rank rank, Payload& payload) {
    if (const std::optional<PathReport>& report = payload.report) {
      for (size_t index = 0; index < report->results.size(); ++index) add_to_batch(results, *report, index);
      const Path& path = ordered.at(rank);
      survey_.add_numa(path.rail, path.from, report->numa.client);
      survey_.add_numa(path.rail, path.to, report->numa.server);
      // A rank that was told to stop has not finished its path, and is about to leave the job.
      if (report->is_whole) awaited_.erase(rank);
    } else {
      ready.push_back(rank);
    }
    if (ready.size() < awaited_.size()) return;
    for (const Rank waiting : std::exchange(ready, {})) send(waiting, Signal::kGo);
  });
}

// Senders that got the signal too report the steps that they had finished. Failed steps are dropped, since the signal
// caused them.
void Leader::gather_last_reports(ResultLog& results) {
  std::set<Rank> silent = awaited_;
  for (const Deadline deadline = Deadline::after(kLastRollCall); !silent.empty() && !deadline.expired();) {
    self_.progress(kMillisecond);
    receive_all([&](Rank rank, Payload& payload) {
      const std::optional<PathReport>& report = payload.report;
      if (!report) return;
      silent.erase(rank);
      for (size_t index = 0; index < report->results.size(); ++index) {
        if (report->results[index].ok()) add_to_batch(results, *report, index);
      }
    });
  }
}

void Leader::await(const Take& take) {
  const auto most_unanswered = static_cast<unsigned>(plan_.rank_timeout() / kPingPeriod);
  while (!awaited_.empty()) {
    self_.progress(kPollPeriod);
    stop_if_interrupted();
    receive_all(take);
    if (!next_ping_.expired()) continue;
    for (const Rank rank : ranks_) {
      if (unanswered_[rank] >= most_unanswered) lost_.push_back(rank);
    }
    if (!lost_.empty()) throw Error("a rank is lost");
    ping_all();
  }
}

void Leader::receive_all(const Take& take) {
  while (const std::optional<Message> message = communicator_.receive(Tag::kLeader)) {
    Payload payload = decode(*message);
    const Rank rank = ranks_[message->from];
    unanswered_[rank] = 0;
    if (payload.signal != Signal::kAlive) take(rank, payload);
  }
}

void Leader::ping_all() {
  next_ping_ = Deadline::after(kPingPeriod);
  for (const Rank rank : ranks_) {
    ++unanswered_[rank];
    send(rank, Signal::kPing);
  }
}

void Leader::roll_call(Nanos timeout) {
  const Take ignore = [](Rank, Payload&) {};
  receive_all(ignore);
  ping_all();
  for (const Deadline deadline = Deadline::after(timeout); std::ranges::max(unanswered_) > 0 && !deadline.expired();) {
    self_.progress(kMillisecond);
    receive_all(ignore);
  }
  for (const Rank rank : ranks_) {
    if (unanswered_[rank] > 0) lost_.push_back(rank);
  }
}

// A signal comes from the user, or from the launcher because a rank has died. A roll call tells the two apart.
void Leader::give_up(const Error& error) {
  survey_.failure = error;
  if (error.kind() == ErrorKind::kUsage) return;
  const Fleet& fleet = survey_.fleet;
  const bool interrupted = error.kind() == ErrorKind::kInterrupted;
  if (interrupted) roll_call(kLastRollCall);
  const std::string when = survey_.phase == Phase::kScan
                               ? fmt::format("round {} of {}", survey_.finished_rounds + 1, survey_.planned_rounds)
                               : std::string(name_of(kPhases, survey_.phase));
  if (lost_.empty()) {
    survey_.waiting_for.assign(awaited_.begin(), awaited_.end());
    if (interrupted) {
      survey_.failure = Error(
          fmt::format("interrupted during {}, while waiting for {}", when, list_ranks(fleet, survey_.waiting_for)), {},
          error.kind());
    }
    return judge_what_was_measured(survey_);
  }
  std::ranges::sort(lost_);
  survey_.waiting_for = lost_;
  survey_.failure = Error(fmt::format("the run ended during {}, waiting for {}: {}", when, list_ranks(fleet, lost_),
                                      interrupted ? "the launcher stopped the job, and no answer came from there"
                                                  : "no answer over MPI for " + format_time(plan_.rank_timeout())),
                          "look for a crash or a hang there, and finish the scan without that host with --resume; if "
                          "MPI uses the network under test, "
                          "move it to the management network (docs/reference/mesh-launch.md)");
  for (const Rank rank : fleet.size() > 0 ? lost_ : std::vector<Rank>()) {
    std::erase_if(survey_.verdicts.by_rail, [&](const Suspect& known) { return known.ranks == std::vector{rank}; });
    for (size_t rail = 0; rail < fleet.rails().size(); ++rail) {
      survey_.verdicts.by_rail.push_back(lost_rank_suspect(rank, rail, "it stopped answering during " + when));
      survey_.verdicts.by_rail.back().evidence = "the rank died, froze or lost its connection to MPI";
    }
  }
  judge_what_was_measured(survey_);
}

}  // namespace rackgauge::mesh
