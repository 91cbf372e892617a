#include "compat/row.h"

#include <fmt/core.h>

#include <cmath>

#include "base/json/codec.h"
#include "base/units.h"

namespace rackgauge::compat {
namespace {

// Time from due is worth a remark when it is this many times the time from the post, and not tiny.
constexpr uint64_t kHiddenWaitFactor = 3;
constexpr uint64_t kNoticeableWait = 20 * kMicrosecond;

}  // namespace

Row Row::of(const StepResult& step, const Convention& convention) {
  Row row{.table = convention.table,
          .size = step.request.size,
          .iterations = step.workers.back().end == RunEnd::kServer ? step.ops / 2 : step.ops,
          .ops_per_s = step.ops_per_s,
          .peak_ops_per_s = convention.has_peak ? step.peak_ops_per_s() : 0,
          .target_ops_per_s = step.target_ops_per_s.value_or(0)};
  const Distribution& times = step.latencies().service;
  if (times.empty()) return row;
  const auto in_column = [&](auto nanoseconds) {
    return static_cast<double>(nanoseconds) / kMicrosecond / (convention.halved ? 2 : 1);
  };
  row.min = in_column(times.min());
  row.max = in_column(times.max());
  row.median = in_column(times.percentile(50));
  row.mean = in_column(times.mean());
  row.deviation = in_column(times.standard_deviation());
  row.p99 = in_column(times.percentile(99));
  row.p99_9 = in_column(times.percentile(99.9));
  row.p99_99 = in_column(times.percentile(99.99));
  row.p99_999 = in_column(times.percentile(99.999));
  return row;
}

std::string Row::to_note() const { return to_json(*this); }

Row Row::from_note(std::string_view text) try {
  const auto row = from_peer_json<Row>(text);
  for (const double figure : {row.ops_per_s, row.peak_ops_per_s, row.target_ops_per_s, row.min, row.max, row.median,
                              row.mean, row.deviation, row.p99, row.p99_9, row.p99_99, row.p99_999}) {
    if (!std::isfinite(figure)) throw Error("one is not a number");
  }
  return row;
} catch (const Error& error) {
  throw Error(fmt::format("the client's figures are malformed: {}", error.what()),
              "run the same release of rackgauge at both ends");
}

std::string caveats(const StepResult& step, const Row::Convention& convention) {
  std::string text;
  const StepHistograms& times = step.latencies();
  if (step.ops == 0) text += "rackgauge: no operation completed, so the zeros above are not measurements\n";
  if (!step.kept_up()) {
    text += fmt::format("rackgauge: {} ops/s were asked for, but only {} carried\n",
                        format_rate(*step.target_ops_per_s), format_rate(step.ops_per_s));
  }
  if (times.response.empty() || convention.halved) return text;
  for (const double percent : {99.0, 99.9}) {
    const uint64_t from_due = times.response.percentile(percent);
    const uint64_t from_post = times.service.percentile(percent);
    if (from_due <= std::max(kHiddenWaitFactor * from_post, from_post + kNoticeableWait)) continue;
    return text + fmt::format(
                      "rackgauge: at {} ops/s, p{} is {} from when an operation was due; the table shows {}, from when "
                      "it was posted\n",
                      format_rate(*step.target_ops_per_s), percent, format_time(static_cast<Nanos>(from_due)),
                      format_time(static_cast<Nanos>(from_post)));
  }
  return text;
}

}  // namespace rackgauge::compat
