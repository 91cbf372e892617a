#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct hwloc_topology;

namespace rackgauge {

// CPUs by the kernel's numbers, in an order that matters.
using CpuList = std::vector<unsigned>;

inline constexpr unsigned kMaxCpus = 8192;  // The most that Linux can be built for.

CpuList parse_cpu_list(std::string_view text);  // "0-3,8"
std::string format_cpu_list(const CpuList& cpus);

// This machine's CPUs, through hwloc. Safe to share between threads.
class Topology {
 public:
  Topology();

  // The CPUs that this process was started on, best for a worker first: neighbours share caches, and
  // CPU 0, which does the kernel's housekeeping, comes last.
  const CpuList& available() const { return available_; }

  // The CPUs that a thread may be pinned to: more than available() under taskset.
  CpuList permitted() const;

  // Equal for hardware threads of one core.
  unsigned core_of(unsigned cpu) const;

  void pin_this_thread(unsigned cpu) const;
  // For a thread that can also run elsewhere, if it cannot be pinned.
  void prefer_for_this_thread(unsigned cpu) const { bind_this_thread({cpu}); }
  void unpin_this_thread() const;

 private:
  bool bind_this_thread(const CpuList& cpus) const;

  std::unique_ptr<hwloc_topology, void (*)(hwloc_topology*)> hwloc_;
  CpuList available_;
};

// Runs its scope on one CPU, so that the memory touched there is local to it.
class ScopedPin {
 public:
  ScopedPin(const Topology& topology, unsigned cpu) : topology_(topology) { topology.pin_this_thread(cpu); }
  ScopedPin(const ScopedPin&) = delete;
  ScopedPin& operator=(const ScopedPin&) = delete;
  ~ScopedPin() { topology_.unpin_this_thread(); }

 private:
  const Topology& topology_;
};

}  // namespace rackgauge
