#include "counting/subject.h"

#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <cerrno>

#include "base/safe_text.h"
#include "base/wait.h"

namespace rackgauge::cpu {
namespace {

constexpr Nanos kWatchPeriod = 50 * kMillisecond;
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

// Signals are blocked and then read, so that none is lost between a check and a sleep.
Fd take_over_signals() {
  // If it were ignored, the kernel would drop the command's status.
  std::signal(SIGCHLD, SIG_DFL);
  sigset_t set{};
  sigemptyset(&set);
  for (const int signal : {SIGCHLD, SIGINT, SIGTERM, SIGQUIT}) sigaddset(&set, signal);
  // A blocked signal is kept for us even if it is ignored.
  if (!ignores_hangup()) sigaddset(&set, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  Fd signals(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signals.valid()) throw errno_error("cannot wait for signals", "raise ulimit -n");
  return signals;
}

// A terminal sends its keys' signals to the whole foreground group, but its hang-up to the session's leader alone.
bool has_reached_the_command(const signalfd_siginfo& signal) {
  return signal.ssi_code == SI_KERNEL && (signal.ssi_signo != SIGHUP || getsid(0) != getpid());
}

bool has_ended(pid_t task, const SystemFiles& files) {
  const std::string status = files.read_proc(fmt::format("{}/status", task));
  // A first thread that ends stays a zombie for as long as the others run.
  return status.empty() ||
         (status.find("State:\tZ") != std::string::npos && status.find("Threads:\t1\n") != std::string::npos);
}

}  // namespace

Inheritance::Inheritance() {
  for (size_t index = 0; index < kSignals.size(); ++index) sigaction(kSignals[index], nullptr, &actions_[index]);
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked_);
  getrlimit(RLIMIT_NOFILE, &open_files_);
}

void Inheritance::restore() const {
  for (size_t index = 0; index < kSignals.size(); ++index) sigaction(kSignals[index], &actions_[index], nullptr);
  pthread_sigmask(SIG_SETMASK, &blocked_, nullptr);
  setrlimit(RLIMIT_NOFILE, &open_files_);
}

Child::Child(std::span<const std::string> words, bool output_to_standard_error, const Inheritance* inheritance) {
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
  if (inheritance != nullptr) inheritance->restore();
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

Target Subject::target(const Child* child, const SystemFiles& files) const {
  if (cgroup) return Target::cgroup(*cgroup, cpus, files);
  if (!pids.empty()) return Target::processes(pids, files);
  if (!tids.empty()) return Target::threads(tids, files);
  const bool on_cpus = all_cpus || !cpus.empty() || child == nullptr;
  return on_cpus ? Target::on_cpus(cpus, files) : Target::command(child->pid());
}

Supervisor::Supervisor(const Subject& subject, Child* child, const SystemFiles& files, Envelope& result)
    : subject_(subject), child_(child), files_(files), result_(result), signals_(take_over_signals()) {}

void Supervisor::start(Nanos now) {
  end_ = now + subject_.duration.value_or(kNever);
  if (const int error = child_ == nullptr ? 0 : child_->release(); error != 0) {
    result_.fail(Error(fmt::format("cannot run '{}': {}", terminal_text(subject_.command.front()), errno_text(error)),
                       "check its name, its permissions and PATH"));
  }
}

void Supervisor::take_signal() {
  signalfd_siginfo signal{};
  if (read(signals_.get(), &signal, sizeof signal) != sizeof signal || signal.ssi_signo == SIGCHLD) return;
  if (!result_.error) result_.status = Status::kInterrupted;
  if (child_ != nullptr && !has_reached_the_command(signal)) kill(child_->pid(), static_cast<int>(signal.ssi_signo));
}

void Supervisor::wait(Nanos until, int also) {
  const std::vector<pid_t>& watched = subject_.pids.empty() ? subject_.tids : subject_.pids;
  std::array<pollfd, 2> descriptors = {{{signals_.get(), POLLIN, 0}, {also, POLLIN, 0}}};
  const timespec limit = to_timespec(
      std::clamp<Nanos>(std::min(until, end_) - monotonic_ns(), 0, watched.empty() ? kMinute : kWatchPeriod));
  ppoll(descriptors.data(), descriptors.size(), &limit, nullptr);
  if (descriptors.front().revents != 0) take_signal();
  if (child_ != nullptr) {
    program_ = child_->exit_info();
    if (program_) program_->words = subject_.command;
    is_over_ = program_.has_value();
  } else {
    is_over_ = result_.status == Status::kInterrupted || monotonic_ns() >= end_ ||
               (!watched.empty() && std::ranges::all_of(watched, [&](pid_t task) { return has_ended(task, files_); }));
  }
}

}  // namespace rackgauge::cpu
