#include "base/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/error.h"
#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "base/wait.h"

namespace rackgauge {
namespace {

// For the end of input to reach a server behind ssh, and for its exit to come back.
constexpr Nanos kTimeForAChildToEnd = kSecond;
constexpr Nanos kPauseBetweenLooksAtAChild = 2 * kMillisecond;
// A child's own children may hold its pipes open after it has exited.
constexpr int kLongestPollOfAChildMs = 50;
// All that a pipe holds, so that one read after the child's exit misses nothing.
constexpr size_t kPipeBytes = 64 * kKiB;

struct ChildPipe {
  ChildPipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw errno_error("cannot make a pipe");
    reading = Fd(ends[0]);
    writing = Fd(ends[1]);
  }

  Fd reading;
  Fd writing;
};

Fd without_blocking(Fd end) {
  fcntl(end.get(), F_SETFL, O_NONBLOCK);
  return end;
}

std::string read_what_arrived(Fd& pipe) {
  if (!pipe.valid()) return {};
  std::string bytes(kPipeBytes, '\0');
  const ssize_t count = read(pipe.get(), bytes.data(), bytes.size());
  if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) pipe = Fd();
  bytes.resize(std::max<ssize_t>(count, 0));
  return bytes;
}

}  // namespace

std::string ChildOutput::last_words() const {
  constexpr size_t kMostBytes = 200;
  const std::string_view text = trim(trim(errors).empty() ? output : errors);
  return terminal_text(text.substr(text.rfind('\n') + 1, kMostBytes));
}

// posix_spawn() cannot ask for a signal at the parent's death, without which a hanging child would outlive a kill -9.
ChildProcess::ChildProcess(const ChildLaunch& launch)
    : leads_a_group_(launch.leads_a_group), end_signal_(launch.end_signal) {
  const std::vector<std::string>& words = launch.words;
  const std::string& file = launch.file.empty() ? words.front() : launch.file;
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  ChildPipe input;
  ChildPipe output;
  ChildPipe errors;
  ChildPipe exec_failure;
  // Where our parent left SIGCHLD ignored, the kernel would keep no status.
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0)
    throw errno_error("cannot start " + terminal_text(words.front()), "raise the limit on processes (ulimit -u)");
  if (pid_ == 0) {
    for (const int number : {SIGTERM, SIGPIPE, SIGXFSZ}) std::signal(number, SIG_DFL);
    prctl(PR_SET_PDEATHSIG, end_signal_);
    if (leads_a_group_) setpgid(0, 0);
    dup2(input.reading.get(), STDIN_FILENO);
    dup2(output.writing.get(), STDOUT_FILENO);
    dup2(errors.writing.get(), STDERR_FILENO);
    if (getppid() == parent) execvp(file.c_str(), argv.data());
    const int code = errno;
    _exit(write(exec_failure.writing.get(), &code, sizeof code) < 0 ? 2 : 1);
  }
  exec_failure.writing = Fd();
  if (int code = 0; read(exec_failure.reading.get(), &code, sizeof code) == sizeof code) {
    waitpid(pid_, nullptr, 0);
    throw Error(fmt::format("cannot run '{}': {}", file, errno_text(code)), launch.hint);
  }
  input_ = without_blocking(std::move(input.writing));
  childs_input_ = std::move(input.reading);
  output_ = without_blocking(std::move(output.reading));
  errors_ = without_blocking(std::move(errors.reading));
}

// It sleeps, since after Ctrl-C every wait of base/wait.h throws.
ChildProcess::~ChildProcess() {
  const auto await_end = [this] {
    for (const Deadline deadline = Deadline::after(kTimeForAChildToEnd); !exit_status() && !deadline.expired();)
      sleep_for(kPauseBetweenLooksAtAChild);
    return exit_status().has_value();
  };
  input_ = Fd();
  if (!await_end()) {
    terminate();
    if (!await_end()) {
      signal(SIGKILL);
      await_end();
    }
  }
  waitpid(pid_, nullptr, WNOHANG);
}

ChildOutput ChildProcess::finish(Deadline deadline, size_t most_bytes) {
  input_ = Fd();
  ChildOutput result;
  while (true) {
    // Asked before reading, so that all that it printed is read.
    const std::optional<int> status = exit_status();
    result.output += read_output();
    result.errors += read_errors();
    result.is_too_long = result.output.size() + result.errors.size() > most_bytes;
    if (status && !result.is_too_long) result.status = status;
    if (status || result.is_too_long || deadline.expired()) break;
    std::array<pollfd, 2> pipes = {{{output_fd(), POLLIN, 0}, {errors_fd(), POLLIN, 0}}};
    const int pause_ms = output_.valid() || errors_.valid() ? kLongestPollOfAChildMs : 1;
    // wait_for_any() would go on after a signal that is meant for this thread alone.
    if (caught_signal() != 0 || (poll(pipes.data(), pipes.size(), pause_ms) < 0 && errno == EINTR)) {
      terminate();
      throw Error("interrupted", {}, ErrorKind::kInterrupted);
    }
  }
  terminate();
  return result;
}

void ChildProcess::send(std::string_view line) const {
  [[maybe_unused]] const ssize_t written = write(input_.get(), line.data(), line.size());
}

std::string ChildProcess::read_output() { return read_what_arrived(output_); }
std::string ChildProcess::read_errors() { return read_what_arrived(errors_); }

// The child is reaped only by the destructor, so its id stays ours to signal.
std::optional<int> ChildProcess::exit_status() const {
  constexpr int kSignalled = 128;
  constexpr int kUnknown = 255;
  siginfo_t info{};
  if (waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0) return kUnknown;
  if (info.si_pid == 0) return std::nullopt;
  return info.si_code == CLD_EXITED ? info.si_status : kSignalled + info.si_status;
}

void ChildProcess::terminate() const { signal(end_signal_); }

void ChildProcess::signal(int number) const {
  if (!exit_status()) kill(leads_a_group_ ? -pid_ : pid_, number);
}

}  // namespace rackgauge
