// The findings of `rackgauge check`. That command forks, which a process with threads cannot safely do, so it runs as
// a program of its own.
#include <sys/prctl.h>
#include <sys/wait.h>

#include <set>

#include "base/child_process.h"
#include "base/json/codec.h"
#include "base/units.h"
#include "result/envelope.h"
#include "result/judgement.h"
#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

constexpr size_t kLargestCheckResult = 16 * kMiB;
// For all that `check` does outside its --timeout, such as reading the baseline.
constexpr Nanos kCheckOverhead = 5 * kSecond;
// How long a killed check may take to exit.
constexpr Nanos kCheckCleanUp = 5 * kSecond;
constexpr Nanos kWaitForProbesToExit = 200 * kMillisecond;
// A driver that hangs for good would otherwise collect further processes every minute.
constexpr size_t kMostStuckChecks = 16;

constexpr MetricFamily kCheckFinding{"rackgauge_check_finding", kGauge,
                                     "1 for each finding of the last 'rackgauge check', and each of its subjects"};
constexpr MetricFamily kCheckOutcome{"rackgauge_check_outcome", kGauge,
                                     "1 for the outcome of the last check, and 0 for the other two"};
constexpr MetricFamily kCheckTime{"rackgauge_check_timestamp_seconds", kGauge, "The Unix time of the last check"};

// The part of its result that becomes series.
struct CheckVerdict : Judgement {
  std::optional<Failure> error;
  std::optional<int64_t> checked_unix_s;
  RACKGAUGE_FIELDS(inherited<Judgement>(*this), error, checked_unix_s)
};

ChildLaunch launch_of_check(const Settings& settings) {
  // This link leads to the running program even after an upgrade has replaced its file.
  ChildLaunch launch{
      .words = {"rackgauge", "check", "--json", "-", fmt::format("--timeout={}ns", settings.check.timeout),
                "--sysfs=" + settings.files.sysfs.string(), "--procfs=" + settings.files.procfs.string()},
      .file = "/proc/self/exe",
      .hint = "the agent needs /proc, and permission to execute its own program"};
  const CheckSettings& check = settings.check;
  if (!check.baseline_file.empty()) launch.words.push_back("--baseline=" + check.baseline_file);
  if (!check.kernel_log_file.empty()) launch.words.push_back("--kernel-log=" + check.kernel_log_file);
  for (const std::string& waiver : check.waivers) launch.words.push_back("--waive=" + waiver);
  return launch;
}

CheckVerdict verdict_of(const ChildOutput& run, Nanos limit) {
  constexpr const char* kHint = "run 'rackgauge check' by hand";
  if (run.is_too_long) throw Error(fmt::format("the check printed more than {} bytes", kLargestCheckResult), kHint);
  if (!run.status) throw Error("the check did not end within " + format_time(limit), kHint);
  if (!run.output.ends_with("}\n")) {
    // A usage error is its first line, before the hint.
    throw Error(fmt::format("the check ended with status {} and no result: {:.200}", *run.status,
                            run.errors.substr(0, run.errors.find('\n'))),
                kHint);
  }
  CheckVerdict verdict = from_json<CheckVerdict>(run.output);
  if (verdict.error) throw Error(verdict.error->message, verdict.error->hint);
  if (!verdict.outcome) throw Error("the check gave no outcome", kHint);
  return verdict;
}

void add_verdict(const CheckVerdict& verdict, ScrapeContext& in) {
  for (const auto& [name, outcome] : kOutcomes)
    in.add(kCheckOutcome, {{"outcome", name}}, outcome == verdict.outcome ? 1 : 0);
  in.add(kCheckTime, verdict.checked_unix_s);
  // Two findings may share a code and a subject.
  std::set<std::tuple<std::string_view, Severity, std::string_view>> series;
  for (const Finding& finding : verdict.findings) {
    if (finding.subjects.empty()) series.emplace(finding.code, finding.severity, "");
    for (const std::string& subject : finding.subjects) series.emplace(finding.code, finding.severity, subject);
  }
  for (const auto& [code, severity, subject] : series)
    in.add(kCheckFinding, {{"code", code}, {"severity", name_of(kSeverities, severity)}, {"subject", subject}}, 1);
}

class NodeCheck {
 public:
  explicit NodeCheck(const Settings& settings)
      : launch_(launch_of_check(settings)),
        limit_(settings.check.timeout + kCheckOverhead),
        pause_end_(settings.gpu_pause_end) {
    // `check` does not wait for its probes, since one may be stuck in a driver. They come to us, as they would anyway
    // where the agent is a container's first process.
    prctl(PR_SET_CHILD_SUBREAPER, 1);
  }

  void operator()(ScrapeContext& in) {
    reap(Deadline::after(0));
    // A check starts NVML, which would stand in the way of a reset.
    if (monotonic_ns() < *pause_end_)
      return last_ ? add_verdict(*last_, in) : in.note(SourceState::kAbsent, "the reading of GPUs is paused");
    last_.reset();
    if (groups_.size() >= kMostStuckChecks) {
      throw Error(fmt::format("{} earlier checks have processes that are stuck in the kernel", groups_.size()),
                  "see dmesg, and reset the device or reboot");
    }
    const ChildOutput output = run();
    reap(Deadline::after(kWaitForProbesToExit));
    add_verdict(last_.emplace(verdict_of(output, limit_)), in);
  }

 private:
  ChildOutput run() {
    ChildProcess child(launch_);
    groups_.push_back(child.pid());
    return child.finish(Deadline::after(limit_), kLargestCheckResult);
  }

  void reap(Deadline deadline) {
    const auto is_gone = [](pid_t group) {
      pid_t reaped = 1;
      while (reaped > 0) reaped = waitpid(-group, nullptr, WNOHANG);
      return reaped < 0;
    };
    while (true) {
      std::erase_if(groups_, is_gone);
      if (groups_.empty() || deadline.expired()) return;
      sleep_for(kMillisecond);
    }
  }

  ChildLaunch launch_;
  Nanos limit_;
  std::shared_ptr<std::atomic<Nanos>> pause_end_;
  std::optional<CheckVerdict> last_;
  std::vector<pid_t> groups_;  // The process group of each check that may have processes left.
};

}  // namespace

Source node_check(const Settings& settings) {
  if (settings.check.is_on) return NodeCheck(settings);
  return [](ScrapeContext&) {};
}

Nanos longest_node_check(const Settings& settings) {
  return settings.check.is_on ? settings.check.timeout + kCheckOverhead + kCheckCleanUp : 0;
}

}  // namespace rackgauge::sources
