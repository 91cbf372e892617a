#pragma once

#include "base/fd.h"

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

}  // namespace rackgauge
