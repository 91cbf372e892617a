// Asks the kernel whether it would open a stream on a target, since that depends on its release and on our rights.
#pragma once

#include "cpu/count/target.h"
#include "profile/record/stream.h"

namespace rackgauge::profile {

class Trials {
 public:
  Trials(const cpu::Target& target, const SystemFiles& files);

  const CpuList& cpus() const { return cpus_; }
  // Where to open an event of that PMU, which is null for the kernel's own.
  std::vector<cpu::AttachPoint> places(const cpu::Pmu* pmu) const;
  // With the settings that follow from the target and the kernel.
  Stream completed(Stream stream) const;

  std::optional<cpu::Obstacle> obstacle_to(const Stream& stream);
  // Why the kernel's own code may not be sampled.
  const std::optional<cpu::Obstacle>& kernel_obstacle() const { return kernel_obstacle_; }
  // Call it once the streams themselves are open: closing a tracepoint's last event takes tens of milliseconds.
  void close_events() { events_.clear(); }

 private:
  // The errno of opening it in one place, or 0.
  int try_out(Stream stream);

  const cpu::Target& target_;
  const SystemFiles& files_;
  CpuList cpus_;
  bool counts_losses_ = true;
  std::optional<cpu::Obstacle> kernel_obstacle_;
  std::vector<Fd> events_;
};

// Disabled, as a leader is.
perf_event_attr software_event(uint64_t config);

}  // namespace rackgauge::profile
