#include "bench/ssh/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "base/error.h"
#include "base/units.h"

namespace rackgauge::ssh {
namespace {

// For the end of input to reach the server, and for its exit to come back.
constexpr Nanos kTimeToEnd = kSecond;
constexpr Nanos kPauseBetweenLooks = 2 * kMillisecond;
// All that a pipe holds, so that one read after the child's exit misses nothing.
constexpr size_t kPipeBytes = 64 * kKiB;

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw errno_error("cannot make a pipe for ssh");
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

bool can_prompt() {
  const Fd terminal(open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  return terminal.valid() && tcgetpgrp(terminal.get()) == getpgrp();
}

// posix_spawn() cannot ask for a signal at the parent's death, without which a hanging ssh would outlive a kill -9.
Process::Process(const std::vector<std::string>& words) {
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  Pipe input;
  Pipe output;
  Pipe errors;
  Pipe exec_failure;
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0) throw errno_error("cannot start ssh", "raise the limit on processes (ulimit -u)");
  if (pid_ == 0) {
    for (const int number : {SIGTERM, SIGPIPE, SIGXFSZ}) std::signal(number, SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (leads_a_group_) setpgid(0, 0);
    dup2(input.reading.get(), STDIN_FILENO);
    dup2(output.writing.get(), STDOUT_FILENO);
    dup2(errors.writing.get(), STDERR_FILENO);
    if (getppid() == parent) execvp(argv.front(), argv.data());
    const int code = errno;
    _exit(write(exec_failure.writing.get(), &code, sizeof code) < 0 ? 2 : 1);
  }
  exec_failure.writing = Fd();
  if (int code = 0; read(exec_failure.reading.get(), &code, sizeof code) == sizeof code) {
    waitpid(pid_, nullptr, 0);
    throw Error(fmt::format("cannot run '{}': {}", words.front(), errno_text(code)),
                "install ssh, or set RACKGAUGE_SSH to one program, without arguments, that takes HOST COMMAND");
  }
  input_ = without_blocking(std::move(input.writing));
  childs_input_ = std::move(input.reading);
  output_ = without_blocking(std::move(output.reading));
  errors_ = without_blocking(std::move(errors.reading));
}

// It sleeps, since after Ctrl-C every wait of base/wait.h throws.
Process::~Process() {
  const auto await_end = [this] {
    for (const Deadline deadline = Deadline::after(kTimeToEnd); !exit_status() && !deadline.expired();)
      sleep_for(kPauseBetweenLooks);
    return exit_status().has_value();
  };
  input_ = Fd();
  if (!await_end()) {
    // SIGTERM lets ssh put the terminal back as it was.
    terminate();
    if (!await_end()) signal(SIGKILL);
  }
  waitpid(pid_, nullptr, 0);
}

void Process::send(std::string_view line) const {
  [[maybe_unused]] const ssize_t written = write(input_.get(), line.data(), line.size());
}

std::string Process::read_output() { return read_what_arrived(output_); }
std::string Process::read_errors() { return read_what_arrived(errors_); }

// The child is reaped only by the destructor, so its id stays ours to signal.
std::optional<int> Process::exit_status() const {
  constexpr int kSignalled = 128;
  constexpr int kUnknown = 255;
  siginfo_t info{};
  // Where our parent left SIGCHLD ignored, the kernel keeps no status.
  if (waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0) return kUnknown;
  if (info.si_pid == 0) return std::nullopt;
  return info.si_code == CLD_EXITED ? info.si_status : kSignalled + info.si_status;
}

void Process::terminate() const { signal(SIGTERM); }

void Process::signal(int number) const {
  if (!exit_status()) kill(leads_a_group_ ? -pid_ : pid_, number);
}

}  // namespace rackgauge::ssh
