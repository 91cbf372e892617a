#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>

#include "base/fd.h"

namespace rackgauge::cpu {

struct ExitInfo {
  int status = 0;  // As a shell gives it.
  int signal = 0;
  double user_s = 0;
  double system_s = 0;
};

// A command that waits just before its exec, so that counters can be attached to it. It has the signal handling and
// limits that we had when it was made. If it is never released, it ends without running.
class Child {
 public:
  Child(std::span<const std::string> words, bool output_to_standard_error);

  pid_t pid() const { return pid_; }
  // Returns 0 once the command has started, and else the errno of its exec.
  int release();
  // Does not wait.
  std::optional<ExitInfo> exit_info() const;

 private:
  Fd line_;
  pid_t pid_;
};

}  // namespace rackgauge::cpu
