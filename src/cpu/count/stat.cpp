#include "cpu/count/stat.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/safe_text.h"
#include "base/text.h"
#include "cpu/count/hangup.h"

namespace rackgauge::cpu {
namespace {

constexpr Nanos kWatchPeriod = 50 * kMillisecond;
constexpr Nanos kRefreshPeriod = 10 * kMinute;

// Takes the signals by waiting for them, so that none is lost between a check and a sleep.
class Signals {
 public:
  Signals() {
    // If it were ignored, the kernel would drop the command's status.
    std::signal(SIGCHLD, SIG_DFL);
    sigemptyset(&set_);
    for (const int signal : {SIGCHLD, SIGINT, SIGTERM, SIGQUIT}) sigaddset(&set_, signal);
    // A blocked signal is kept for us even if it is ignored.
    if (!ignores_hangup()) sigaddset(&set_, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &set_, nullptr);
  }

  std::optional<siginfo_t> wait(Nanos limit) const {
    siginfo_t info{};
    const timespec time = to_timespec(std::max<Nanos>(limit, 0));
    return sigtimedwait(&set_, &info, &time) > 0 ? std::optional(info) : std::nullopt;
  }

 private:
  sigset_t set_{};
};

// A terminal sends its keys' signals to the whole foreground group, but its hang-up to the session's leader alone.
bool has_reached_the_command(const siginfo_t& signal) {
  return signal.si_code == SI_KERNEL && (signal.si_signo != SIGHUP || getsid(0) != getpid());
}

bool has_ended(pid_t task, const SystemFiles& files) {
  const std::string status = files.read_proc(fmt::format("{}/status", task));
  // A first thread that ends stays a zombie for as long as the others run.
  return status.empty() ||
         (status.find("State:\tZ") != std::string::npos && status.find("Threads:\t1\n") != std::string::npos);
}

void keep(Interval interval, StatResult& result) {
  if ((result.intervals.size() + 1) * (interval.counts.size() + interval.metrics.size()) > kMaxKeptFigures) {
    ++result.intervals_dropped;
  } else {
    result.intervals.push_back(std::move(interval));
  }
}

// The kernel takes the counters off a process when it runs a setuid program, and they then read next to nothing.
void check_coverage(std::optional<double> enabled_s, const ExitInfo& exit_info, Interval& total) {
  constexpr double kNextToNothing = 0.02;
  constexpr double kLongEnoughToTellS = 0.05;
  const double used_s = exit_info.user_s + exit_info.system_s;
  if (!enabled_s || *enabled_s >= used_s / 2) return;
  for (std::vector<Figure>* figures : {&total.counts, &total.metrics}) {
    for (Figure& figure : *figures) {
      if (!figure.value || figure.name == kDurationTime) continue;
      if (*enabled_s < kNextToNothing * used_s) {
        figure = {.name = figure.name,
                  .unit = figure.unit,
                  .obstacle = Obstacle{Obstacle::Code::kForbidden,
                                       "the kernel ended the counting at once, as it does for a setuid program",
                                       "run rackgauge as the user that the command becomes"}};
      } else if (used_s > kLongEnoughToTellS) {
        figure.note = "under half of the command's CPU time was counted; the kernel leaves out setuid programs";
      }
    }
  }
}

}  // namespace

void run_stat(Meter& meter, Child* child, const StatPlan& plan, const SystemFiles& files, StatResult& result,
              const std::function<bool(const Interval&)>& on_interval) {
  const Signals signals;
  meter.start();
  result.start_monotonic_ns = monotonic_ns();
  result.start_unix_ns = unix_ns();
  if (const int error = child == nullptr ? 0 : child->release(); error != 0) {
    result.failure = Error(fmt::format("cannot run '{}': {}", terminal_text(result.command.front()), errno_text(error)),
                           "check its name, its permissions and PATH");
  }
  const Nanos end = result.start_monotonic_ns + plan.duration.value_or(kNever);
  Nanos next = result.start_monotonic_ns + plan.interval.value_or(kNever);
  Nanos last_read = result.start_monotonic_ns;
  for (bool over = false; !over;) {
    const std::optional<siginfo_t> signal =
        signals.wait(std::min(std::min(next, end) - monotonic_ns(), plan.watched.empty() ? kMinute : kWatchPeriod));
    if (signal && signal->si_signo != SIGCHLD) {
      result.interrupted = true;
      if (child != nullptr && !has_reached_the_command(*signal)) kill(child->pid(), signal->si_signo);
    }
    const Nanos now = monotonic_ns();
    if (child != nullptr) {
      result.exit_info = child->exit_info();
      over = result.exit_info.has_value();
    } else {
      over = result.interrupted || now >= end ||
             (!plan.watched.empty() &&
              std::ranges::all_of(plan.watched, [&](pid_t task) { return has_ended(task, files); }));
    }
    const bool ends_interval = over || now >= next;
    if (!ends_interval && now - last_read < kRefreshPeriod) continue;
    last_read = now;
    if (!ends_interval) {
      meter.refresh();
      continue;
    }
    Interval interval = meter.next_interval();
    if (!plan.interval || result.failure) continue;
    // After a stall, the next one ends on the original grid.
    next += (std::max<Nanos>(now - next, 0) / *plan.interval + 1) * *plan.interval;
    if (!on_interval(interval) && child == nullptr) over = true;
    if (plan.keep_intervals) keep(std::move(interval), result);
  }
  if (result.failure) return;
  meter.look_for_holders(files);
  result.total = meter.total();
  if (plan.counts_the_command) check_coverage(meter.longest_enabled_s(), *result.exit_info, result.total);
}

}  // namespace rackgauge::cpu
