#include "bench/requirement.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace rackgauge {
namespace {

struct Clause {
  std::string_view name;
  std::string_view comparison;
  std::string_view limit;
};

Clause split_clause(std::string_view text) {
  constexpr std::string_view kSigns = "<>=";
  const size_t first = std::min(text.find_first_of(kSigns), text.size());
  const size_t end = std::min(text.find_first_not_of(kSigns, first), text.size());
  return {trim(text.substr(0, first)), text.substr(first, end - first), text.substr(end)};
}

}  // namespace

Requirement::Requirement(std::string_view text, std::string_view name, std::string_view comparison,
                         std::string_view limit)
    : text_(trim(text)),
      statistic_(Statistic::parse(name)),
      upper_limit_(!comparison.starts_with('>')),
      inclusive_(comparison.ends_with('=')) {
  if (statistic_) {
    limit_ = static_cast<double>(parse_time(limit));
  } else if (to_lower(name) == "bw") {
    quantity_ = Quantity::kBandwidth;
    limit_ = parse_bandwidth(limit);
  } else if (to_lower(name) == "rate") {
    quantity_ = Quantity::kRate;
    limit_ = parse_rate(limit);
  } else {
    throw usage_error(fmt::format("'{}' is not a figure that can be limited", name),
                      "choose bw, rate, min, mean, max or a percentile such as p99.9");
  }
}

Requirement Requirement::parse(std::string_view text) {
  const auto [name, comparison, limit] = split_clause(text);
  if (comparison != "<" && comparison != "<=" && comparison != ">" && comparison != ">=") {
    throw usage_error(
        fmt::format("'{}' is not a limit", text),
        "write it like 'p99<50us', 'bw>90Gbit/s' or 'rate>1M', in quotes so that the shell leaves < and > alone");
  }
  return {text, name, comparison, limit};
}

Requirement Requirement::parse_slo(std::string_view text) {
  const auto [name, comparison, limit] = split_clause(text);
  if (!Statistic::parse(name) || (comparison != "=" && comparison != "<" && comparison != "<=")) {
    throw usage_error(fmt::format("'{}' is not a limit on the response time", text), "write it like p99=50us");
  }
  return {text, name, comparison, limit};
}

std::optional<double> Requirement::measured_in(const StepResult& step) const {
  if (quantity_ == Quantity::kBandwidth) return step.bytes_per_s();
  if (quantity_ == Quantity::kRate) return step.ops_per_s();
  if (step.latencies.response.empty()) return std::nullopt;
  return statistic_->of(step.latencies.response);
}

bool Requirement::met_by(const StepResult& step) const {
  const std::optional<double> measured = measured_in(step);
  if (!measured) return false;
  if (*measured == limit_) return inclusive_;
  return (*measured < limit_) == upper_limit_;
}

std::string Requirement::describe(const StepResult& step) const {
  const std::optional<double> measured = measured_in(step);
  if (!measured) return "it has no samples";
  if (quantity_ == Quantity::kRate) return fmt::format("the rate was {} ops/s", format_rate(*measured));
  if (quantity_ == Quantity::kBandwidth) {
    return fmt::format("the bandwidth was {} ({})", format_bandwidth(*measured), format_bit_rate(*measured));
  }
  return fmt::format("{} was {}", statistic_->name(), format_time(*measured));
}

std::string_view Requirement::measured_key() const {
  if (quantity_ == Quantity::kBandwidth) return "measured_bytes_per_s";
  return quantity_ == Quantity::kRate ? "measured_ops_per_s" : "measured_ns";
}

}  // namespace rackgauge
