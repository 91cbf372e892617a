#include "cli/mesh/rank.h"

#include <thread>

#include "base/event.h"
#include "base/wait.h"
#include "cli/common_options.h"
#include "cli/mesh/outputs.h"
#include "cli/mesh/plan.h"
#include "mesh/job/leader.h"
#include "mesh/launcher.h"

namespace rackgauge::cli {
namespace {

// The others wait longer than rank 0, so that it is the one to say why.
constexpr Nanos kDeference = 5 * kSecond;
// Rank 0 may have gigabytes to write.
constexpr Nanos kLongestFarewell = 30 * kMinute;

// MPI's start and end have no deadline. Unless this goes out of scope in time, and before any signal, `give_up`
// gives the status with which the process ends.
class Watchdog {
 public:
  Watchdog(Nanos limit, std::function<ExitStatus(bool interrupted)> give_up)
      : thread_([this, limit, last_words = std::move(give_up)] {
          try {
            if (wait_readable(done_.fd(), Deadline::after(limit))) return;
          } catch (const Error&) {
            // A signal.
          }
          std::_Exit(last_words(caught_signal() != 0));
        }) {}
  ~Watchdog() {
    done_.set();
    thread_.join();
  }

 private:
  Event done_;
  std::thread thread_;
};

Error start_up_failure(const mesh::MeshPlan& plan, bool interrupted) {
  if (interrupted) return Error("interrupted during start-up", {}, ErrorKind::kInterrupted);
  return Error(fmt::format("MPI did not start all ranks within {}", format_time(plan.startup_timeout)),
               "a host may be down, or MPI may be trying a broken network: keep it on the management network "
               "(docs/mesh.md); if it is only slow, raise --startup-timeout");
}

[[noreturn]] void leave(mesh::Post& post, ExitStatus status, Nanos limit) {
  const Watchdog watchdog(limit, [=](bool) { return status; });
  post.leave();
  std::_Exit(status);
}

[[noreturn]] void lead(mesh::Post& post, mesh::Member& self, const mesh::MeshPlan& plan, MeshOutputs& outputs) {
  mesh::Leader leader(post, self, plan);
  const mesh::Survey survey = leader.run(
      {std::bind_front(&MeshOutputs::batch_begins, &outputs), std::bind_front(&MeshOutputs::batch_ended, &outputs)});
  const bool all_are_there = !survey.failure || survey.failure->kind() == ErrorKind::kUsage;
  if (all_are_there) leader.dismiss();
  const ExitStatus status = outputs.finish(survey);
  if (all_are_there) leave(post, status, plan.patience());
  if (caught_signal() == 0) post.end_job(status);
  std::_Exit(status);
}

}  // namespace

void live_as_rank(const Arguments& arguments, std::unique_ptr<mesh::Post> (*join_job)()) {
  const Machine machine(system_files_from(arguments));
  const mesh::MeshPlan plan = mesh_plan_from(arguments, machine.topology);
  std::optional<MeshOutputs> outputs;
  if (mesh::launched_rank().value_or(0) == 0) outputs.emplace(arguments, plan);

  std::optional<Watchdog> watchdog;
  watchdog.emplace(plan.startup_timeout + (outputs ? 0 : kDeference), [&](bool interrupted) {
    const Error failure = start_up_failure(plan, interrupted);
    if (outputs) return outputs->finish({.failure = failure});
    if (!interrupted) Console(STDERR_FILENO).print_error(failure);
    if (interrupted) sleep_for(kSecond);
    return kExitFailed;
  });
  const std::unique_ptr<mesh::Post> post = join_job();
  watchdog.reset();

  std::optional<mesh::Member> member;
  try {
    if (post->size() < 2) {
      Console(STDERR_FILENO)
          .print_error(usage_error("the job has only one rank, or its launcher gives no MPI", kHowToLaunch));
      leave(*post, kExitUsage, plan.patience());
    }
    member.emplace(*post, machine, plan);
    if (post->rank() == 0) lead(*post, *member, plan, outputs ? *outputs : outputs.emplace(arguments, plan));
    member->follow();
    leave(*post, kExitDone, kLongestFarewell);
  } catch (const std::exception& exception) {
    if (caught_signal() != 0) std::_Exit(kExitInterrupted);
    const Error error = as_error(exception);
    Console(STDERR_FILENO)
        .print_error(
            Error(fmt::format("rank {} on {}: {}", post->rank(), machine.host.name, error.what()), error.hint()));
    post->end_job(kExitFailed);
    std::_Exit(kExitFailed);
  }
}

}  // namespace rackgauge::cli
