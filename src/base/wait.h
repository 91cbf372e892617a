// Waits on the control path. Each has a deadline, and ends in an Error of kind kInterrupted on Ctrl-C.
#pragma once

#include <poll.h>

#include <csignal>
#include <span>

#include "base/fd.h"
#include "base/time.h"

namespace rackgauge {

// A flag that a thread can wait for beside its sockets. Once set, it stays set.
class Event {
 public:
  Event();

  void set() const;  // Safe in a signal handler.
  int fd() const { return fd_.get(); }

 private:
  Fd fd_;
};

// From now on SIGINT, SIGTERM and SIGHUP (unless nohup ignores it) end every thread's waits, and not the process.
void catch_interrupts();

// For a forked child, whose parent alone answers Ctrl-C and a closed terminal.
void leave_interrupts_to_parent();

// The first signal that was caught, or 0.
int caught_signal();

// For long work that never waits. Throws an Error of kind kInterrupted once a signal has been caught.
void stop_if_interrupted();

// Fills in `revents`, and returns whether any descriptor is ready. Negative descriptors are passed over.
bool wait_for_any(std::span<pollfd> descriptors, Deadline deadline);

bool wait_readable(int fd, Deadline deadline);
bool wait_writable(int fd, Deadline deadline);
void wait_until(Deadline deadline);

// True under nohup. A hang-up must then go on being ignored.
inline bool ignores_hangup() {
  struct sigaction action {};
  return sigaction(SIGHUP, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

}  // namespace rackgauge
