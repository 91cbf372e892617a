// What the fleet achieves, and which cells fall short of it.
#pragma once

#include <map>
#include <optional>

#include "base/time.h"
#include "mesh/cell.h"

namespace rackgauge::mesh {

// The share of the time for which an end may wait for a CPU, before that explains anything.
inline constexpr double kStarved = 0.2;
// A smaller share of resent packets is never a fault.
inline constexpr double kLossFloor = 0.001;

// A figure is an outlier if it is off by both the ratio and the floor.
struct Tolerance {
  // Wider where ranks share CPUs, since they then disturb each other.
  static Tolerance usual(bool shared_cpus);

  double bandwidth_ratio = 0;
  double bandwidth_floor = 0;
  double latency_ratio = 0;
  Nanos latency_floor = 0;
  double tail_ratio = 0;
  Nanos tail_floor = 0;
};

struct Figures {
  static Figures of(const Cell& cell) { return {cell.bytes_per_s, cell.p50, cell.p99, cell.resent, cell.cpu_wait()}; }
  // Figure by figure. One that was not measured gives way to the other.
  Figures or_worse(const Figures& other) const;
  Figures or_better(const Figures& other) const;

  float bytes_per_s = kUnmeasured;
  float p50 = kUnmeasured;
  float p99 = kUnmeasured;
  float resent = kUnmeasured;
  float cpu_wait = kUnmeasured;
};

// Cells that can be compared.
struct Series {
  static Series of(const Cell& cell, const Fleet& fleet);
  auto operator<=>(const Series&) const = default;

  uint8_t rail = 0;
  bool local = false;
  uint16_t step = 0;
};

struct Norm {
  uint64_t cells = 0;
  uint32_t size = 0;
  float target_ops_per_s = kUnmeasured;
  bool overloads_on_purpose = false;  // Its paths contend, or it is a sweep's step that may be beyond the link.
  // What the best sixth reach. The median would not do: two bad nodes of four are in five pairs of six.
  Figures usual;
  Figures best;
  Figures worst;
  size_t fastest_cell = 0;  // Into Cells::all.
};

// Gravest last.
enum class Symptom : uint8_t { kNone, kLoss, kTail, kLatency, kBandwidth, kMissedLimit, kNoResult };

struct Fault {
  explicit operator bool() const { return symptom != Symptom::kNone; }
  auto operator<=>(const Fault&) const = default;

  Symptom symptom = Symptom::kNone;
  float factor = 0;  // By which it is off.
};

class Yardstick {
 public:
  // From the cells that are not retests.
  Yardstick(const Cells& cells, const Fleet& fleet, const Tolerance& tolerance);

  const std::map<Series, Norm>& norms() const { return norms_; }
  const Tolerance& tolerance() const { return tolerance_; }
  Figures usual_for(const Cell& cell) const;
  // With a `control`, the cell must fall short of that as well.
  Fault fault_of(const Cell& cell, const Cell* control = nullptr) const;

  // Whether the norm for `cell` would fall short of a path with those figures.
  bool is_far_ahead(const Cell& cell, const Figures& figures) const;
  // For each series, the few cells of the scan that are furthest ahead of the norm, if any is far ahead.
  std::vector<const Cell*> leaders_among(const Cells& cells) const;
  // The norm for `cell` takes on each of the figures that it falls short of.
  void raise_norm(const Cell& cell, const Figures& figures);
  void set_usual_loss(const Series& series, float share);
  // The norm for `cell` becomes that cell's figures.
  void set_norm(const Cell& cell);

 private:
  bool is_far_slower(float bytes_per_s, float usual) const;
  // Those of `figures` that `usual` falls short of; the rest are unmeasured.
  Figures far_ahead_of(const Figures& usual, const Figures& figures, bool with_latency) const;

  const Fleet& fleet_;
  Tolerance tolerance_;
  std::map<Series, Norm> norms_;
};

}  // namespace rackgauge::mesh
