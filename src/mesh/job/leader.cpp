#include "mesh/job/leader.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/crypto.h"
#include "base/wait.h"

namespace rackgauge::mesh {
namespace {

constexpr Nanos kRest = 4 * kMillisecond;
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

void add_to_batch(Cells& cells, Cell cell, const std::string& note) {
  cell.batch = cells.batches.size() - 1;
  cell.note = cells.notes.number_of(note);
  cells.all.push_back(cell);
}

}  // namespace

Survey Leader::run(const BatchObserver& observer) {
  const Nanos start = monotonic_ns();
  const auto observed = [&](const Batch& batch, Cells& cells) {
    observer.begins(survey_, batch);
    try {
      measure(batch, cells);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kInterrupted) gather_last_reports(cells);
      observer.ended(survey_);
      throw;
    }
    observer.ended(survey_);
  };
  try {
    assemble();
    run_survey(plan_.survey, observed, survey_, [&] {
      for (size_t rank = 0; rank < post_.size(); ++rank) tell(rank, Word::kInventory);
      return gather_nodes();
    });
    survey_.phase = "shut-down";
    roll_call(plan_.patience());
    if (!lost_.empty()) throw Error("a rank is lost");
  } catch (const std::exception& exception) {
    give_up(as_error(exception));
  }
  survey_.elapsed = monotonic_ns() - start;
  return std::move(survey_);
}

void Leader::dismiss() {
  for (size_t rank = 1; rank < post_.size(); ++rank) tell(rank, Word::kEnd);
}

std::vector<Node> Leader::gather_nodes() {
  std::vector<Node> nodes(post_.size());
  for (size_t rank = 0; rank < post_.size(); ++rank) awaited_.insert(rank);
  await([&](Rank rank, Message& message) {
    nodes[rank] = std::move(std::get<Hello>(message).node);
    awaited_.erase(rank);
  });
  return nodes;
}

void Leader::assemble() {
  if (post_.size() > kMaxRanks) {
    throw usage_error(fmt::format("the job has {} ranks, over the limit of {}", post_.size(), kMaxRanks),
                      "start one rank on each host");
  }
  survey_.fleet = Fleet(gather_nodes(), plan_.rails);

  Listen request{.secret = random_hex()};
  for (size_t rank = 0; rank < post_.size(); ++rank) {
    request.addresses.clear();
    for (const Rail& rail : survey_.fleet.rails())
      request.addresses.push_back(rail.ports[rank] ? rail.ports[rank]->address : "");
    tell(rank, request);
    awaited_.insert(rank);
  }
  await([&](Rank rank, Message& message) {
    auto& answer = std::get<Listening>(message);
    if (!answer.error.empty()) {
      throw Error(fmt::format("{}: {}", survey_.fleet.name_of(rank), answer.error),
                  "check that host's addresses, or choose other interfaces with --device");
    }
    ports_[rank] = std::move(answer.ports);
    awaited_.erase(rank);
  });
}

void Leader::measure(const Batch& batch, Cells& cells) {
  const Fleet& fleet = survey_.fleet;
  const ScheduleWish& wish = plan_.survey.schedule;
  const bool take_turns = wish.pattern == Pattern::kPairs && wish.parallel.value_or(1) == 1;
  const auto is_oversubscribed = [&](Rank rank) {
    const size_t ranks = fleet.ranks_on_kernel_of(rank);
    return ranks > 1 && (!take_turns || 2 * ranks > fleet.node(rank).cpus);
  };
  for (const Path& path : batch.paths) {
    const Rail& rail = fleet.rails()[path.rail];
    tell(path.from, Order{path, rail.ports[path.from].value_or(Port()), rail.ports[path.to].value_or(Port()),
                          ports_[path.to][path.rail],
                          plan_.rails.adapters || fleet.rails().size() > 1 || !plan_.rails.devices.empty(),
                          batch.together, is_oversubscribed(path.from) || is_oversubscribed(path.to)});
    awaited_.insert(path.from);
  }

  std::vector<Rank> ready;
  await([&](Rank rank, Message& message) {
    if (const auto* report = std::get_if<Report>(&message)) {
      for (size_t index = 0; index < report->cells.size(); ++index)
        add_to_batch(cells, report->cells[index], report->notes[index]);
      // A rank that was told to stop has not finished its path, and is about to leave the job.
      if (report->is_whole) awaited_.erase(rank);
    } else {
      ready.push_back(rank);
    }
    if (ready.size() < awaited_.size()) return;
    for (const Rank waiting : std::exchange(ready, {})) tell(waiting, Word::kGo);
  });
}

