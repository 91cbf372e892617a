#include "sources/host/statfs_calls.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>

namespace rackgauge::sources {
namespace {

// If no call begins for this long, the threads are taken to be stuck, and their number is doubled.
constexpr Nanos kStuckAfter = 10 * kMillisecond;

void call_statfs(StatfsCall& call) {
  const int error = statfs(call.path.c_str(), &call.answer.figures) == 0 ? 0 : errno;
  struct statx status {};
  if (error == 0 && statx(AT_FDCWD, call.path.c_str(), AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC, 0, &status) == 0)
    call.answer.device = makedev(status.stx_dev_major, status.stx_dev_minor);
  call.answer.error = error;
}

// No signal ends some waits in FUSE and in cluster filesystems. A thread in one would keep the agent from exiting, and
// its port taken. So a child makes the call: it shares our memory, and holds none of our descriptors.
void call_statfs_in_child(StatfsCall& call) {
  // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork, bugprone-unsafe-functions)
  const pid_t child = vfork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    syscall(SYS_close_range, 0U, ~0U, 0U);
    call_statfs(call);
    _exit(0);
  }
  // NOLINTEND(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork, bugprone-unsafe-functions)
  if (child < 0) call.answer.error = errno;
  if (child > 0) waitpid(child, nullptr, 0);
}

struct StatfsRound {
  void work() {
    // The child must not run our handlers.
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    for (size_t index = 0; (index = begun++) < calls.size();) {
      StatfsCall& call = *calls[index];
      call.is_remote ? call_statfs_in_child(call) : call_statfs(call);
      call.is_done = true;
      const std::scoped_lock lock(mutex);
      if (++done == calls.size()) all_done.notify_one();
    }
  }

  bool wait(Nanos limit) {
    std::unique_lock lock(mutex);
    return all_done.wait_for(lock, std::chrono::nanoseconds(limit), [&] { return done == calls.size(); });
  }

  std::vector<std::shared_ptr<StatfsCall>> calls;
  std::atomic<size_t> begun = 0;
  std::mutex mutex;
  std::condition_variable all_done;
  size_t done = 0;
};

}  // namespace

void make_statfs_calls(std::vector<std::shared_ptr<StatfsCall>> calls, Nanos timeout) {
  if (calls.empty()) return;
  const auto round = std::make_shared<StatfsRound>();
  round->calls = std::move(calls);
  const size_t count = round->calls.size();
  size_t threads = 0;
  size_t begun_before = 0;
  for (size_t begun = 0; begun < count; begun = round->begun) {
    if (begun == std::exchange(begun_before, begun)) {
      const size_t more = std::min(std::max<size_t>(threads, 1), count - threads);
      for (size_t added = 0; added < more; ++added, ++threads) std::thread([round] { round->work(); }).detach();
    }
    if (round->wait(kStuckAfter)) return;
  }
  round->wait(timeout);
}

}  // namespace rackgauge::sources
