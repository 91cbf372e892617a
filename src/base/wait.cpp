#include "base/wait.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <optional>
#include <vector>

#include "base/error.h"

namespace rackgauge {
namespace {

std::optional<Event> interrupt_event;
std::atomic<int> interrupt_signal = 0;

void on_interrupt(int signal) {
  const int saved_errno = errno;
  // The first signal is the cause: a service manager may follow its SIGTERM with a SIGHUP.
  int none = 0;
  interrupt_signal.compare_exchange_strong(none, signal);
  interrupt_event->set();
  errno = saved_errno;
}

void set_handler(int signal, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
}

bool is_ignored(int signal) {
  struct sigaction action {};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

bool wait_for_one(int fd, short events, Deadline deadline) {
  pollfd descriptor{.fd = fd, .events = events, .revents = 0};
  return wait_for_any({&descriptor, 1}, deadline);
}

}  // namespace

Event::Event() : fd_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!fd_.valid()) throw errno_error("cannot create an event descriptor");
}

void Event::set() const { eventfd_write(fd_.get(), 1); }

void catch_interrupts() {
  interrupt_event.emplace();
  set_handler(SIGINT, on_interrupt);
  set_handler(SIGTERM, on_interrupt);
  if (!is_ignored(SIGHUP)) set_handler(SIGHUP, on_interrupt);
}

void leave_interrupts_to_parent() {
  set_handler(SIGINT, SIG_IGN);
  set_handler(SIGHUP, SIG_IGN);
  set_handler(SIGTERM, SIG_DFL);
  interrupt_event.reset();
}

int caught_signal() { return interrupt_signal; }

void stop_if_interrupted() {
  if (caught_signal() != 0) throw Error("interrupted", {}, ErrorKind::kInterrupted);
}

bool wait_for_any(std::span<pollfd> descriptors, Deadline deadline) {
  std::vector<pollfd> all(descriptors.begin(), descriptors.end());
  all.push_back({.fd = interrupt_event ? interrupt_event->fd() : -1, .events = POLLIN, .revents = 0});
  while (true) {
    const timespec timeout = to_timespec(deadline.remaining());
    const int ready = ppoll(all.data(), all.size(), &timeout, nullptr);
    stop_if_interrupted();
    if (ready >= 0) {
      std::copy_n(all.begin(), descriptors.size(), descriptors.begin());
      return ready > 0;
    }
    if (errno != EINTR) throw errno_error("cannot wait for a socket");
  }
}

bool wait_readable(int fd, Deadline deadline) { return wait_for_one(fd, POLLIN, deadline); }
bool wait_writable(int fd, Deadline deadline) { return wait_for_one(fd, POLLOUT, deadline); }
void wait_until(Deadline deadline) { wait_for_any({}, deadline); }

}  // namespace rackgauge
