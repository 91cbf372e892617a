#include "agent/traces/pytorch.h"

#include <sys/stat.h>

#include <algorithm>
#include <list>

#include "base/input_file.h"
#include "base/safe_text.h"
#include "base/units.h"
#include "base/wait.h"

namespace rackgauge::agent {
namespace {

constexpr Nanos kPollPeriod = 100 * kMillisecond;
// A process that has just started, or has not polled since the agent did, is heard of within Kineto's five seconds.
constexpr Nanos kTimeToAppear = 6 * kSecond;
// Kineto polls as idle until a trace begins: one by time within two seconds, one by iterations at the next step.
constexpr Nanos kTimeToBegin = 5 * kSecond;
constexpr Nanos kTimeToSpare = 2 * kMinute;
constexpr int64_t kIdlePollsWithoutFile = 2;

std::string kineto_config(const PytorchPlan& plan) {
  std::string config = "ACTIVITIES_LOG_FILE=" + plan.output;
  if (plan.iterations) {
    config += fmt::format("\nPROFILE_START_ITERATION=0\nPROFILE_START_ITERATION_ROUNDUP=1\nACTIVITIES_ITERATIONS={}",
                          *plan.iterations);
  } else {
    config += fmt::format("\nACTIVITIES_DURATION_MSECS={}", plan.duration / kMillisecond);
  }
  if (plan.warmup) config += fmt::format("\nACTIVITIES_WARMUP_PERIOD_SECS={}", (*plan.warmup + kSecond - 1) / kSecond);
  if (plan.record_shapes) config += "\nPROFILE_REPORT_INPUT_SHAPES=true";
  if (plan.profile_memory) config += "\nPROFILE_PROFILE_MEMORY=true";
  if (plan.with_stacks) config += "\nPROFILE_WITH_STACK=true";
  if (plan.with_flops) config += "\nPROFILE_WITH_FLOPS=true";
  if (plan.with_modules) config += "\nPROFILE_WITH_MODULES=true";
  return config;
}

// As Kineto names it.
std::string with_pid(std::string name, int64_t pid) {
  const size_t long_ending = name.find(".pt.trace.json");
  return name.insert(long_ending != std::string::npos ? long_ending : name.find(".json"), fmt::format("_{}", pid));
}

class PendingTrace {
 public:
  PendingTrace(const PytorchPlan& plan, PytorchTrace& trace) : plan_(plan), trace_(trace) {
    const ProcessId& process = trace;
    // Kineto falls back to the second name if the first is outside the folders that it allows.
    for (const std::string& name :
         {with_pid(plan.output, process.own_pid), fmt::format("/tmp/libkineto_activities_{}.json", process.own_pid)}) {
      places_.push_back(name);
      if (process.pid > 0) places_.push_back(fmt::format("/proc/{}/root{}", process.pid, name));
    }
  }

  // `known` is what the agent said before the files are looked at. Returns whether the trace has arrived or failed.
  bool is_over(std::span<const Process> known) {
    if (std::ranges::any_of(places_, [&](const std::string& place) { return take(place); })) return true;
    const Process* const now = find_in(known);
    if (now == nullptr) return fail("the process has ended, or no longer polls the agent");
    if (now->waiting_id == trace_id()) return false;
    if (!begun_by_) begun_by_ = Deadline::after(kTimeToBegin);
    was_busy_ |= now->was_busy;
    // A short trace may begin and end between two polls.
    const bool has_begun = was_busy_ || (!plan_.iterations && begun_by_->expired());
    const bool is_writing = std::ranges::any_of(
        places_, [](const std::string& place) { return access((place + ".tmp").c_str(), F_OK) == 0; });
    if (!has_begun || now->idle_polls < kIdlePollsWithoutFile || is_writing) return false;
    return fail(
        "the process took the request and wrote nothing; it cannot write to that directory, or was busy with another "
        "trace; see its standard error");
  }

  void give_up(std::string_view why) {
    std::string_view stage = "while it was tracing";
    if (plan_.iterations && !was_busy_)
      stage = "while it waited for an optimizer step, or after a short trace that it could not write";
    if (!begun_by_) stage = "before it could take the request, which is withdrawn";
    fail(fmt::format("{} {}", why, stage));
  }

  const std::string& trace_id() const { return trace_.trace_id; }

 private:
  const Process* find_in(std::span<const Process> known) const {
    const ProcessId& ours = trace_;
    const Process* found = nullptr;
    for (const Process& each : known) {
      if (each.waiting_id == trace_id() || each.trace_id == trace_id()) return &each;
      // It may have taken a later request, which Kineto drops if ours has yet to begin.
      if (each.pid == ours.pid && each.own_pid == ours.own_pid && each.uid == ours.uid) found = &each;
    }
    return found;
  }

