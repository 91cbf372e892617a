#include "counting/child.h"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <vector>

#include "base/error.h"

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

std::optional<ExitInfo> Child::exit_info() const {
  constexpr int kSignalled = 128;
  int status = 0;
  rusage usage{};
  if (wait4(pid_, &status, WNOHANG, &usage) != pid_) return std::nullopt;
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  return ExitInfo{signal != 0 ? kSignalled + signal : WEXITSTATUS(status), signal, in_seconds(usage.ru_utime),
                  in_seconds(usage.ru_stime)};
}

}  // namespace rackgauge::cpu
