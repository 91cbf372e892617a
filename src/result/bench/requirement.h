#pragma once

#include "result/bench/step.h"

namespace rackgauge {

// A limit that a step must meet: "p99<50us" or "p99=50us", "bw>90Gbit/s", "rate>1M", "loss<0.1%".
class Requirement {
 public:
  enum class Quantity { kUnknown, kLatency, kBandwidth, kRate, kLoss };

  static Requirement parse(std::string_view text);
  // "p99=50us": an upper limit on the response time.
  static Requirement parse_slo(std::string_view text);
  // Either form. A limit that this release cannot parse keeps its text, and no step meets or misses it.
  static Requirement from_saved(std::string_view text);

  const std::string& text() const { return text_; }
  Quantity quantity() const { return quantity_; }
  bool needs_latency() const { return statistic_.has_value(); }
  // The statistic of the response time, if that is what it limits from above.
  std::optional<Statistic> bounded_statistic() const { return upper_limit_ ? statistic_ : std::nullopt; }
  // In nanoseconds, bytes per second, operations per second or as a share.
  double limit() const { return limit_; }

  // The figure that is compared with limit(). None if it was not measured.
  std::optional<double> measured_in(const StepResult& step) const;
  // A step that has no samples, did not keep up or was mostly stalled misses every limit on the latency. A figure that
  // lost operations decide misses any limit.
  bool missed_by(const StepResult& step) const;
  // Whether a limit on loss is missed if all that is in doubt was lost.
  bool left_in_doubt_by(const PacketLoss& loss) const;
  // Why a step that does not miss the limit has not earned a pass either; empty if it has.
  std::string unproven_by(const StepResult& step) const;
  bool met_by(const StepResult& step) const { return !missed_by(step) && unproven_by(step).empty(); }

  // "p99 was 63.1 us".
  std::string describe(const StepResult& step) const;

 private:
  static Requirement from_clause(std::string_view text);
  bool is_beyond_limit(double figure) const;
  bool is_decided_by_losses(const StepResult& step) const;

  std::string text_;
  Quantity quantity_ = Quantity::kUnknown;
  std::optional<Statistic> statistic_;
  bool upper_limit_ = true;
  bool inclusive_ = false;
  double limit_ = 0;
};

template <>
struct JsonText<Requirement> {
  static std::string save(const Requirement& limit) { return limit.text(); }
  static Requirement load(std::string_view text) { return Requirement::from_saved(text); }
};

}  // namespace rackgauge
