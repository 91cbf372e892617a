#include "mesh/job/member.h"

#include <thread>

#include "base/socket.h"
#include "base/wait.h"
#include "bench/placement.h"
#include "bench/server/server.h"
#include "mesh/job/path_run.h"

namespace rackgauge::mesh {
namespace {

// MPI has no way to sleep until a message comes, so an idle rank looks this often.
constexpr Nanos kIdlePollPeriod = 5 * kMillisecond;
constexpr Nanos kPollPeriodBeforeGo = 500 * kMicrosecond;
// Launchers kill the rest as soon as one rank has gone, and rank 0 needs a moment to save.
constexpr Nanos kStayAfterSignal = 3 * kSecond;
// In rank timeouts. Setting up a pair takes several waits, and a pair may be held back for another that is slow.
constexpr int kLongestSetUp = 6;

}  // namespace

Member::Member(Communicator& communicator, const Machine& machine, const MeshPlan& plan, std::optional<NodeCheck> check)
    : communicator_(communicator),
      machine_(machine),
      plan_(plan),
      leader_deadline_(Deadline::after(plan.startup_timeout)) {
  Node node = inventory();
  node.check = std::move(check);
  if (plan.memory) {
    node.gpus = plan.takes_nearest_gpu
                    ? nearest_gpus(machine.files, node.adapters, memory::list_gpus(plan.memory->kind))
                    : decltype(node.gpus){{"", plan.memory->to_string()}};
  }
  send({.node = std::move(node)});
}

void Member::progress(Nanos rest) {
  while (const std::optional<Message> message = communicator_.receive(Tag::kMember)) {
    // The leader sends no pings while it computes verdicts, so it gets twice the time that a member gets.
    leader_deadline_ = Deadline::after(2 * plan_.rank_timeout());
    take(decode(*message));
  }
  if (ready_.exchange(false)) {
    awaits_go_ = true;
    send({.signal = Signal::kReady});
  }
  if (awaits_go_) rest = std::min(rest, kPollPeriodBeforeGo);
  if (!report_.valid()) return sleep_for(rest);
  if (report_.wait_for(std::chrono::nanoseconds(rest)) != std::future_status::ready) return;
  PathReport report = report_.get();
  report.is_whole = caught_signal() == 0;
  // A failure that a signal caused says nothing about the path, but the steps before it do.
  if (!report.is_whole && !report.results.empty() && !report.results.back().ok()) {
    report.results.pop_back();
    report.notes.pop_back();
  }
  send({.report = std::move(report)});
}

void Member::follow() {
  std::optional<Deadline> departure;
  while (!ended_) {
    progress(kIdlePollPeriod);
    if (caught_signal() != 0 && !departure) departure = Deadline::after(kStayAfterSignal);
    if (departure && departure->expired()) throw Error("interrupted", {}, ErrorKind::kInterrupted);
    if (leader_deadline_.expired()) throw Error("rank 0 has stopped answering", "its journal has what was measured");
  }
}

void Member::take(Payload payload) {
  if (payload.listen) return listen(*payload.listen);
  if (payload.order) return start(std::move(*payload.order));
  const Signal signal = payload.signal.value();
  // A measurement that hangs in a driver is as bad as a frozen rank.
  const bool hangs =
      report_.valid() && !awaits_go_ && monotonic_ns() - last_progress_ > kLongestSetUp * plan_.rank_timeout();
  if (signal == Signal::kPing && !hangs) send({.signal = Signal::kAlive});
  if (signal == Signal::kGo) {
    awaits_go_ = false;
    last_progress_ = monotonic_ns();
    go_.release();
  }
  if (signal == Signal::kInventory) send({.node = inventory()});
  ended_ |= signal == Signal::kEnd;
}

void Member::listen(const Listen& request) try {
  secret_ = request.secret;
  const Topology& topology = machine_.topology;
  own_cpus_ = share_of_cpus(
      topology.permitted(), [&](unsigned cpu) { return topology.core_of(cpu); }, request.local_rank,
      std::max<uint64_t>(request.local_ranks, 1));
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
      serve(machine_,
            {.token = secret_,
             .timeout = kLongestSetUp * plan_.rank_timeout(),
             .numa = plan_.load.numa,
             .preferred_cpus = own_cpus_},
            std::move(sockets));
    } catch (const std::exception&) {
      // Either a signal stopped the server, or the paths to this rank will fail and so report it.
    }
  }).detach();
  send({.listening = std::move(answer)});
} catch (const Error& error) {
  send({.listening = Listening{.error = error.what()}});
}

void Member::start(PathOrder order) {
  last_progress_ = monotonic_ns();
  report_ = std::async(std::launch::async, [this, own = std::move(order)] {
    const auto before_step = [&] {
      if (!own.together) return;
      ready_ = true;
      // This wait needs no deadline: follow() and the leader end the process if Go never comes.
      go_.acquire();
    };
    // The server takes its CPUs from the first on.
    const CpuList cpus =
        own.also_receives ? CpuList(own_cpus_.begin() + std::ssize(own_cpus_) / 2, own_cpus_.end()) : own_cpus_;
    return run_path(machine_, plan_, secret_, cpus, own, {before_step, [this] { last_progress_ = monotonic_ns(); }});
  });
}

}  // namespace rackgauge::mesh
