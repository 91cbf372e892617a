#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "bench/step_result.h"
#include "stats/statistic.h"

namespace rackgauge {

// A limit that a step must meet: "p99<50us", "bw>90Gbit/s", "rate>1M".
class Requirement {
 public:
  static Requirement parse(std::string_view text);
  // "p99=50us": an upper limit on the response time.
  static Requirement parse_slo(std::string_view text);

  const std::string& text() const { return text_; }
  bool needs_latency() const { return statistic_.has_value(); }

  // The figure that is compared, in nanoseconds, bytes per second or operations per second. None for
  // the latency of a step without samples, which meets no requirement.
  std::optional<double> measured_in(const StepResult& step) const;
  bool met_by(const StepResult& step) const;

  // "p99 was 63.1 us".
  std::string describe(const StepResult& step) const;
  // The JSON key of the measured figure, which carries its unit.
  std::string_view measured_key() const;

 private:
  enum class Quantity { kLatency, kBandwidth, kRate };

  Requirement(std::string_view text, std::string_view name, std::string_view comparison, std::string_view limit);

  std::string text_;
  Quantity quantity_ = Quantity::kLatency;
  std::optional<Statistic> statistic_;
  bool upper_limit_;
  bool inclusive_;
  double limit_ = 0;
};

}  // namespace rackgauge
