#include "agent/traces/pytorch.h"

#include <sys/stat.h>

#include <algorithm>
#include <list>

#include "base/input_file.h"
#include "base/units.h"
#include "base/wait.h"

namespace rackgauge::agent {
namespace {

constexpr Nanos kLookPeriod = 100 * kMillisecond;
// A process that has just started, or has not polled since the agent did, is heard of within Kineto's five seconds.
constexpr Nanos kTimeToAppear = 6 * kSecond;
// Kineto polls as idle until a trace begins: one by time within two seconds, one by iterations at the next step.
constexpr Nanos kTimeToBegin = 5 * kSecond;
constexpr int64_t kIdlePollsWithoutFile = 2;

std::string config_of(const PytorchPlan& plan) {
  std::string config = "ACTIVITIES_LOG_FILE=" + plan.output;
  if (plan.iterations > 0) {
    config += fmt::format("\nPROFILE_START_ITERATION=0\nPROFILE_START_ITERATION_ROUNDUP=1\nACTIVITIES_ITERATIONS={}",
                          plan.iterations);
  } else {
    config += fmt::format("\nACTIVITIES_DURATION_MSECS={}", plan.duration / kMillisecond);
  }
  if (plan.warmup) config += fmt::format("\nACTIVITIES_WARMUP_PERIOD_SECS={}", (*plan.warmup + kSecond - 1) / kSecond);
  for (const std::string& key : plan.switches) config += fmt::format("\n{}=true", key);
  return config;
}

// As Kineto names it.
std::string with_pid(std::string name, int64_t pid) {
  const size_t long_ending = name.find(".pt.trace.json");
  return name.insert(long_ending != std::string::npos ? long_ending : name.find(".json"), fmt::format("_{}", pid));
}

class Wait {
 public:
  Wait(const PytorchPlan& plan, TraceOutcome& outcome) : plan_(plan), outcome_(outcome) {
    const Process& process = outcome.process;
    // The second is where Kineto writes if it does not allow the first.
    for (const std::string& name :
         {with_pid(plan.output, process.own_pid), fmt::format("/tmp/libkineto_activities_{}.json", process.own_pid)}) {
      places_.push_back(name);
      if (process.pid > 0) places_.push_back(fmt::format("/proc/{}/root{}", process.pid, name));
    }
  }

  // `known` is what the agent said before the files are looked at. Returns whether the wait is over.
  bool look(std::span<const Process> known) {
    if (std::ranges::any_of(places_, [&](const std::string& place) { return take(place); })) return true;
    const Process* const now = find_in(known);
    if (now == nullptr) return fail("the process has ended, or no longer polls the agent");
    if (now->waiting_id == trace_id()) return false;
    if (!begun_by_) begun_by_ = Deadline::after(kTimeToBegin);
    was_busy_ |= now->was_busy;
    // A short trace may begin and end between two polls.
    const bool has_begun = was_busy_ || (plan_.iterations == 0 && begun_by_->expired());
    const bool is_writing = std::ranges::any_of(
        places_, [](const std::string& place) { return access((place + ".tmp").c_str(), F_OK) == 0; });
    if (!has_begun || now->idle_polls < kIdlePollsWithoutFile || is_writing) return false;
    return fail(
        "the process took the request and wrote nothing; it may not write to that folder, or was busy with another "
        "trace; its standard error says");
  }

  void give_up(std::string_view why) {
    std::string_view stage = "while it was tracing";
    if (plan_.iterations > 0 && !was_busy_)
      stage = "while it waited for an optimizer step, or after a short trace that it could not write";
    if (!begun_by_) stage = "before it could take the request, which is withdrawn";
    fail(fmt::format("{} {}", why, stage));
  }

  const std::string& trace_id() const { return outcome_.trace_id; }

 private:
  const Process* find_in(std::span<const Process> known) const {
    const Process& ours = outcome_.process;
    const Process* found = nullptr;
    for (const Process& each : known) {
      if (each.waiting_id == trace_id() || each.trace_id == trace_id()) return &each;
      // It may have taken a later request, which Kineto drops if ours has yet to begin.
      if (each.pid == ours.pid && each.own_pid == ours.own_pid && each.uid == ours.uid) found = &each;
    }
    return found;
  }

