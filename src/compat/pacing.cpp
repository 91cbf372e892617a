// --rate_limit and --burst_size, which the three tools have alike.
#include "bench/limits.h"
#include "compat/translation.h"

namespace rackgauge::compat {
namespace {

// A window that whole bursts lengthen by more than this is worth a notice.
constexpr double kNoticeableLengthening = 1.01;

// A window holds a whole number of bursts, so one that is more than the rate offers in the window would prolong the
// run without bound. Returns the burst to use.
uint64_t fit_burst_to_window(uint64_t burst, double ops_per_s, DropInPlan& plan) {
  const Nanos window = plan.bench.duration;
  const double offered = std::max(std::ceil(ops_per_s * to_seconds(window) - 1e-6), 1.0);
  if (static_cast<double>(burst) > offered) {
    burst = static_cast<uint64_t>(offered);
    plan.notices.push_back(lowered_notice(flag("--arrival"), burst, "all that the rate offers in the measured time"));
  }
  const Nanos whole = Pacing{.rate = ops_per_s, .arrival = {Arrival::Kind::kBurst, burst}}.whole_bursts(window);
  if (to_seconds(whole) > kNoticeableLengthening * to_seconds(window)) {
    plan.notices.push_back(fmt::format("the measured time of {} is lengthened from {} to {}, to hold whole bursts",
                                       flag("--duration"), format_time(window), format_time(whole)));
  }
  return burst;
}

}  // namespace

void Translation::choose_rate(double messages_per_unit, uint64_t usual_burst) {
  const auto units = std::to_array<Named<RateLimit>>(
      {{"g", {kBytesPerGigabit, true}}, {"m", {kMiB, true}}, {"p", {messages_per_unit, false}}});
  const RateLimit unit = choice("rate_units", units).value_or(units.front().value);
  refuse_without("rate_units", "rate_limit");
  // The tools take 0 for the default.
  uint64_t burst = get("burst_size", parsers::count(0, Arrival::kMaxBurst).parse).value_or(0);
  if (burst > 0) refuse_without("burst_size", "rate_limit");
  const std::optional<double> limit = get("rate_limit", parse_rate);
  if (!limit) return;
  const double rate = *limit * unit.per_s / bench.workload.threads;
  if (rate < 1e-3 || rate > 1e13 || (!unit.counts_bytes && rate > limits::kMaxRate))
    refuse("rate_limit", "is out of range", "give a positive rate that a link could carry");
  plan.rate_limit = {rate, unit.counts_bytes};
  if (burst == 0) burst = usual_burst;
  // In a counted run, any burst from the count up makes all messages due at once.
  burst = bench.iters ? std::min(burst, *bench.iters)
                      : fit_burst_to_window(burst, plan.rate_limit->ops_per_s(std::ranges::max(bench.sizes)), plan);
  if (burst > 1) bench.arrival = {.kind = Arrival::Kind::kBurst, .burst = burst};
}

}  // namespace rackgauge::compat
