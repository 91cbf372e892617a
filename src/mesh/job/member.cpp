#include "mesh/job/member.h"

#include <fmt/core.h>

#include <thread>

#include "base/socket.h"
#include "base/wait.h"
#include "bench/server/server.h"
#include "mesh/inventory.h"
#include "mesh/job/path_run.h"

namespace rackgauge::mesh {
namespace {

// MPI has no way to sleep until a message comes, so an idle rank looks this often.
constexpr Nanos kIdleRest = 5 * kMillisecond;
constexpr Nanos kRestBeforeGo = 500 * kMicrosecond;
// Launchers kill the rest as soon as one rank has gone, and rank 0 needs a moment to save.
constexpr Nanos kStayAfterSignal = 3 * kSecond;
// Of the plan's patience. Setting up a pair is several waits, and it may be held for another that is slow.
constexpr int kLongestSetUp = 6;

}  // namespace

Member::Member(Post& post, const Machine& machine, const MeshPlan& plan)
    : post_(post), machine_(machine), plan_(plan), leader_is_lost_(Deadline::after(plan.startup_timeout)) {
  say_hello();
}

void Member::say_hello() { tell(Hello{read_node(machine_, *plan_.load.workload.transport)}); }

void Member::attend(Nanos rest) {
  while (const std::optional<Letter> letter = post_.receive(Box::kMember)) {
    // Twice the leader's own, since it does not call while it judges.
    leader_is_lost_ = Deadline::after(2 * plan_.patience());
    take(decode(letter->bytes));
  }
  if (ready_.exchange(false)) {
    awaits_go_ = true;
    tell(Word::kReady);
  }
  if (awaits_go_) rest = std::min(rest, kRestBeforeGo);
  if (!report_.valid()) return sleep_for(rest);
  if (report_.wait_for(std::chrono::nanoseconds(rest)) != std::future_status::ready) return;
  Report report = report_.get();
  report.is_whole = caught_signal() == 0;
  // A failure that a signal caused says nothing about the path, but the steps before it do.
  if (!report.is_whole && !report.cells.empty() && !report.cells.back().ok()) {
    report.cells.pop_back();
    report.notes.pop_back();
  }
  tell(std::move(report));
}

void Member::follow() {
  std::optional<Deadline> departure;
  while (!ended_) {
    attend(kIdleRest);
    if (caught_signal() != 0 && !departure) departure = Deadline::after(kStayAfterSignal);
    if (departure && departure->expired()) throw Error("interrupted", {}, ErrorKind::kInterrupted);
    if (leader_is_lost_.expired()) throw Error("rank 0 has stopped answering", "its journal has what was measured");
  }
}

void Member::take(Message message) {
  if (const auto* request = std::get_if<Listen>(&message)) return listen(*request);
  if (auto* order = std::get_if<Order>(&message)) return start(std::move(*order));
  const Word word = std::get<Word>(message);
  // A measurement that hangs in a driver is as bad as a frozen rank.
  const bool hangs =
      report_.valid() && !awaits_go_ && monotonic_ns() - last_progress_ > kLongestSetUp * plan_.patience();
  if (word == Word::kPing && !hangs) tell(Word::kAlive);
  if (word == Word::kGo) {
    awaits_go_ = false;
    last_progress_ = monotonic_ns();
    go_.release();
  }
  if (word == Word::kInventory) say_hello();
  ended_ |= word == Word::kEnd;
}

void Member::listen(const Listen& request) try {
  secret_ = request.secret;
  Listening answer;
  std::vector<Fd> listeners;
  for (const std::string& address : request.addresses) {
    if (!address.empty())
      listeners.push_back(
          std::move(listen_on_all(Address::resolve(address, 0, Deadline::after(0)), "--device").front()));
    answer.ports.push_back(address.empty() ? 0 : Address::local_end_of(listeners.back().get()).port());
  }
  std::thread([this, sockets = std::move(listeners)]() mutable {
    try {
      serve(machine_, {.token = secret_, .timeout = kLongestSetUp * plan_.patience()}, std::move(sockets));
    } catch (const std::exception&) {
      // That is a signal; or else the cells of this rank will show it.
    }
  }).detach();
  tell(std::move(answer));
} catch (const Error& error) {
  tell(Listening{.error = error.what()});
}

void Member::start(Order order) {
  last_progress_ = monotonic_ns();
  report_ = std::async(std::launch::async, [this, own = std::move(order)] {
    const auto before_step = [&] {
      if (!own.together) return;
      ready_ = true;
      // follow() and the leader keep the deadlines for this.
      go_.acquire();
    };
    return run_path(machine_, plan_, secret_, own, {before_step, [this] { last_progress_ = monotonic_ns(); }});
  });
}

}  // namespace rackgauge::mesh
