// How a client without a token shows that it could list the server's processes by itself. docs/reference/protocol.md
// has the rule. An address proves nothing, since anything can be forwarded to loopback. But only a process on the
// server's host can give one of its threads a name that the server then finds in /proc.
#pragma once

#include <sys/types.h>

#include <array>
#include <string>

#include "base/system_files.h"

namespace rackgauge::control {

// Names the calling thread after the run, which only that run's client knows, for as long as it lives.
class LocalProof {
 public:
  explicit LocalProof(const std::string& run);
  LocalProof(const LocalProof&) = delete;
  LocalProof& operator=(const LocalProof&) = delete;
  ~LocalProof();

 private:
  std::array<char, 16> usual_name_{};
};

// Whether that thread has the run's name, is in our PID namespace, and has a /proc that hides nothing from it.
bool could_list_processes(const SystemFiles& files, pid_t thread, const std::string& run);

}  // namespace rackgauge::control
