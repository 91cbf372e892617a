// What the fleet achieves, and which results fall short of it.
#pragma once

#include "mesh/path_result.h"

namespace rackgauge::mesh {

// The share of the time for which an end may wait for a CPU, before that explains anything.
inline constexpr double kStarved = 0.2;

// The tolerance is wider where ranks share CPUs, since they then disturb each other.
Tolerance default_tolerance(bool shared_cpus);

struct Figures {
  static Figures of(const PathResult& result) {
    return {result.bytes_per_s, result.p50, result.p99, result.resent, result.cpu_wait()};
  }
  // These two choose figure by figure. A figure that was not measured gives way to the other's.
  Figures or_worse(const Figures& other) const;
  Figures or_better(const Figures& other) const;

  float bytes_per_s = kUnmeasured;
  float p50 = kUnmeasured;
  float p99 = kUnmeasured;
  float resent = kUnmeasured;
  float cpu_wait = kUnmeasured;
};

// Results with the same key can be compared, and share a baseline.
struct BaselineKey {
  static BaselineKey of(const PathResult& result, const Fleet& fleet);
  auto operator<=>(const BaselineKey&) const = default;

  uint8_t rail = 0;
  bool local = false;
  uint16_t step = 0;
};

struct Baseline {
  uint64_t results = 0;
  uint32_t size = 0;
  float target_ops_per_s = kUnmeasured;
  bool overloads_on_purpose = false;  // Its paths contend, or it is a sweep's step that may be beyond the link.
  // What the best sixth of the paths reach. The median would not do: two bad nodes of four are in five pairs of six.
  Figures usual;
  Figures best;
  Figures worst;
  size_t fastest_result = 0;  // These two are into ResultLog::all.
  size_t slowest_result = 0;
};

struct Fault {
  explicit operator bool() const { return symptom != Symptom::kNone; }
  auto operator<=>(const Fault&) const = default;

  Symptom symptom = Symptom::kNone;
  float factor = 0;  // The ratio by which the figure is off.
};

class OutlierDetector {
 public:
  // Draws the baselines from the scan, and ignores retests.
  OutlierDetector(const ResultLog& results, const Fleet& fleet, const Tolerance& tolerance);
  OutlierDetector(std::map<BaselineKey, Baseline> baselines, const Fleet& fleet, const Tolerance& tolerance)
      : fleet_(fleet), tolerance_(tolerance), baselines_(std::move(baselines)) {}

  const std::map<BaselineKey, Baseline>& baselines() const { return baselines_; }
  const Tolerance& tolerance() const { return tolerance_; }
  Figures usual_for(const PathResult& result) const;
  // With a `control`, the result must fall short of that as well.
  Fault classify(const PathResult& result, const PathResult* control = nullptr) const;

  bool is_far_slower(float bytes_per_s, float usual) const { return bytes_per_s < tolerance_.least_bandwidth(usual); }
  // In some figure that both have, and far worse in none.
  bool is_far_better(const Figures& figures, const Figures& other) const;
  // Whether a path that ran beside others was far slower than `alone`, by more than its waits for a CPU explain.
  bool is_slowed_by_company(const Figures& together, const PathResult& alone) const;

  // Whether the baseline for `result` would fall short of a path with those figures.
  bool is_far_ahead(const PathResult& result, const Figures& figures) const;
  // For each baseline, the few results of the scan that are furthest ahead of it, if any is far ahead.
  std::vector<const PathResult*> find_front_runners(const ResultLog& results) const;
  // The baseline for `result` takes on each of the figures that it falls short of.
  void raise_baseline(const PathResult& result, const Figures& figures);
  void set_usual_loss(const BaselineKey& key, float share);
  // The baseline for `result` becomes that result's figures.
  void set_baseline(const PathResult& result);

 private:
  // Those of `figures` that `usual` falls short of; the rest are unmeasured.
  Figures far_ahead_of(const Figures& usual, const Figures& figures, bool with_latency) const;

  const Fleet& fleet_;
  Tolerance tolerance_;
  std::map<BaselineKey, Baseline> baselines_;
};

}  // namespace rackgauge::mesh
