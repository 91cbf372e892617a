#include "bench/control/measurement_text.h"

#include <rapidcheck.h>

#include "support/errors.h"

namespace rackgauge::control {
namespace {

Measurement sample() {
  Histogram histogram;
  histogram.record(7, 3);
  histogram.record(kHour, 1ULL << 40);
  const Distribution times = histogram.take();
  Measurement measurement{.workers = {{.outcome = {.ops = 9, .offered_for = kSecond}, .latencies = {.lag = times}}}};
  measurement.series.add(300 * kMillisecond, 9, times);
  return measurement;
}

TEST(MeasurementText, KeepsCountsTimesAndIntervals) {
  const Measurement read = measurement_from(to_text(sample()));
  const WorkerMeasurement& worker = read.workers.at(0);
  EXPECT_EQ(std::pair(worker.outcome.ops, worker.outcome.offered_for), std::pair(uint64_t{9}, kSecond));
  EXPECT_TRUE(worker.latencies.lag.moments().sum == (Uint128{kHour} << 40) + 21);
  EXPECT_EQ(read.series.so_far().at(3).response.min(), 7);
}

TEST(MeasurementText, ADamagedOneIsRefusedOrReadsBackTheSame) {
  const std::string sound = to_text(sample());
  EXPECT_THAT(error_of([&] { measurement_from(sound.substr(0, sound.size() - 1)); }), HasSubstr("malformed"));
  EXPECT_TRUE(rc::check([&] {
    std::string damaged = sound;
    damaged[*rc::gen::resize(rc::kNominalSize, rc::gen::inRange<size_t>(0, sound.size()))] =
        *rc::gen::element('/', '9', ' ', 'A');
    std::string again;
    try {
      again = to_text(measurement_from(damaged));
    } catch (const Error&) {
      return;
    }
    RC_ASSERT(to_text(measurement_from(again)) == again);
  }));
}

TEST(MeasurementText, FiguresMustAgreeWithTheirHistogram) {
  // No workers, and one interval. Its buckets hold three samples of 5 ns.
  const auto read = [](const std::string& moments) { return measurement_from("0 1 0 3 0 " + moments + " CQY= "); };
  EXPECT_EQ(read("15 3 5 5").series.so_far().at(0).response.mean(), 5);
  for (const char* moments : {"20 4 5 5", "16 3 5 5", "18 3 6 6", "15 3x 5 5", "15 3 5 9223372036854775807"})
    EXPECT_THAT(error_of([&] { read(moments); }), HasSubstr("malformed")) << moments;
}

}  // namespace
}  // namespace rackgauge::control
