#include "mesh/job/rank.h"

#include <thread>

#include "base/safe_text.h"
#include "base/wait.h"
#include "mesh/job/journal.h"
#include "mesh/job/leader.h"
#include "mesh/judge.h"
#include "mesh/launcher.h"
#include "mesh/node_check.h"

namespace rackgauge::mesh {
namespace {

// The other ranks wait this much longer for MPI to start, so that rank 0 is the one to say why it did not.
constexpr Nanos kExtraStartupTime = 5 * kSecond;
// How long the other ranks wait in MPI_Finalize. Rank 0 may have gigabytes to write.
constexpr Nanos kLongestFinalize = 30 * kMinute;
// A launcher passes progress on as lines, which a short job is spared.
constexpr Nanos kFirstProgress = 5 * kSecond;

// MPI's start and end have no deadline. Unless this goes out of scope in time, and before any signal, it calls
// `give_up`, which must end the process.
class Watchdog {
 public:
  Watchdog(Nanos timeout, const std::function<void()>& give_up)
      : thread_([this, timeout, give_up] {
          try {
            if (wait_readable(done_.fd(), Deadline::after(timeout))) return;
          } catch (const Error&) {
            // A signal ended the wait.
          }
          give_up();
        }) {}
  ~Watchdog() {
    done_.set();
    thread_.join();
  }

 private:
  Event done_;
  std::thread thread_;
};

// A method that ends the run returns the exit status. The object must last until the process ends, as the member's
// threads do.
class RankRun {
 public:
  RankRun(const MeshPlan& plan, MeshResult& result, Observer& observer, const RankProgram& program)
      : plan_(plan), result_(result), observer_(observer), program_(program), machine_(plan.files) {
    if (plan.checks_nodes) check_ = run_node_check(plan.check);
    result.start_unix_ns = unix_ns();
    const bool leads = launched_rank().value_or(0) == 0;
    const Watchdog watchdog(plan.startup_timeout + (leads ? 0 : kExtraStartupTime),
                            [&] { program.exit(fail_to_start(leads)); });
    job_ = program.join_job();
  }

  int run() try {
    if (job_->size() < 2) {
      return finalize(program_.report(lone_rank_error()), plan_.rank_timeout());
    }
    Member& member = member_.emplace(*job_, machine_, plan_, std::move(check_));
    if (job_->rank() == 0) return lead(member);
    member.follow();
    return finalize(0, kLongestFinalize);
  } catch (const std::exception& exception) {
    if (caught_signal() != 0) return end_silently(Status::kInterrupted);
    const Error error = as_error(exception);
    return abort(program_.report(
        Error(fmt::format("rank {} on {}: {}", job_->rank(), machine_.host.name, error.what()), error.hint())));
  }

 private:
  int fail_to_start(bool leads) {
    const bool interrupted = caught_signal() != 0;
    const Error failure =
        interrupted
            ? Error("interrupted during start-up", {}, ErrorKind::kInterrupted)
            : Error(fmt::format("MPI did not start all ranks within {}", format_time(plan_.startup_timeout)),
                    "a host may be down, or MPI may be trying a broken network: keep it on the management network "
                    "(docs/reference/mesh-launch.md); if it is only slow, raise --startup-timeout");
    if (leads) {
      fill_result(plan_, std::make_shared<Survey>(Survey{.failure = failure}), result_);
      return program_.finish().status;
    }
    if (!interrupted) return program_.report(failure);
    // The launcher kills rank 0 once any rank has gone, and rank 0 needs a moment to save.
    sleep_for(kSecond);
    return end_silently(Status::kFailed);
  }

  int lead(Member& member) {
    Journal journal(plan_, result_);
    std::optional<int> journal_status;  // Once it has failed.
    const auto to_journal = [&](const std::function<void()>& add) {
      try {
        add();
      } catch (const Error& error) {
        journal_status = program_.report(error);
      }
    };
    Leader leader(*job_, member, plan_);
    const auto survey = std::make_shared<const Survey>(
        leader.run({.begins =
                        [&](const Survey& so_far, const Batch& batch) {
                          to_journal([&] { journal.add_paths(so_far, batch); });
                          show_progress(so_far);
                        },
                    .ended = [&](const Survey& so_far) { to_journal([&] { journal.add_results(so_far); }); }}));
    if (!survey->failure || survey->failure->kind() == ErrorKind::kUsage) leader.dismiss();
    if (survey->failure && survey->failure->kind() == ErrorKind::kUsage)
      return finalize(program_.report(*survey->failure), plan_.rank_timeout());

    fill_result(plan_, survey, result_);
    if (survey->failure || plan_.keeps_journal) to_journal([&] { journal.add_conclusions(); });
    const auto [status, is_complete] = program_.finish();
    if (!is_complete && !survey->failure && !plan_.keeps_journal) to_journal([&] { journal.add_conclusions(); });
    if (!is_complete && !journal.name().empty())
      observer_.log(fmt::format("The journal is '{}'.", terminal_text(journal.name())));
    // A rank may be lost, and MPI_Finalize would wait for it. After a signal the launcher is ending the job already.
    if (survey->failure) return caught_signal() == 0 ? abort(status) : status;
    if (is_complete && !plan_.keeps_journal) journal.remove();
    return finalize(is_complete && plan_.keeps_journal ? journal_status.value_or(status) : status,
                    plan_.rank_timeout());
  }

  void show_progress(const Survey& survey) const {
    const Nanos elapsed = monotonic_ns() - start_;
    if (elapsed < kFirstProgress) return;
    observer_.progress(
        fmt::format("{} of {} finished after {}{}", survey.finished_rounds, counted(survey.planned_rounds, "round"),
                    format_time(elapsed), survey.phase == Phase::kScan ? "" : "; retesting"),
        std::nullopt);
  }

  int end_silently(Status status) {
    result_.status = status;
    return program_.finish().status;
  }

  int finalize(int status, Nanos timeout) {
    const Watchdog watchdog(timeout, [&] { program_.exit(status); });
    job_->finalize();
    return status;
  }

  int abort(int status) {
    job_->abort(status);
    return status;
  }

  const MeshPlan& plan_;
  MeshResult& result_;
  Observer& observer_;
  const RankProgram& program_;
  Machine machine_;
  Nanos start_ = monotonic_ns();
  std::optional<NodeCheck> check_;
  std::unique_ptr<Communicator> job_;
  std::optional<Member> member_;
};

}  // namespace

void run_rank(const MeshPlan& plan, MeshResult& result, Observer& observer, const RankProgram& program) {
  RankRun rank(plan, result, observer, program);
  program.exit(rank.run());
}

}  // namespace rackgauge::mesh