// The senders that were interrupted too report the steps that they had finished. Their failures are the signal's doing.
void Leader::gather_last_reports(Cells& cells) {
  std::set<Rank> silent = awaited_;
  for (const Deadline deadline = Deadline::after(kLastRollCall); !silent.empty() && !deadline.expired();) {
    self_.attend(kMillisecond);
    read_letters([&](Rank rank, Message& message) {
      const auto* report = std::get_if<Report>(&message);
      if (report == nullptr) return;
      silent.erase(rank);
      for (size_t index = 0; index < report->cells.size(); ++index) {
        if (report->cells[index].ok()) add_to_batch(cells, report->cells[index], report->notes[index]);
      }
    });
  }
}

void Leader::await(const Take& take) {
  const auto most_unanswered = static_cast<unsigned>(plan_.patience() / kPingPeriod);
  while (!awaited_.empty()) {
    self_.attend(kRest);
    if (caught_signal() != 0) throw Error("interrupted", {}, ErrorKind::kInterrupted);
    read_letters(take);
    if (!next_ping_.expired()) continue;
    for (size_t rank = 0; rank < post_.size(); ++rank) {
      if (unanswered_[rank] >= most_unanswered) lost_.push_back(rank);
    }
    if (!lost_.empty()) throw Error("a rank is lost");
    ping_all();
  }
}

void Leader::read_letters(const Take& take) {
  while (const std::optional<Letter> letter = post_.receive(Box::kLeader)) {
    Message message = decode(letter->bytes);
    unanswered_[letter->from] = 0;
    const Word* word = std::get_if<Word>(&message);
    if (word == nullptr || *word != Word::kAlive) take(letter->from, message);
  }
}

void Leader::ping_all() {
  next_ping_ = Deadline::after(kPingPeriod);
  for (size_t rank = 0; rank < post_.size(); ++rank) {
    ++unanswered_[rank];
    tell(rank, Word::kPing);
  }
}

void Leader::roll_call(Nanos patience) {
  const Take ignore = [](Rank, Message&) {};
  read_letters(ignore);
  ping_all();
  for (const Deadline deadline = Deadline::after(patience); std::ranges::max(unanswered_) > 0 && !deadline.expired();) {
    self_.attend(kMillisecond);
    read_letters(ignore);
  }
  for (size_t rank = 0; rank < post_.size(); ++rank) {
    if (unanswered_[rank] > 0) lost_.push_back(rank);
  }
}

// A signal comes from the user, or from the launcher because a rank has died. Who still answers tells which.
void Leader::give_up(const Error& error) {
  survey_.failure = error;
  if (error.kind() == ErrorKind::kUsage) return;
  const Fleet& fleet = survey_.fleet;
  const bool interrupted = error.kind() == ErrorKind::kInterrupted;
  if (interrupted) roll_call(kLastRollCall);
  if (survey_.norms.empty()) survey_.norms = Yardstick(survey_.cells, fleet, survey_.tolerance).norms();
  const std::string when = survey_.phase == "scan"
                               ? fmt::format("round {} of {}", survey_.finished_rounds + 1, survey_.planned_rounds)
                               : survey_.phase;
  if (lost_.empty()) {
    survey_.waiting_for.assign(awaited_.begin(), awaited_.end());
    if (interrupted) {
      survey_.failure = Error(
          fmt::format("interrupted during {}, while waiting for {}", when, list_ranks(fleet, survey_.waiting_for)), {},
          error.kind());
    }
    return;
  }
  survey_.waiting_for = lost_;
  survey_.failure =
      Error(fmt::format("the run ended during {}, waiting for {}: {}", when, list_ranks(fleet, lost_),
                        interrupted ? "the launcher stopped the job, and no answer came from there"
                                    : "no answer over MPI for " + format_time(plan_.patience())),
            "look for a crash or a hang there, or run again without that host; if MPI uses the network under test, "
            "move it to the management network (docs/mesh.md)");
  for (const Rank rank : fleet.size() > 0 ? lost_ : std::vector<Rank>()) {
    std::erase_if(survey_.verdicts.by_rail, [&](const Suspect& known) { return known.ranks == std::vector{rank}; });
    survey_.verdicts.by_rail.push_back({.ranks = {rank},
                                        .reason = "it stopped answering during " + when,
                                        .evidence = "it died, froze or lost MPI's network",
                                        .defect = Defect::kLostRank});
  }
  survey_.verdicts.merge_rails();
}

}  // namespace rackgauge::mesh