  bool fail(std::string why) {
    trace_.reason = std::move(why);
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
    trace_.file = place;
    trace_.size_bytes = file.bytes().size();
    if (!place.ends_with(places_.front())) {
      trace_.note = "Kineto writes only below /tmp or the job's KINETO_ONDEMAND_TRACE_DIR, so it chose its own name";
    } else if (plan_.iterations && file.bytes().find("Optimizer.step") == std::string_view::npos) {
      trace_.note = "the trace has no optimizer step: before a job's first step, Kineto traces 500 ms instead";
    }
    return true;
  }

  const PytorchPlan& plan_;
  PytorchTrace& trace_;
  std::vector<std::string> places_;
  std::map<std::string, ino_t> seen_;
  std::optional<Deadline> begun_by_;  // Once it has taken the request.
  bool was_busy_ = false;
  // A file server's clock may be behind.
  time_t started_s_ = (unix_ns() - kHour) / kSecond;
};

Triggered start(const Client& agent, const PytorchPlan& plan, Deadline deadline) {
  const Deadline appear = deadline.or_sooner(Deadline::after(kTimeToAppear));
  while (agent.processes(plan.selection).empty() && !appear.expired()) wait_until(Deadline::after(kPollPeriod));
  Triggered triggered = agent.trace(plan.selection, kineto_config(plan));
  if (triggered.matched.empty()) {
    throw Error(getuid() == 0 ? "no PyTorch process that polls the agent matches"
                              : "none of your PyTorch processes that poll the agent matches",
                "start the job with KINETO_USE_DAEMON=1, and with the agent's KINETO_IPC_SOCKET_DIR if it is in a "
                "container; 'rackgauge trace list' shows the processes that poll the agent");
  }
  return triggered;
}

}  // namespace

std::string kineto_output_path(std::string_view name) {
  std::filesystem::path path = std::filesystem::absolute(name).lexically_normal();
  if (std::filesystem::is_directory(path)) {
    const time_t now = unix_ns() / kSecond;
    std::tm date{};
    std::array<char, 64> file{};
    std::strftime(file.data(), file.size(), "pytorch_%Y%m%d_%H%M%S.json", localtime_r(&now, &date));
    path /= file.data();
  }
  // The path becomes a line of Kineto's config, where these characters have a meaning.
  std::string text = path.string();
  if (terminal_text(text) != text || text.find_first_of("=#\"\\") != std::string::npos ||
      text.find("..") != std::string::npos)
    throw usage_error(fmt::format("Kineto cannot take the path '{}'", terminal_text(text)),
                      "choose a path without = # \" \\ and ..");
  if (text.find(".json") + std::string_view(".json").size() != text.size())
    throw usage_error("the name must end in .json, and must not contain .json elsewhere",
                      "each process inserts its pid before .json");
  return text;
}

void trace_pytorch(const PytorchPlan& plan, TracePytorchResult& result, Observer& observer) {
  const Client agent(plan.socket);
  const Nanos timeout = plan.timeout.value_or(plan.duration + plan.warmup.value_or(0) + kTimeToSpare);
  const Deadline deadline = Deadline::after(timeout);
  const Triggered triggered = start(agent, plan, deadline);
  std::vector<PytorchTrace>& traces = result.traces;
  for (const Process& process : triggered.started) traces.push_back({process, process.waiting_id});
  for (const Process& process : triggered.matched) {
    const bool started = std::ranges::count(triggered.started, process.pid, &Process::pid) > 0;
    if (!started && process.state == "waiting" && traces.size() < plan.selection.limit)
      traces.emplace_back(PytorchTrace{process}).reason = "another request is waiting for this process";
  }
  std::list<PendingTrace> pending;
  for (PytorchTrace& trace : std::span(traces).first(triggered.started.size())) pending.emplace_back(plan, trace);
  observer.log(fmt::format("asked {} of {} matching processes; each polls every few seconds, warms up, and then traces",
                           pending.size(), triggered.matched.size()));

  const auto give_up = [&](std::string_view why) {
    std::vector<std::string> ids;
    for (PendingTrace& trace : pending) {
      trace.give_up(why);
      ids.push_back(trace.trace_id());
    }
    if (!ids.empty()) agent.withdraw(ids);
  };
  try {
    while (!pending.empty() && !deadline.expired()) {
      wait_until(Deadline::after(kPollPeriod));
      // Not by pid, since the ancestor that a process was chosen by may end.
      const std::vector<Process> known = agent.processes({.job = plan.selection.job});
      pending.remove_if([&](PendingTrace& trace) { return trace.is_over(known); });
    }
  } catch (const Error& error) {
    give_up(error.kind() == ErrorKind::kInterrupted ? "interrupted" : "the wait failed");
    throw;
  }
  give_up(fmt::format("--timeout {} passed", format_time(timeout)));
  if (std::ranges::count(traces, "", &PytorchTrace::file) > 0) result.status = Status::kFailed;
}

}  // namespace rackgauge::agent
