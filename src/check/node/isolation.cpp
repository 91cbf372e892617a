#include "check/node/isolation.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <list>

#include "base/json/codec.h"
#include "base/units.h"
#include "base/wait.h"

namespace rackgauge::node {
namespace {

constexpr Nanos kPauseBetweenLooks = 50 * kMillisecond;
// A library that crashes in every step must not keep us busy until the deadline.
constexpr size_t kMostFailedSteps = 64;

struct ProbeReport {
  std::string part;  // As JSON. Empty if the probe threw.
  std::vector<Unread> unread;
  RACKGAUGE_FIELDS(part, unread)
};

Unread lost_probe(const Probe& probe, std::string reason, std::string remedy) {
  return {std::string(probe.name), std::move(reason), std::move(remedy), probe.checks, {}, true};
}

ProbeReport report_of(const Probe& probe, Reader& in) {
  try {
    in.purpose(probe.checks);
    return {probe.read_as_json(in), in.unread()};
  } catch (const std::exception& exception) {
    const Error error = as_error(exception);
    return {"",
            {lost_probe(probe, fmt::format("could not be read: {}", error.what()),
                        error.hint().empty() ? "see dmesg, and run the check again" : error.hint())}};
  }
}

// One run of a probe, in a child that ends with this object.
class Attempt {
 public:
  Attempt(const Probe& probe, const CheckPlan& plan, const Inventory& known, const std::vector<FailedStep>& failed) {
    void* const page = mmap(nullptr, sizeof(StepWatch), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) throw errno_error("cannot map a page");
    watch_.reset(new (page) StepWatch());
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw errno_error("cannot make a pipe");
    output_ = Fd(ends[0]);
    const Fd writing(ends[1]);
    pid_ = fork();
    if (pid_ < 0) throw errno_error("cannot start a process", "raise the limit on processes (ulimit -u)");
    if (pid_ > 0) return;
    leave_interrupts_to_parent();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // A child that cannot be killed must not hold the pipes that our caller reads to their end.
    const Fd nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
    for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) dup2(nowhere.get(), fd);
    Reader in(plan, known, failed, watch_.get());
    _exit(write_all(writing.get(), to_json(report_of(probe, in)) + '\n') ? 0 : 1);
  }
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;
  // A child that is stuck in a driver dies only when the driver returns, so it is not waited for.
  ~Attempt() {
    if (waitpid(pid_, nullptr, WNOHANG) == 0) kill(pid_, SIGKILL);
  }

  int fd() const { return output_.get(); }

  // Returns whether the child has said all that it will.
  bool receive() {
    std::string piece(64 * kKiB, '\0');
    const ssize_t got = read(output_.get(), piece.data(), piece.size());
    text_.append(piece, 0, std::max<ssize_t>(got, 0));
    return got == 0 || is_whole();
  }
  bool is_whole() const { return text_.ends_with('\n'); }
  ProbeReport report() const { return from_json<ProbeReport>(text_); }

  // Empty between steps.
  std::string step() const {
    return watch_->since == 0 ? ""
                              : std::string(watch_->name.data(), strnlen(watch_->name.data(), watch_->name.size()));
  }

  std::optional<FailedStep> overdue_step() const {
    const Nanos since = watch_->since;
    FailedStep overdue{step(), "did not answer within " + format_time(watch_->timeout.load())};
    // If `since` has moved meanwhile, the name may be the next step's.
    const bool is_stuck = since != 0 && monotonic_ns() - since > watch_->timeout && watch_->since == since;
    return is_stuck ? std::optional(std::move(overdue)) : std::nullopt;
  }

 private:
  struct Unmap {
    void operator()(StepWatch* page) const { munmap(page, sizeof *page); }
  };

  std::unique_ptr<StepWatch, Unmap> watch_;
  Fd output_;
  std::string text_;
  pid_t pid_ = -1;
};

// A probe, from its first attempt to its last.
class ProbeRun {
 public:
  ProbeRun(const Probe& probe, const CheckPlan& plan, const Inventory& known)
      : probe_(probe), plan_(plan), known_(known), attempt_(std::make_unique<Attempt>(probe, plan, known, failed_)) {}

  int fd() const { return attempt_ ? attempt_->fd() : -1; }

  void advance(bool has_output) {
    if (!attempt_) return;
    if (!has_output) {
      if (const std::optional<FailedStep> overdue = attempt_->overdue_step()) retry_without(*overdue);
    } else if (attempt_->receive()) {
      if (!attempt_->is_whole()) return retry_without({attempt_->step(), "crashed"});
      report_ = attempt_->report();
      attempt_.reset();
    }
  }

  void store(NodeResult& result) {
    if (attempt_) give_up({attempt_->step(), "had not answered after " + format_time(plan_.timeout)});
    if (!report_.part.empty()) probe_.store(report_.part, result.inventory);
    result.unread.insert(result.unread.end(), report_.unread.begin(), report_.unread.end());
  }

 private:
  void give_up(const FailedStep& last) {
    report_.unread = {lost_probe(
        probe_, last.name.empty() ? last.reason : fmt::format("could not be read: {} {}", last.name, last.reason),
        "see dmesg; if the node is only slow, raise --timeout")};
    attempt_.reset();
  }

  void retry_without(const FailedStep& step) {
    if (step.name.empty() || failed_.size() == kMostFailedSteps) return give_up(step);
    // Where a device's firmware hangs, all of its files do. After two, the rest of their folder is not tried.
    const std::string folder = step.name.substr(0, step.name.rfind('/') + 1);
    const bool is_second = !folder.empty() && std::ranges::any_of(failed_, [&](const FailedStep& other) {
      return other.name.starts_with(folder) && other.name.find('/', folder.size()) == std::string::npos;
    });
    failed_.push_back(step);
    if (is_second) failed_.push_back({folder, "was skipped, because two of its files did not answer"});
    attempt_ = std::make_unique<Attempt>(probe_, plan_, known_, failed_);
  }

  const Probe& probe_;
  const CheckPlan& plan_;
  const Inventory& known_;
  std::vector<FailedStep> failed_;
  std::unique_ptr<Attempt> attempt_;
  ProbeReport report_;
};

}  // namespace

void run_probes(std::span<const Probe* const> probes, const CheckPlan& plan, Deadline deadline, NodeResult& result) {
  std::list<ProbeRun> runs;
  for (const Probe* const probe : probes) runs.emplace_back(*probe, plan, result.inventory);
  const auto is_running = [](const ProbeRun& run) { return run.fd() >= 0; };
  while (std::ranges::any_of(runs, is_running) && !deadline.expired()) {
    std::vector<pollfd> outputs;
    outputs.reserve(runs.size());
    for (const ProbeRun& run : runs) outputs.push_back({.fd = run.fd(), .events = POLLIN, .revents = 0});
    wait_for_any(outputs, deadline.or_sooner(Deadline::after(kPauseBetweenLooks)));
    for (auto output = outputs.begin(); ProbeRun & run : runs) run.advance(output++->revents != 0);
  }
  for (ProbeRun& run : runs) run.store(result);
}

}  // namespace rackgauge::node
