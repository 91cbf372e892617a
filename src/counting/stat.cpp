#include "counting/stat.h"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <cerrno>

#include "base/safe_text.h"
#include "base/wait.h"
#include "cpu/count/meter.h"

namespace rackgauge::cpu {
namespace {

constexpr int kNotFound = 127;
constexpr int kNotRunnable = 126;

[[noreturn]] void wait_and_run(int line, char* const* arguments) {
  char go = 0;
  if (read(line, &go, 1) != 1) _exit(kNotRunnable);
  execvp(arguments[0], arguments);
  const int error = errno;
  send(line, &error, sizeof error, MSG_NOSIGNAL);
  _exit(error == ENOENT ? kNotFound : kNotRunnable);
}

double in_seconds(timeval time) { return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6; }

constexpr const char* kDefaultEvents = "task-clock,context-switches,cpu-migrations,page-faults";
constexpr size_t kMaxKeptFigures = 2'000'000;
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

Target choose_target(const StatPlan& plan, const Child* child) {
  const SystemFiles& files = plan.sources.files;
  if (plan.cgroup) return Target::cgroup(*plan.cgroup, plan.cpus, files);
  if (!plan.pids.empty()) return Target::processes(plan.pids, files);
  if (!plan.tids.empty()) return Target::threads(plan.tids, files);
  const bool on_cpus = plan.all_cpus || !plan.cpus.empty() || child == nullptr;
  return on_cpus ? Target::on_cpus(plan.cpus, files) : Target::command(child->pid());
}

Meter open_meter(const StatPlan& plan, const Target& target, const Catalog& catalog, EventTables& tables,
                 Observer& observer) {
  const bool by_default = plan.event_lists.empty() && plan.metrics.empty();
  Literals literals(catalog);
  literals.set("#core_wide", target.is_core_wide(catalog.files()) ? 1 : 0);
  std::vector<EventGroup> groups;
  std::vector<Metric> metrics;
  look_up_in_tables(plan.sources, catalog, tables, observer, [&](std::vector<Problem>& problems) {
    using Names = std::vector<std::string>;
    for (const std::string& list : by_default ? Names{kDefaultEvents} : plan.event_lists)
      std::ranges::move(catalog.get_list(list), std::back_inserter(groups));
    metrics = Metrics(catalog, literals)
                  .select(by_default ? Names{"cpus_used", "ipc", "branch_miss_ratio"} : plan.metrics, problems);
  });
  if (by_default) {
    // The CPU's own event under the name that everybody knows, so that it shares its counter with the metrics.
    const auto own = [&](const char* metric, const char* name) {
      const MetricEntry& entry = catalog.builtin().metrics.find(metric)->second;
      Event event = Formula(entry.formula, entry, catalog, literals).inputs().front();
      event.name = name;
      return event;
    };
    groups.push_back({own("cycles", "cycles"), own("instructions", "instructions")});
    groups.push_back({own("branches", "branches"), own("branch_misses", "branch-misses")});
  }
  return {std::move(groups), std::move(metrics), target, catalog};
}

std::vector<StatFigure> as_stored(std::vector<Figure> figures) {
  std::vector<StatFigure> stored;
  stored.reserve(figures.size());
  for (Figure& figure : figures) {
    stored.push_back({.name = std::move(figure.name),
                      .value = figure.value,
                      .unit = std::move(figure.unit),
                      .running_share = figure.running_share,
                      .scaled = figure.is_scaled,
                      .attention = figure.attention,
                      .unavailable = as_unavailable(figure.obstacle),
                      .note = std::move(figure.note)});
  }
  return stored;
}

// The kernel takes the counters off a process when it runs a setuid program, and they then read next to nothing.
void check_coverage(std::optional<double> enabled_s, const CountedCommand& exit_info, Interval& total) {
  constexpr double kNextToNothing = 0.02;
  constexpr double kLongEnoughToTellS = 0.05;
  const double used_s = *exit_info.user_s + *exit_info.system_s;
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

// Reads the counters at the end of each interval, until counting is over. Returns how the command ended, if there is
// one.
std::optional<CountedCommand> count_intervals(const StatPlan& plan, Child* child, Meter& meter, StatResult& result,
                                              const std::function<bool(Interval)>& on_interval) {
  const std::vector<pid_t>& watched = plan.pids.empty() ? plan.tids : plan.pids;
  const Signals signals;
  meter.start();
  result.start_monotonic_ns = monotonic_ns();
  result.start_unix_ns = unix_ns();
  if (const int error = child == nullptr ? 0 : child->release(); error != 0) {
    result.fail(Error(fmt::format("cannot run '{}': {}", terminal_text(plan.command.front()), errno_text(error)),
                      "check its name, its permissions and PATH"));
  }
  const Nanos end = result.start_monotonic_ns + plan.duration.value_or(kNever);
  Nanos next = result.start_monotonic_ns + plan.interval.value_or(kNever);
  Nanos last_read = result.start_monotonic_ns;
  std::optional<CountedCommand> exit_info;
  for (bool over = false; !over;) {
    const std::optional<siginfo_t> signal =
        signals.wait(std::min(std::min(next, end) - monotonic_ns(), watched.empty() ? kMinute : kWatchPeriod));
    if (signal && signal->si_signo != SIGCHLD) {
      if (!result.error) result.status = Status::kInterrupted;
      if (child != nullptr && !has_reached_the_command(*signal)) kill(child->pid(), signal->si_signo);
    }
    const Nanos now = monotonic_ns();
    if (child != nullptr) {
      exit_info = child->exit_info();
      over = exit_info.has_value();
    } else {
      over = result.status == Status::kInterrupted || now >= end ||
             (!watched.empty() &&
              std::ranges::all_of(watched, [&](pid_t task) { return has_ended(task, plan.sources.files); }));
    }
    const bool ends_interval = over || now >= next;
    if (!ends_interval && now - last_read < kRefreshPeriod) continue;
    last_read = now;
    if (!ends_interval) {
      meter.refresh();
      continue;
    }
    Interval interval = meter.next_interval();
    if (!plan.interval || result.error) continue;
    // After a stall, the next interval ends on the original grid.
    next += (std::max<Nanos>(now - next, 0) / *plan.interval + 1) * *plan.interval;
    if (!on_interval(std::move(interval)) && child == nullptr) over = true;
  }
  return exit_info;
}

}  // namespace

Child::Child(std::span<const std::string> words, bool output_to_standard_error) {
  std::vector<char*> arguments;
  for (const std::string& word : words) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw errno_error("cannot start the command", "raise ulimit -n");
  line_ = Fd(ends[0]);
  const Fd theirs(ends[1]);
  pid_ = fork();
  if (pid_ < 0) throw errno_error("cannot start the command", "raise ulimit -u");
  if (pid_ > 0) return;
  close(ends[0]);
  if (output_to_standard_error) dup2(STDERR_FILENO, STDOUT_FILENO);
  wait_and_run(ends[1], arguments.data());
}

int Child::release() {
  send(line_.get(), "!", 1, MSG_NOSIGNAL);
  // A successful exec closes the other end.
  int error = 0;
  return TEMP_FAILURE_RETRY(read(line_.get(), &error, sizeof error)) == sizeof error ? error : 0;
}

std::optional<CountedCommand> Child::exit_info() const {
  constexpr int kSignalled = 128;
  int status = 0;
  rusage usage{};
  if (wait4(pid_, &status, WNOHANG, &usage) != pid_) return std::nullopt;
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  return CountedCommand{{},
                        signal != 0 ? kSignalled + signal : WEXITSTATUS(status),
                        signal,
                        in_seconds(usage.ru_utime),
                        in_seconds(usage.ru_stime)};
}

void run_stat(const StatPlan& plan, Child* child, StatResult& result, Observer& observer,
              const std::function<bool()>& has_reader) {
  const Catalog catalog(plan.sources);
  result.host = HostInfo::read(catalog.files());
  const Target target = choose_target(plan, child);
  result.target = target.description;
  Meter meter = open_meter(plan, target, catalog, result, observer);

  Rows<StatInterval> kept;
  size_t figures = 0;
  result.program = count_intervals(plan, child, meter, result, [&](Interval interval) {
    figures += interval.counts.size() + interval.metrics.size();
    StatInterval& newest = result.intervals.add({interval.start, interval.length, as_stored(std::move(interval.counts)),
                                                 as_stored(std::move(interval.metrics))});
    observer.result_grew();
    if (plan.keep_intervals && figures <= kMaxKeptFigures) kept.add(std::move(newest));
    if (plan.keep_intervals && figures > kMaxKeptFigures) ++result.intervals_dropped;
    result.intervals = {};
    return has_reader();
  });
  result.intervals = std::move(kept);
  if (result.program) result.program->words = plan.command;
  if (result.error) return;

  meter.look_for_holders(catalog.files());
  Interval total = meter.total();
  if (target.starts_at_exec) check_coverage(meter.longest_enabled_s(), result.program.value(), total);
  result.window = total.length;
  result.counts = as_stored(std::move(total.counts));
  result.metrics = as_stored(std::move(total.metrics));
  for (std::vector<StatFigure>* totals : {&result.counts, &result.metrics}) {
    for (StatFigure& figure : *totals) {
      figure.kind = totals == &result.counts ? MetricType::kCounter : catalog.builtin().type(figure.name);
      figure.better = catalog.builtin().direction(figure.name);
    }
  }
}

}  // namespace rackgauge::cpu
