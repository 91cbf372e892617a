#pragma once

#include <csignal>

namespace rackgauge {

// True under nohup. A hang-up must then go on being ignored.
inline bool ignores_hangup() {
  struct sigaction action {};
  return sigaction(SIGHUP, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

}  // namespace rackgauge
