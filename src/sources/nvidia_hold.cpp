#include "sources/nvidia_hold.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

namespace rackgauge::sources {
namespace {

constexpr int kMillisecondsToNoticeAPause = 50;

}  // namespace

NvidiaHold::NvidiaHold(std::unique_ptr<NvidiaSession> session, const NvidiaReading& reading,
                       const std::atomic<Nanos>& pause_end) {
  if (reading.expects_reset() || !open_processes(reading)) return;
  wake_ = Fd(eventfd(0, EFD_CLOEXEC));
  if (!wake_.valid()) return;
  session_ = std::move(session);
  try {
    watcher_ = std::thread([this, &pause_end] { watch(pause_end); });
  } catch (const std::system_error&) {
    session_.reset();
  }
}

// One process of each GPU is enough: if it ends before the others, the next reading finds them.
bool NvidiaHold::open_processes(const NvidiaReading& reading) {
  for (const NvidiaGpuReading& gpu : reading.gpus) {
    if (gpu.memory_by_pid.empty()) return false;
    const unsigned pid = gpu.memory_by_pid.begin()->first;
    if (!processes_.emplace_back(static_cast<int>(syscall(SYS_pidfd_open, pid, 0))).valid()) return false;
  }
  return true;
}

void NvidiaHold::watch(const std::atomic<Nanos>& pause_end) {
  std::vector<pollfd> events = {{.fd = wake_.get(), .events = POLLIN, .revents = 0}};
  for (const Fd& process : processes_) events.push_back({.fd = process.get(), .events = POLLIN, .revents = 0});
  int ready = 0;
  while (ready == 0 && monotonic_ns() >= pause_end)
    ready = poll(events.data(), events.size(), kMillisecondsToNoticeAPause);
  const bool is_only_woken = ready == 1 && events.front().revents != 0;
  if (!is_only_woken) session_.reset();
}

std::unique_ptr<NvidiaSession> NvidiaHold::take() {
  if (watcher_.joinable()) {
    eventfd_write(wake_.get(), 1);
    watcher_.join();
  }
  return std::move(session_);
}

}  // namespace rackgauge::sources
