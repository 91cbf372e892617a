#include "mesh/launch/launch.h"

#include <fmt/format.h>

#include "base/child_process.h"
#include "base/environment.h"
#include "base/safe_text.h"
#include "base/units.h"
#include "base/wait.h"
#include "mesh/launch/announcements.h"
#include "mesh/launch/launcher_output.h"
#include "mesh/launch/mpirun.h"
#include "mesh/launch/remote_shell.h"

namespace rackgauge::mesh {
namespace {

// Rank 0's own deadlines are shorter, and explain more. This one is for when no rank is left to keep any.
constexpr Nanos kLongestSilenceOfRank0 = 6 * kHeartbeatPeriod;
constexpr Nanos kTimeForRank0ToSave = 30 * kSecond;
constexpr Nanos kTimeForLauncherToEnd = 3 * kSecond;
constexpr int kInterruptedStatus = 130;

class ScratchFolder {
 public:
  ScratchFolder() {
    // The launchers split a remote shell's command at blanks and colons.
    const std::string_view given = environment("TMPDIR");
    const bool is_usable = given.starts_with('/') && given.find_first_of(" \t:") == std::string_view::npos;
    std::string name = fmt::format("{}/rackgauge-mesh-XXXXXX", is_usable ? given : "/tmp");
    if (mkdtemp(name.data()) == nullptr)
      throw errno_error("cannot make the directory " + terminal_text(name), "set TMPDIR to a writable directory");
    path_ = name;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// The launcher leads a process group of its own, so that Ctrl-C reaches it only through us, and only once.
class LauncherRun {
 public:
  LauncherRun(const std::vector<std::string>& command, Nanos startup_timeout, const LaunchSinks& sinks)
      : process_({.words = command, .end_signal = SIGTERM}),
        sinks_(sinks),
        startup_timeout_(startup_timeout),
        deadline_(Deadline::after(startup_timeout)) {}

  int finish() {
    while (pass_text_on()) {
      const bool has_sign_of_life = output_.take_sign_of_life();
      // Text counts too, since a slow reader of our output holds up the announcements behind it.
      if (output_.has_started() && (has_sign_of_life || has_passed_output_)) {
        // No heartbeat puts off an end that has been asked for.
        const Deadline next = Deadline::after(patience());
        deadline_ = was_stopped_ && !has_passed_output_ ? next.or_sooner(deadline_) : next;
      }
      if (was_stopped_ && deadline_.expired()) break;
      if (!was_stopped_ && (caught_signal() != 0 || deadline_.expired())) stop();
    }
    sinks_.output(output_.finish(LauncherOutput::Stream::kOutput));
    sinks_.errors(output_.finish(LauncherOutput::Stream::kErrors));
    return status();
  }

 private:
  Nanos patience() const {
    if (output_.status_of_rank_0()) return kTimeForLauncherToEnd;
    return was_stopped_ || output_.earlier_failure() ? kTimeForRank0ToSave : startup_timeout_ + kLongestSilenceOfRank0;
  }

  // Returns whether more may come. The waits of base/wait.h would throw after a signal.
  bool pass_text_on() {
    constexpr int kLongestPollMs = 50;
    std::array<pollfd, 2> pipes = {{{process_.output_fd(), POLLIN, 0}, {process_.errors_fd(), POLLIN, 0}}};
    // Asked before reading, so that all that it printed is read.
    const bool has_exited = process_.exit_status().has_value();
    if (!has_exited) poll(pipes.data(), pipes.size(), kLongestPollMs);
    const std::string text = output_.add(LauncherOutput::Stream::kOutput, process_.read_output());
    has_passed_output_ = !text.empty();
    sinks_.output(text);
    sinks_.errors(output_.add(LauncherOutput::Stream::kErrors, process_.read_errors()));
    return !has_exited;
  }

  // Both launchers pass SIGTERM on to the ranks. On SIGINT, Hydra would write into the ranks' standard output.
  void stop() {
    was_stopped_ = true;
    kill(process_.pid(), SIGTERM);
    // Before rank 0 has started there is nothing to save.
    deadline_ = Deadline::after(output_.has_started() ? patience() : kSecond);
  }

  int status() {
    const std::optional<int> leaders = output_.status_of_rank_0();
    const std::optional<int> earlier = output_.earlier_failure();
    // Rank 0 is interrupted by the launcher too, when another rank has failed.
    if (leaders && (leaders != kInterruptedStatus || !earlier || caught_signal() != 0)) return *leaders;
    if (caught_signal() != 0) {
      if (!output_.has_started()) stop_if_interrupted();
      return kInterruptedStatus;
    }
    if (earlier) return *earlier;

    sinks_.errors(output_.notices());
    const std::string ending = fmt::format("the launcher ended with status {}", process_.exit_status().value_or(0));
    if (output_.has_started()) {
      throw LostJobError(fmt::format("rank 0 gave no result: {}", was_stopped_ ? "it has stopped answering" : ending),
                         "look for a crash or a hang on its host; its journal has what was measured");
    }
    throw Error(was_stopped_
                    ? fmt::format("the launcher did not start the ranks within {}", format_time(startup_timeout_))
                    : ending + " before the ranks had started",
                "every host needs the same MPI at the same path, and must reach this one over the management network, "
                "which --control-device names; if it is only slow, raise --startup-timeout");
  }

  ChildProcess process_;
  const LaunchSinks& sinks_;
  Nanos startup_timeout_;
  Deadline deadline_;
  LauncherOutput output_;
  bool has_passed_output_ = false;  // In the last turn.
  bool was_stopped_ = false;
};

}  // namespace

int launch_job(const LaunchPlan& plan, std::span<const std::string> arguments, Nanos startup_timeout,
               const LaunchSinks& sinks, Observer& observer) {
  const Mpirun mpirun = Mpirun::find();
  if (!mpirun.has_users_remote_shell()) check_logins(plan.hosts, startup_timeout);
  const ControlNetwork network = choose_control_network(plan);
  if (network.for_ranks.empty()) {
    observer.report(
        "note: this host has no IPv4 route to those names, so MPI may use any interface; name the management network "
        "with --control-device");
  }
  if (const JobHost& first = plan.hosts.front(); !first.is_this_host && plan.names_files) {
    std::error_code ignored;
    observer.report(
        fmt::format("note: this host is not in the list, so files are read and written on {}: in {}, or if it has no "
                    "such directory, in the home directory",
                    first.name, terminal_text(std::filesystem::current_path(ignored).string())));
  }
  std::vector<std::string> rank_command = {this_program()};
  rank_command.insert(rank_command.end(), arguments.begin(), arguments.end());
  const ScratchFolder scratch;
  return LauncherRun(mpirun_command(mpirun, plan.hosts, network, rank_command, scratch.path()), startup_timeout, sinks)
      .finish();
}

}  // namespace rackgauge::mesh
