// statfs() waits for as long as a filesystem's server is away, so it is called from threads that nobody joins.
#pragma once

#include <sys/vfs.h>

#include <atomic>
#include <cerrno>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"

namespace rackgauge::sources {

struct StatfsAnswer {
  int error = ECHILD;  // An errno value. This one stays if the process that asked was killed.
  struct statfs figures {};
  std::optional<dev_t> device;  // Of the filesystem that the path leads to.
};

struct StatfsCall {
  std::string path;
  bool is_remote = false;  // A server, a daemon or a cluster answers it, or a step of its path.
  std::atomic<bool> is_done = false;
  StatfsAnswer answer;  // It may be read once `is_done` is set.
};

// Makes the calls, of which none waits for another for long. It returns when all are done, or else once all have begun
// and `timeout` has passed. Throws if there can be no thread.
void make_statfs_calls(std::vector<std::shared_ptr<StatfsCall>> calls, Nanos timeout);

}  // namespace rackgauge::sources
