#include "agent/health.h"

#include "agent/outputs/otlp.h"

namespace rackgauge::agent {
namespace {

constexpr Nanos kHealthPeriod = 10 * kSecond;
constexpr int kRoundsPerHealth = 10;

// Calls `add` with the family, the labels and the value of each series.
void list_health_series(const SampleBatch& latest, const std::list<Exporter>& outputs, const auto& add) {
  using enum MetricType;
  for (const auto& sample : latest) {
    const std::initializer_list<sources::Label> source = {{"source", sample->source}};
    const sources::Costs& costs = sample->costs;
    add({"rackgauge_source_state", kGauge, "The state of each source: ok, absent, forbidden, failed or stale"},
        {{"source", sample->source}, {"state", name_of(kSourceStates, sample->state)}}, 1);
    add({"rackgauge_source_samples_total", kCounter, "Times that the source was read"}, source, costs.samples);
    add({"rackgauge_source_errors_total", kCounter, "Failed reads, failed calls and timeouts of the source"}, source,
        costs.errors);
    add({"rackgauge_source_cpu_seconds_total", kCounter, "CPU time spent reading the source"}, source,
        to_seconds(costs.cpu_ns));
    add({"rackgauge_source_duration_seconds", kGauge, "How long the last read of the source took"}, source,
        to_seconds(costs.last_duration_ns));
  }
  for (const Exporter& exporter : outputs) {
    const Exporter::Counts counts = exporter.counts();
    const std::initializer_list<sources::Label> output = {{"output", exporter.name()}};
    add({"rackgauge_output_sent_total", kCounter, "Batches of samples that the output delivered"}, output, counts.sent);
    add({"rackgauge_output_dropped_total", kCounter, "Batches of samples that the output dropped"}, output,
        counts.dropped);
    add({"rackgauge_output_queued", kGauge, "Batches of samples in the output's queue"}, output, counts.queued);
    if (exporter.name() != kOtlpOutput) continue;
    add({"rackgauge_output_rejected_points_total", kCounter, "Points that the collector says it rejected"}, output,
        counts.rejected_points);
  }
}

}  // namespace

sources::Sample HealthSeries::sample(const SampleBatch& latest, const std::list<Exporter>& outputs) {
  const auto state_of = [](const auto& each) { return each->state; };
  const bool is_new = !layout_ || !std::ranges::equal(states_, latest, {}, {}, state_of);
  std::string signature;
  values_.clear();
  list_health_series(
      latest, outputs,
      [&](const sources::MetricFamily& family, std::initializer_list<sources::Label> labels, double value) {
        if (is_new) sources::SeriesLayout::pack(family, labels, signature);
        values_.push_back(value);
      });
  if (is_new) {
    layout_ = std::make_shared<const sources::SeriesLayout>(std::move(signature));
    states_.resize(latest.size());
    std::ranges::transform(latest, states_.begin(), state_of);
  }
  return {.source = "health", .state = SourceState::kOk, .layout = layout_, .values = layout_->arrange(values_)};
}

HealthFeed::HealthFeed(Nanos interval, const std::list<Exporter>& outputs)
    : interval_(interval),
      period_(std::clamp(kHealthPeriod, interval, kRoundsPerHealth * interval)),
      outputs_(outputs) {}

SampleBatch HealthFeed::extend(SampleBatch batch, Nanos now) {
  // A round may come a little early.
  bool is_due = now - sent_at_ >= (batch.empty() ? longest_silence() : period_ - interval_ / 2);
  for (const auto& sample : batch) {
    const auto known = std::ranges::find(latest_, sample->source, [](const auto& each) { return each->source; });
    is_due = is_due || known == latest_.end() || (*known)->state != sample->state;
    (known == latest_.end() ? latest_.emplace_back() : *known) = sample;
  }
  if (is_due) {
    auto health = std::make_shared<sources::Sample>(series_.sample(latest_, outputs_));
    health->monotonic_ns = sent_at_ = now;
    health->unix_ns = unix_ns();
    batch.push_back(std::move(health));
  }
  if (std::ranges::all_of(batch, [](const auto& sample) { return sample->values.empty(); })) batch.clear();
  return batch;
}

}  // namespace rackgauge::agent