  bool fail(std::string why) {
    outcome_.note = std::move(why);
    return true;
  }

  // Kineto renames a file into place when it is whole. An older one of that name has another id.
  bool take(const std::string& place) {
    struct stat status {};
    if (stat(place.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_mtim.tv_sec < started_s_)
      return false;
    if (std::exchange(seen_[place], status.st_ino) == status.st_ino) return false;
    const InputFile file(place);
    if (file.bytes().find(fmt::format("\"{}\"", trace_id())) == std::string_view::npos) return false;
    outcome_.file = place;
    outcome_.bytes = file.bytes().size();
    if (!place.ends_with(places_.front())) {
      outcome_.note = "Kineto writes only below /tmp or the job's KINETO_ONDEMAND_TRACE_DIR, so it chose its own name";
    } else if (plan_.iterations > 0 && file.bytes().find("Optimizer.step") == std::string_view::npos) {
      outcome_.note = "it has no optimizer step: before a job's first, Kineto traces 500 ms instead";
    }
    return true;
  }

  const PytorchPlan& plan_;
  TraceOutcome& outcome_;
  std::vector<std::string> places_;
  std::map<std::string, ino_t> seen_;
  std::optional<Deadline> begun_by_;  // Once it has taken the request.
  bool was_busy_ = false;
  // A file server's clock may be behind.
  time_t started_s_ = (unix_ns() - kHour) / kSecond;
};

Triggered start(const Client& agent, const PytorchPlan& plan, Deadline deadline) {
  const Deadline appear = deadline.or_sooner(Deadline::after(kTimeToAppear));
  while (agent.processes(plan.selection).empty() && !appear.expired()) wait_until(Deadline::after(kLookPeriod));
  Triggered triggered = agent.trace(plan.selection, config_of(plan));
  if (triggered.matched.empty()) {
    throw Error(
        getuid() == 0 ? "no PyTorch process that polls the agent matches"
                      : "none of your PyTorch processes that poll the agent matches",
        "start the job with KINETO_USE_DAEMON=1, and with the agent's KINETO_IPC_SOCKET_DIR if it is in a container; "
        "'rackgauge trace list' shows those that poll");
  }
  return triggered;
}

}  // namespace

void trace_pytorch(const Client& agent, const PytorchPlan& plan, const Log& progress,
                   std::vector<TraceOutcome>& outcomes) {
  const Deadline deadline = Deadline::after(plan.timeout);
  const Triggered triggered = start(agent, plan, deadline);
  for (const Process& process : triggered.started) outcomes.push_back({process, process.waiting_id});
  for (const Process& process : triggered.matched) {
    const bool started = std::ranges::count(triggered.started, process.pid, &Process::pid) > 0;
    if (!started && process.state == "waiting" && outcomes.size() < plan.selection.limit)
      outcomes.push_back({.process = process, .note = "another request is waiting for it"});
  }
  std::list<Wait> waits;
  for (TraceOutcome& outcome : std::span(outcomes).first(triggered.started.size())) waits.emplace_back(plan, outcome);
  progress(fmt::format("asked {} of {} matching; each polls every few seconds, warms up, and then traces", waits.size(),
                       triggered.matched.size()));

  const auto give_up = [&](std::string_view why) {
    std::set<std::string> ids;
    for (Wait& wait : waits) {
      wait.give_up(why);
      ids.insert(wait.trace_id());
    }
    if (!ids.empty()) agent.withdraw(ids);
  };
  try {
    while (!waits.empty() && !deadline.expired()) {
      wait_until(Deadline::after(kLookPeriod));
      // Not by pid, since the ancestor that a process was chosen by may end.
      const std::vector<Process> known = agent.processes({.job = plan.selection.job});
      waits.remove_if([&](Wait& wait) { return wait.look(known); });
    }
  } catch (const Error& error) {
    give_up(error.kind() == ErrorKind::kInterrupted ? "interrupted" : "the wait failed");
    throw;
  }
  give_up(fmt::format("--timeout {} passed", format_time(plan.timeout)));
}

}  // namespace rackgauge::agent
