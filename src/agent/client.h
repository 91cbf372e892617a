#pragma once

#include "agent/traces/process_table.h"
#include "base/output_file.h"
#include "base/time_range.h"

namespace rackgauge::agent {

// Where this user's agent listens unless told otherwise.
std::string usual_socket_path();

// Calls an agent over its control socket. Each call throws if there is none, or it refuses.
class Client {
 public:
  // If `path` is empty, the user's own agent, or else the system's.
  explicit Client(std::string path);

  std::vector<Process> processes(const Selection& selection) const;
  Triggered trace(const Selection& selection, const std::string& config) const;
  // Works also after Ctrl-C, and never throws.
  void withdraw(const std::vector<std::string>& trace_ids) const;
  // Gives lines of JSON, and throws if there are none. No `sources` means all.
  void history(TimeSpan span, const std::vector<std::string>& sources, const Sink& sink) const;

 private:
  std::string path_;
};

}  // namespace rackgauge::agent
