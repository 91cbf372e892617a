// Events that the kernel itself names on every CPU, and its tracepoints.
#pragma once

#include "base/fd.h"
#include "cpu/events/event.h"

namespace rackgauge::cpu {

struct KernelEvent {
  std::string name;
  std::string other_name;
  uint32_t type;
  uint64_t config;
  std::string description;
};

// Names are in lower case.
const std::vector<KernelEvent>& kernel_events();

class Tracepoints {
 public:
  explicit Tracepoints(const SystemFiles& files);

  // "system:name". Nothing if there is none; one with an obstacle if the kernel's list cannot be read.
  std::optional<Event> find(const std::string& name) const;
  // Where a field begins in the raw data of a tracepoint's samples. That differs between kernels.
  std::optional<size_t> field_offset(std::string name, std::string_view field) const;
  // With * and ? as in the shell.
  std::vector<std::string> matching(const std::string& pattern) const;

 private:
  Fd private_mount_;
  std::filesystem::path folder_;
  std::optional<Obstacle> obstacle_;
};

}  // namespace rackgauge::cpu
