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
    limit_ = static_cast<double>(parse_time_with_unit(limit));
  } else if (to_lower(name) == "bw") {
    quantity_ = Quantity::kBandwidth;
    limit_ = parse_bandwidth(limit);
  } else if (to_lower(name) == "rate") {
    quantity_ = Quantity::kRate;
    limit_ = parse_rate(limit);
  } else if (to_lower(name) == "loss") {
    quantity_ = Quantity::kLoss;
    limit_ = parse_percent(limit);
  } else {
    throw usage_error(fmt::format("'{}' is not a figure that can be limited", name),
                      "choose bw, rate, loss, min, mean, max or a percentile such as p99.9");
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
  if (quantity_ == Quantity::kLoss) return step.loss() ? std::optional(step.loss()->share()) : std::nullopt;
  if (step.latencies.response.empty()) return std::nullopt;
  return statistic_->of(step.latencies.response);
}

bool Requirement::missed_by(const StepResult& step) const {
  const std::optional<double> measured = measured_in(step);
  if (needs_latency() && (!measured || !step.kept_up() || step.mostly_stalled())) return true;
  if (!measured) return false;
  if (*measured == limit_) return !inclusive_;
  return (*measured < limit_) != upper_limit_;
}

std::string Requirement::unproven_by(const StepResult& step) const {
  if (step.stalls.in_warmup > 0) return fmt::format("the warm-up stalled for {}", format_time(step.stalls.in_warmup));
  if (quantity_ != Quantity::kLoss) return {};
  // A perftest server has no clock of ours and sends no requests, so it has nothing to resend.
  if (!step.client.loss || (step.server_clock && !step.server.loss))
    return "an end counts no packets; tcp does, and so do verbs adapters that have retransmission counters";
  const double packets = step.client.loss->sent + step.server.loss.value_or(Loss()).sent;
  if (packets > 0 && (limit_ == 0 || packets * limit_ >= 1)) return {};
  return fmt::format("{:.0f} packets are too few to show so small a loss", packets);
}

std::string Requirement::describe(const StepResult& step) const {
  const std::optional<double> measured = measured_in(step);
  if (!measured) return needs_latency() ? "it has no samples" : "no packets were counted";
  if (quantity_ == Quantity::kLoss) return fmt::format("{} of the packets were lost", format_percent(*measured));
  if (quantity_ == Quantity::kRate) return fmt::format("the rate was {} ops/s", format_rate(*measured));
  if (quantity_ == Quantity::kBandwidth) {
    return fmt::format("the bandwidth was {} ({})", format_bandwidth(*measured), format_bit_rate(*measured));
  }
  std::string words = fmt::format("{} was {}", statistic_->name(), format_time(*measured));
  if (!step.kept_up()) return words + ", and it did not keep up: " + shortfall_words(step);
  if (step.mostly_stalled()) return words + ", and it was stalled: " + stall_words(step);
  return words;
}

std::string_view Requirement::measured_key() const {
  if (quantity_ == Quantity::kBandwidth) return "measured_bytes_per_s";
  if (quantity_ == Quantity::kLoss) return "measured_share";
  return quantity_ == Quantity::kRate ? "measured_ops_per_s" : "measured_ns";
}

}  // namespace rackgauge
