// When a capture's dispatches and draws ran, and how large they were: the evidence for its findings.
#pragma once

#include "result/rgp.h"
#include "rgp/trace.h"

namespace rackgauge::capture {

// Occupancy is low under this share of the wave slots.
inline constexpr double kLowOccupancy = 0.25;

// 0 if the device does not say.
double wave_slots_per_engine(const RgpDevice& device);

// Sums over the traces. They are doubles, since those of a damaged file would overflow an integer.
class Workload {
 public:
  struct Dispatch {
    std::string name;
    uint64_t waves = 0;
    Nanos duration_ns = -1;
  };

  explicit Workload(const RgpDevice& device) : slots_per_engine_(wave_slots_per_engine(device)) {}

  void add(const rgp::Trace& trace);

  size_t engines = 0;  // The fewest that a trace had.
  double traced_ns = 0;
  double busy_ns = 0;     // With some dispatch or draw under way.
  double between_ns = 0;  // With none, between the first and the last of a trace.
  double waves = 0;       // Those that belong to a dispatch or draw.
  double groups = 0;
  double dispatch_ns = 0;
  double small_ns = 0;  // Of the dispatches and draws whose waves are too few for any but a low occupancy.
  Dispatch longest_small;
  Dispatch longest_wide;  // Of those that the hardware would spread over several engines.

 private:
  void add_dispatch(const rgp::Activity& dispatch, size_t traced_engines, Nanos traced_until);
  void add_busy_time();

  double slots_per_engine_;
  std::vector<std::pair<Nanos, Nanos>> spans_;  // Of the present trace.
};

}  // namespace rackgauge::capture
