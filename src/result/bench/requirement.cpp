#include "result/bench/requirement.h"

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

Requirement Requirement::from_clause(std::string_view text) {
  const auto [name, comparison, limit] = split_clause(text);
  Requirement parsed;
  parsed.text_ = trim(text);
  parsed.statistic_ = Statistic::parse(name);
  parsed.upper_limit_ = !comparison.starts_with('>');
  parsed.inclusive_ = comparison.ends_with('=');
  if (parsed.statistic_) {
    parsed.quantity_ = Quantity::kLatency;
    parsed.limit_ = static_cast<double>(parse_time_with_unit(limit));
  } else if (to_lower(name) == "bw") {
    parsed.quantity_ = Quantity::kBandwidth;
    parsed.limit_ = parse_bandwidth(limit);
  } else if (to_lower(name) == "rate") {
    parsed.quantity_ = Quantity::kRate;
    parsed.limit_ = parse_rate(limit);
  } else if (to_lower(name) == "loss") {
    parsed.quantity_ = Quantity::kLoss;
    parsed.limit_ = parse_percent(limit);
  } else {
    throw usage_error(fmt::format("'{}' is not a figure that can be limited", name),
                      "choose bw, rate, loss, min, mean, max or a percentile such as p99.9");
  }
  return parsed;
}

Requirement Requirement::parse(std::string_view text) {
  const auto [name, comparison, limit] = split_clause(text);
  // Of a latency, as in an SLO, "=" can only mean "at most".
  if (comparison == "=" && Statistic::parse(name)) return from_clause(text);
  if (comparison != "<" && comparison != "<=" && comparison != ">" && comparison != ">=") {
    throw usage_error(
        fmt::format("'{}' is not a limit", text),
        "write it like 'p99<50us', 'bw>90Gbit/s' or 'rate>1M', in quotes so that the shell leaves < and > alone");
  }
  return from_clause(text);
}

Requirement Requirement::parse_slo(std::string_view text) {
  const auto [name, comparison, limit] = split_clause(text);
  if (!Statistic::parse(name) || (comparison != "=" && comparison != "<" && comparison != "<=")) {
    throw usage_error(fmt::format("'{}' is not a limit on the response time", text), "write it like p99=50us");
  }
  return from_clause(text);
}

Requirement Requirement::from_saved(std::string_view text) try { return parse(text); } catch (const Error&) {
  Requirement unknown;
  unknown.text_ = text;
  return unknown;
}

std::optional<double> Requirement::measured_in(const StepResult& step) const {
  if (statistic_) return step.response_at(*statistic_);
  if (quantity_ == Quantity::kBandwidth) return if_known(step.bytes_per_s);
  if (quantity_ == Quantity::kRate) return if_known(step.ops_per_s);
  return quantity_ == Quantity::kLoss && step.loss ? std::optional(step.loss->share) : std::nullopt;
}

bool Requirement::missed_by(const StepResult& step) const {
  const std::optional<double> measured = measured_in(step);
  if (needs_latency() && (!measured || !step.kept_up() || step.mostly_stalled() || is_decided_by_losses(step)))
    return true;
  return measured && is_beyond_limit(*measured);
}

bool Requirement::is_decided_by_losses(const StepResult& step) const {
  return statistic_ && step.ranks_as_lost(measured_in(step));
}

bool Requirement::is_beyond_limit(double figure) const {
  return figure == limit_ ? !inclusive_ : (figure < limit_) != upper_limit_;
}

bool Requirement::left_in_doubt_by(const PacketLoss& loss) const {
  return loss.in_doubt() > 0 && is_beyond_limit(loss.at_worst().share);
}

std::string Requirement::unproven_by(const StepResult& step) const {
  if (const Nanos stall = step.stall_times().in_warmup; stall > 0)
    return fmt::format("the warm-up stalled for {}", format_time(stall));
  if (statistic_ && statistic_->name() == "mean" && step.lost() > 0)
    return fmt::format("the mean leaves out {}", counted(step.lost(), "lost operation"));
  if (quantity_ != Quantity::kLoss) return measured_in(step) ? "" : describe(step);
  if (step.blackout_ns > 0 && is_beyond_limit(step.blackout_share()))
    return fmt::format("the link lost everything for {} of the time, in which little was sent",
                       format_percent(step.blackout_share()));
  const auto [client, server] = step.health.value_or(BothEnds<EndHealth>());
  // A perftest server has no clock of ours and sends no requests, so it has nothing to resend.
  if (!client.loss || (step.server_clock && !server.loss))
    return "one end does not count packets; only tcp, udp and verbs adapters with retransmission counters do";
  for (const std::optional<PacketLoss>& loss : {client.loss, server.loss}) {
    if (loss && left_in_doubt_by(*loss)) return describe_doubt(*loss);
  }
  const double packets = client.loss->sent + server.loss.value_or(PacketLoss()).sent;
  if (packets > 0 && (limit_ == 0 || packets * limit_ >= 1)) return {};
  return fmt::format("{:.0f} packets are too few to show so small a loss", packets);
}

std::string Requirement::describe(const StepResult& step) const {
  const std::optional<double> measured = measured_in(step);
  if (!measured && quantity_ == Quantity::kLoss) return "no packets were counted";
  if (!measured) return needs_latency() ? "the step has no samples" : "the result lacks that figure";
  if (quantity_ == Quantity::kLoss) return fmt::format("{} of the packets were lost", format_percent(*measured));
  if (quantity_ == Quantity::kRate) return fmt::format("the rate was {} ops/s", format_rate(*measured));
  if (quantity_ == Quantity::kBandwidth) {
    return fmt::format("the bandwidth was {} ({})", format_bandwidth(*measured), format_bit_rate(*measured));
  }
  if (is_decided_by_losses(step)) {
    return fmt::format("{} was a lost operation ({} of {} were lost)", statistic_->name(), step.lost(),
                       step.lost() + step.ops);
  }
  std::string words = fmt::format("{} was {}", statistic_->name(), format_time(*measured));
  if (!step.kept_up()) return words + ", and it did not keep up: " + describe_shortfall(step);
  if (step.mostly_stalled()) return words + ", and it was stalled: " + describe_stalls(step);
  return words;
}

}  // namespace rackgauge
