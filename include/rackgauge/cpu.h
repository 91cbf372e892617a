// Identify the CPU, and count a region of your own code. Link with the CMake target rackgauge::cpu.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rackgauge {

struct CpuIdentity {
  std::string vendor;  // "AuthenticAMD"; on Arm, "arm:0x41".
  unsigned family = 0;
  unsigned model = 0;     // On Arm, the part.
  unsigned stepping = 0;  // On Arm, 16 x the variant + the revision.
  std::string uarch;      // "zen4", or "unknown".
};

CpuIdentity identify_cpu();

struct EventCount {
  std::string name;
  std::optional<double> value;  // Scaled if the event had to share its counter.
  double running_share = 0;     // Of the region's time on a CPU. Below 1, the value is an estimate.
  std::string reason;           // Why there is no value, and the remedy; or what to know about the value.
  bool read_directly = false;   // With rdpmc or its like, and no system call.
};

// Counts the thread that made it, and only that thread may use it.
class RegionCounter {
 public:
  // `events` is a list in perf's syntax, such as "instructions:u,cycles:u,page-faults". Throws std::runtime_error for
  // one that is malformed or unknown. An event that cannot be counted here is no error: it gets a reason.
  explicit RegionCounter(std::string_view events);
  RegionCounter(RegionCounter&& other) noexcept;
  RegionCounter& operator=(RegionCounter&& other) noexcept;
  ~RegionCounter();

  void start();
  // One for each event: the counts since the last start() or stop(), or since it was made.
  std::vector<EventCount> stop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rackgauge
