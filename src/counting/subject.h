// What `stat` and `profile` watch: a command, some tasks, or CPUs; and the wait until that is over.
#pragma once

#include <poll.h>
#include <sys/resource.h>
#include <sys/types.h>

#include <csignal>

#include "cpu/count/target.h"
#include "result/cpu.h"

namespace rackgauge::cpu {

// The signal handling and limits that this process has now, as far as it goes on to change them.
class Inheritance {
 public:
  Inheritance();
  // For a forked child.
  void restore() const;

 private:
  static constexpr std::array kSignals = {SIGPIPE, SIGXFSZ, SIGCHLD};

  std::array<struct sigaction, kSignals.size()> actions_{};
  sigset_t blocked_{};
  rlimit open_files_{};
};

// A command that waits just before its exec, so that events can be attached to it. It has the signal handling and
// limits that we had when it was made, or those of `inheritance`. If it is never released, it ends without running.
class Child {
 public:
  Child(std::span<const std::string> words, bool output_to_standard_error, const Inheritance* inheritance = nullptr);

  pid_t pid() const { return pid_; }
  // Returns 0 once the command has started, and else the errno of its exec.
  int release();
  // How the command ended, without its words; nothing while it runs. Does not wait.
  std::optional<CountedCommand> exit_info() const;

 private:
  Fd line_;
  pid_t pid_;
};

struct Subject {
  // `child` is the command, or null.
  Target target(const Child* child, const SystemFiles& files) const;

  // If no process, thread, cgroup or CPU is named, the command is measured.
  std::vector<pid_t> pids;
  std::vector<pid_t> tids;
  std::optional<std::string> cgroup;
  CpuList cpus;
  bool all_cpus = false;

  std::vector<std::string> command;
  std::optional<Nanos> duration;
};

// Watching is over when the command or the subject's tasks end, the time is up, or a signal asks. Signals that the
// command has not had too are passed on to it, and it decides whether to end. Make this before any other thread, so
// that all of them block the signals.
class Supervisor {
 public:
  Supervisor(const Subject& subject, Child* child, const SystemFiles& files, Envelope& result);

  // Releases the command, and fails the result if that cannot run. The duration counts from `now`.
  void start(Nanos now);
  // Returns at `until` on the monotonic clock, or sooner: once `also` can be read, or something has happened.
  void wait(Nanos until, int also = -1);

  bool is_over() const { return is_over_; }
  // How the command ended.
  const std::optional<CountedCommand>& program() const { return program_; }

 private:
  void take_signal();

  const Subject& subject_;
  Child* child_;
  const SystemFiles& files_;
  Envelope& result_;
  Fd signals_;
  Nanos end_ = kNever;
  bool is_over_ = false;
  std::optional<CountedCommand> program_;
};

}  // namespace rackgauge::cpu
